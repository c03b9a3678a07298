"""Recording what a board has, in a file that its owner can hand to anyone."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.board.connection import BoardConnection
from harness.board.ssh.address import Address
from harness.config.recording import Recording, Versions, first_fault
from harness.errors import RigError, UsageError

_WITHHELD = "withheld"
# Images come with these as host and user names. They name no one, and are part of many a version.
_STOCK_NAMES = {"pynq", "xilinx", "root", "ubuntu", "kria", "petalinux", "localhost"}
# The kernel names some devices, such as a wireless keyboard's battery, by their MAC address.
_MAC_ADDRESS = r"[0-9a-f]{2}(?:[:_-][0-9a-f]{2}){5}"


def record_board(board: BoardConnection, address: Address) -> Recording:
    identity, inventory = board.identity, board.agent.request("inventory")
    names = {name.lower() for name in (identity.hostname, address.host, address.user) if name}
    names -= {*_STOCK_NAMES, str(identity.board).lower()}
    private = "|".join([_MAC_ADDRESS, *map(re.escape, sorted(names, key=len, reverse=True))])
    fields = {
        "model": identity.model,
        "versions": identity.model_dump(include=set(Versions.model_fields)),
        **inventory,
    }
    pattern = re.compile(rf"(?<![a-z0-9])(?:{private})(?![a-z0-9])", re.IGNORECASE)
    try:
        return Recording(
            format=1, simulated=board.simulated, board=identity.board, **_without(pattern, fields)
        )
    except ValidationError as error:
        raise RigError(
            f"{board.name} reports something that a recording cannot hold: {first_fault(error)}.",
            "Report this message to the harness's maintainers.",
        ) from None


def save_recording(recording: Recording, path: Path) -> None:
    try:
        path.write_text(recording.model_dump_json(indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"The recording {path} cannot be written: {error.strerror}.",
            "Give --save a file in a folder that you can write to.",
        ) from error


def _without(private: re.Pattern[str], value: Any) -> Any:
    """Whoever builds a kernel or an image may put their own name into its version."""
    if isinstance(value, dict):
        return {key: _without(private, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_without(private, each) for each in value]
    return private.sub(_WITHHELD, value) if isinstance(value, str) else value
