"""A locked board, as scripts and tests get it."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from harness.board.connection import CommandResult
from harness.config.values import require_seconds
from harness.judge.metrics import check_metrics
from harness.record.board import BoardIdentity
from harness.record.text import marked
from harness.session.accelerator import Accelerator, settings_for
from harness.session.board_session import BoardSession
from harness.session.runs import RunForEachMeasurement

if TYPE_CHECKING:
    from harness.session.lab import Lab


class Board:
    """`Lab.connect` and the fixture `board` give one. It stays valid when the link is made anew."""

    def __init__(self, session: BoardSession) -> None:
        self._session, self._cleanup = session, ExitStack()
        self.name = session.name
        session.connection()

    @classmethod
    def open(cls, lab: "Lab", name: str) -> "Board":
        """For `Lab.connect`: a board that belongs to no pytest run."""
        with ExitStack() as cleanup:
            session = BoardSession(lab, name, RunForEachMeasurement(lab, name, cleanup))
            cleanup.callback(session.close)
            board = cls(session)
            board._cleanup = cleanup.pop_all()
        return board

    def __repr__(self) -> str:
        state = "closed" if self._session.is_closed else "locked"
        return f"<Board {marked(self.name, simulated=self.simulated)}, {state}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def identity(self) -> BoardIdentity:
        """What the board says of itself: its type, image, kernel and versions."""
        return self._session.identity

    @property
    def simulated(self) -> bool:
        """The board's own word, whatever the boards file says."""
        return self.identity.simulated

    def flash(self, design: str, *, clock_mhz: float | None = None) -> Accelerator:
        """Loads a design of the lab into the FPGA.

        `clock_mhz` takes the place of the design's own. The board runs at the nearest clock at or
        below it that its dividers can make, and goes back to the .hwh's when it is closed.
        """
        lab = self._session.lab
        settings = settings_for(lab.config.settings(design), clock_mhz=clock_mhz)
        limits = lab.config.limits(self._session.name, design).values()
        check_metrics(lab.design(design), [limit.key for limit in limits])
        return Accelerator(self._session, lab.golden(design), settings)

    def run(self, command: str, *, root: bool = False, timeout_s: float = 60) -> CommandResult:
        """Runs a shell command once. With `root` it also has PYNQ's environment."""
        require_seconds("`timeout_s`", timeout_s)
        return self._session.run(command, root=root, timeout_s=timeout_s)

    def sensors(self) -> dict[str, float]:
        """Each rail's watts and the die's temperature. Rails feed each other: never add them.

        A sensor that cannot be read is left out, unless it is the main one, which is an error.
        """
        return self._session.connection().read_sensors().values

    def reboot(self) -> None:
        """Reboots and waits for the board. An accelerator is flashed again when it is next used."""
        self._session.reboot()

    def close(self) -> None:
        """Unlocks the board. In a test this does nothing, since the run owns the board."""
        self._cleanup.close()
