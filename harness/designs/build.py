"""The files that a build delivered, and whether they are the right ones."""

from dataclasses import dataclass
from pathlib import Path

from harness.config.design import DesignConfig
from harness.designs.age import check_age
from harness.designs.bitstream import Bitstream, parse_bitstream, same_part
from harness.designs.handoff import Handoff, parse_handoff
from harness.errors import Problems
from harness.userfiles import read_user_file


@dataclass
class BuildFiles:
    """A part is None where reading it failed."""

    bitstream: Bitstream | None = None
    handoff: Handoff | None = None


def read_bitstream_and_handoff(path: Path, problems: Problems) -> BuildFiles:
    build, beside = BuildFiles(), path.with_suffix(".hwh")
    with problems.gathering():
        build.bitstream = parse_bitstream(str(path), read_user_file(path, "bitstream"))
    if beside.exists():
        with problems.gathering():
            build.handoff = parse_handoff(str(beside), read_user_file(beside, "hand-off file"))
    elif path.exists() and path.suffix != ".xclbin":
        problems.add(
            f"{path} has no {beside.name} beside it.",
            "Copy the .hwh from the build's hw_handoff folder, under the .bit's name.",
        )
    return build


def check_board(
    bitstream: Bitstream, board: str, part: str | None, *, simulated: bool, problems: Problems
) -> None:
    """Refuses a bitstream that is not for this board, which pynq itself would flash."""
    if bitstream.is_stand_in and not simulated:
        problems.add(
            f"{bitstream.label} is a stand-in, and {board} is a real board.",
            "Name a real build with the design's `package` or `bitstream`.",
        )
    elif part and not same_part(bitstream.part, part):
        hint = " A simulated board's `part` can be set." if simulated else ""
        problems.add(
            f"{bitstream.label} is for {bitstream.part}, and {board} has {part}.",
            f"Build for this board, or run on another.{hint}",
        )


def check_build(config: DesignConfig, build: BuildFiles, problems: Problems) -> None:
    """Holds the bitstream to the design's `sha256` and `max_age`, and to its .hwh."""
    if (bitstream := build.bitstream) is None:
        return
    if config.sha256 and config.sha256.lower() != bitstream.sha256:
        problems.add(
            f"{bitstream.label} has the SHA-256 {bitstream.sha256}, and `sha256` is "
            f"{config.sha256}.",
            "Check that the build job ran, and that the design's path leads to its output.",
        )
    if config.max_age is not None:
        with problems.gathering():
            check_age(bitstream, config.max_age, config.build_timezone)
    if build.handoff and not same_part(bitstream.part, build.handoff.part):
        problems.add(
            f"{bitstream.label} is for {bitstream.part}, and its .hwh for {build.handoff.part}.",
            "Take both files from one build.",
        )
