"""Loading a bitstream through pynq, at the clocks that it was built for."""

from __future__ import annotations

import time
import traceback
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterable, Iterator

from .loaded_design import fpga_state, shut_down_and_forget
from .protocol import AgentError
from .system import ROOT, read_text

# Vivado and pynq take the same crystal for 33.3333 and 33.333 MHz; that is no overclocking.
CLOCK_TOLERANCE = 1e-4
_BOOT_PATIENCE_S = 60
# pynq reports the failures of XRT as RuntimeError, and the end of its PL server as EOFError.
_TROUBLE_OF_THE_BOARD = (OSError, MemoryError, ImportError, EOFError, RuntimeError)
_HWH_READERS = ("/pynqmetadata/", "/pynq/metadata/", "/hwh_parser.py")
_FIX_FOR_PYNQ = (
    "Keep the processor at the top of the block design, and build with the Vivado of the board's "
    "PYNQ image. `pynq.Overlay` on the board shows the same with this .bit and .hwh."
)


def load_overlay(bitstream: Path, addresses: dict[str, int]) -> Any:
    """`addresses` are those that the host read from the .hwh for the IP that will be used."""
    import pynq

    _wait_for_boot_script()
    shut_down_and_forget()
    try:
        with _blaming_design("load it"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            overlay = pynq.Overlay(str(bitstream))
    except OSError:
        if fpga_state() != "unknown":  # else nothing has reached the FPGA since the boot
            _require_operating()
        raise
    _require_operating()
    mapped = {ip.get("phys_addr") for ip in overlay.ip_dict.values()}
    for name, address in addresses.items():
        if address not in mapped:
            raise AgentError(
                "design",
                f"pynq's view of the design lacks {name} at {address:#x}, which the .hwh has.",
                _FIX_FOR_PYNQ,
            )
    return overlay


def require_same_bitstream(loaded: Path, planned: Path) -> None:
    _require_operating()
    if loaded.read_bytes() != planned.read_bytes():
        raise AgentError(
            "design",
            f"The design's own code loaded {loaded}, which is not the design's `bitstream`.",
            "Let it load `overlay.bitfile_name`, or the `bitstream` by its file's name. Or copy "
            "that build to the host, and name it as the `bitstream`.",
        )


def set_clocks(wanted_mhz: dict[str, float]) -> None:
    """Each clock to its frequency, or the nearest that the dividers give below."""
    for name, wanted in wanted_mhz.items():
        from pynq import Clocks

        attribute, ceiling = f"{name}_mhz", wanted * (1 + CLOCK_TOLERANCE)
        # pynq rounds to the nearest divider, so 200 MHz becomes 214. Ask for less until it fits.
        for percent in range(100, 0, -1):
            with _blaming_design(f"set its {name}"), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                setattr(Clocks, attribute, wanted * percent / 100)
            achieved = read_clocks([name])[name]
            if achieved <= ceiling:
                break
        else:
            raise AgentError(
                "setup",
                f"{name} stays at {achieved} MHz, above the {wanted} MHz that it should have.",
                "Reboot the board, or use a clock that its dividers can make.",
            )


def read_clocks(names: Iterable[str]) -> dict[str, float]:
    from pynq import Clocks

    return {name: float(getattr(Clocks, f"{name}_mhz")) for name in names}


def flash_traces(clocks: list[str]) -> dict[str, Any]:
    """What any flash through pynq or fpgautil changes. One over JTAG leaves no trace in Linux."""
    traces: dict[str, Any] = read_clocks(clocks)
    for pattern in ("*.bin", "*.bit"):
        for file in (ROOT / "lib/firmware").glob(pattern):
            with suppress(OSError):
                traces[f"/lib/firmware/{file.name}"] = file.stat().st_mtime_ns
    return traces


def require_undisturbed(traces: dict[str, Any]) -> None:
    now = flash_traces([name for name in traces if name.startswith("fclk")])
    changed = [name for name, trace in now.items() if traces.get(name) != trace]
    if changed:
        raise AgentError(
            "intruder",
            f"Someone else flashed the board or set its clock: {changed[0]} has changed. "
            "Its answers since our flash say nothing about the design.",
            "Stop other users of the FPGA, such as notebooks. `harness reserve` holds a board.",
        )


@contextmanager
def _blaming_design(task: str) -> Iterator[None]:
    """Where pynq trips over what a .hwh says, it would do so again after any reboot."""
    try:
        yield
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        # The readers of a .hwh raise RuntimeError too, or recurse for ever.
        is_of_the_hwh = isinstance(error, RecursionError) or (
            isinstance(error, RuntimeError) and any(part in place.filename for part in _HWH_READERS)
        )
        if isinstance(error, _TROUBLE_OF_THE_BOARD) and not is_of_the_hwh:
            raise
        raise AgentError(
            "design",
            f"The board's pynq cannot take this design. Asked to {task}, it raised "
            f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {error}",
            _FIX_FOR_PYNQ,
        ) from error


def _wait_for_boot_script() -> None:
    """After a reboot, /boot/boot.py flashes the base overlay some time after SSH is up."""

    def is_running() -> bool:
        commands = (read_text(f"/proc/{p.name}/cmdline") or "" for p in ROOT.glob("proc/[0-9]*"))
        return any(
            "python" in words[0] and "/boot/boot.py" in words
            for words in (c.split("\0") for c in commands)
        )

    deadline = time.monotonic() + _BOOT_PATIENCE_S
    while is_running():
        if time.monotonic() > deadline:
            raise AgentError(
                "rig",
                f"/boot/boot.py still runs after {_BOOT_PATIENCE_S} s, and may flash the FPGA.",
                "Make that script end, or remove it from the board.",
            )
        time.sleep(0.2)


def _require_operating() -> None:
    state = fpga_state()
    if state != "operating":
        raise AgentError(
            "rig",
            f"Flashing failed: the FPGA manager's state is {state!r}, not 'operating'.",
            "Check that the bitstream is for this board's part, and look at dmesg on the board.",
        )
