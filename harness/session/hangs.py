"""What to tell the user about a hang: whether one image hangs too, and what the .hwh suggests."""

from collections.abc import Callable

from harness.board.agent_link import HangError
from harness.designs.design import Design
from harness.designs.suspects import suspects_of
from harness.errors import HarnessError


def explain_hang(
    hang: HangError, design: Design, send_one_image: Callable[[], None] | None
) -> HangError:
    """`send_one_image` reboots and flashes first. It is None where the board must stay untouched.

    Whatever comes of that trial, the hang stays the design's failure.
    """
    if hang.is_first_image:
        trial = "A single image hangs too: this was the first one after the flash."
    elif send_one_image is None:
        trial = "It was not tried again with a single image, because of --hold-on-failure."
    else:
        trial = _try(send_one_image)
    suspects = suspects_of(design)
    return HangError(
        " ".join([hang.cause, trial, *(suspect.cause for suspect in suspects)]),
        " ".join([*(suspect.fix for suspect in suspects), hang.fix]),
    )


def explain_overclocked_hang(hang: HangError, design: Design, clock_mhz: float | None) -> HangError:
    return HangError(
        f"{hang.cause} It was overclocked to {clock_mhz:.5g} MHz, and was built for "
        f"{design.built_for_mhz:.5g}.",
        "Lower `clock_mhz`. `harness sweep --find-max-clock` finds the highest that works.",
    )


def _try(send_one_image: Callable[[], None]) -> str:
    try:
        send_one_image()
    except HangError:
        return "After a reboot and a new flash, a single image hangs too."
    except HarnessError as error:
        return f"Whether a single image hangs too is not known, since that failed: {error.cause}"
    return (
        "After a reboot and a new flash, a single image does not hang. So the fault needs several "
        "images, as when a core runs only once or a FIFO fills up."
    )
