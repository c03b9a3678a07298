"""A walk along the whole chain, from the network to the dataset. Nothing is flashed or locked."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from harness.board.connection import BoardBusyError, BoardConnection
from harness.board.labgrid_place import LabgridError
from harness.board.recording import record_board, save_recording
from harness.board.ssh.address import Address
from harness.board.ssh.host_keys import HostKeyError
from harness.board.ssh.login import LoginError, UnreachableError
from harness.board.ssh.process import LinkLostError, SudoError
from harness.data.dataset import Dataset
from harness.data.synthetic import synthetic_set
from harness.designs.design import Design
from harness.designs.suspects import suspects_of
from harness.errors import HarnessError, RigError, SeveralProblemsError, UsageError
from harness.golden.rounding import threshold_margins
from harness.instruments.equipment import open_instrument
from harness.instruments.scpi import Instrument
from harness.measure.instrument import identify
from harness.record.text import marked
from harness.report.summary import describe_build
from harness.session.lab import Lab, prepare_for_boards
from harness.session.lease import BoardLease, check_access

_LOGIN_STEPS: dict[str, type[HarnessError] | tuple[type[HarnessError], ...]] = {
    "address": (UsageError, LabgridError, BoardBusyError),
    "reach": (UnreachableError, LinkLostError),
    "host key": HostKeyError,
    "login": LoginError,
    "sudo": SudoError,
    "PYNQ": RigError,
}
_KNOWN_PYNQ = ((2, 7), (4, 0))
_LEAST_CMA_MIB = 16
_LEAST_DISK_MIB = 200
_MOST_CHANNELS = 24


class Check(NamedTuple):
    subject: str
    step: str
    status: Literal["ok", "note", "failed"]
    text: str
    fix: str = ""


def examine(lab: Lab, save: Path | None = None) -> Iterator[Check]:
    """`save` is where the board's recording goes. It is made whatever else is wrong after login."""
    if save and len(lab.boards) != 1:
        raise UsageError(
            f"--save records one board, and {len(lab.boards)} are selected.",
            "Name one with --board.",
        )
    with ExitStack() as cleanup:
        boards: dict[str, BoardConnection] = {}
        for name in lab.boards:
            yield from _examine_board(lab, name, boards, cleanup, save)

        dataset: Dataset | None = None
        try:
            dataset = lab.dataset
            text = f"{dataset.name}, {len(dataset):,} images"
            if dataset.synthetic:
                yield Check("data", "dataset", "note", text, "`harness fetch` gets GTSRB.")
            else:
                yield Check("data", "dataset", "ok", text)
        except UsageError as error:
            yield from _failed("data", "dataset", error)
        for name in dict.fromkeys(target.design for target in lab.targets if target.design):
            yield from _examine_design(lab, name, dataset or synthetic_set(), boards)


def _failed(subject: str, step: str, error: HarnessError) -> Iterator[Check]:
    for problem in error.problems if isinstance(error, SeveralProblemsError) else [error]:
        yield Check(subject, step, "failed", problem.cause, problem.fix)


def _examine_board(
    lab: Lab, name: str, boards: dict[str, BoardConnection], cleanup: ExitStack, save: Path | None
) -> Iterator[Check]:
    config = lab.config.board(name)
    subject = marked(name, simulated=config.simulated)
    try:
        check_access(lab.config, name)
        lease = cleanup.enter_context(
            closing(BoardLease(lab.config, name, 0, lambda _holder: None))
        )
        board = boards[name] = lease.log_in()
        address = lease.address
    except HarnessError as error:
        steps = list(_LOGIN_STEPS)
        failed_at = next(step for step, kind in _LOGIN_STEPS.items() if isinstance(error, kind))
        yield from (Check(subject, step, "ok", "") for step in steps[1 : steps.index(failed_at)])
        yield from _failed(subject, failed_at, error)
        return

    subject = marked(name, simulated=board.simulated)
    yield Check(
        subject, "reach", "ok", f"{address}{f' through {address.jump}' if address.jump else ''}"
    )
    yield Check(subject, "host key", "ok", "pinned" if address.pinned_key else "in known_hosts")
    yield Check(subject, "login", "ok", f"as {address.user}")
    yield Check(subject, "sudo", "ok", "not needed" if address.user == "root" else "gives root")
    checks: dict[str, Callable[[], Check | str]] = {
        "PYNQ": lambda: _pynq(board),
        "numpy": lambda: _numpy(board),
        "board type": lambda: _board_type(board),
        "CMA": lambda: _cma(board),
        "disk": lambda: _disk(board),
    }
    if "onboard" in board.power_sources:
        checks["sensors"] = lambda: _sensors(board)
    for outlet in config.outlets:
        instrument = open_instrument(lab.config, outlet.instrument, lease.simulated_instruments)
        checks[f"{outlet.instrument}:{outlet.channel}"] = partial(
            _instrument, instrument, outlet.channel, board, switches=outlet is config.power_cycle
        )
    if save:
        checks["recording"] = lambda: _record(board, address, save)
    for step, check in checks.items():
        try:
            found = check()
        except HarnessError as error:
            yield from _failed(subject, step, error)
        else:
            found = Check("", "", "ok", found) if isinstance(found, str) else found
            yield found._replace(subject=subject, step=step)


def _version(text: str | None) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text or "")[:2]))


def _pynq(board: BoardConnection) -> Check | str:
    text = f"{board.identity.pynq} on Python {board.identity.python}"
    if _version(board.identity.pynq) < _KNOWN_PYNQ[0]:
        raise RigError(f"PYNQ is {text}.", "Write a PYNQ image from 2.7 to 4.0 to the SD card.")
    if _version(board.identity.pynq) > _KNOWN_PYNQ[1]:
        return Check("", "", "note", f"{text} is newer than 4.0", "If a run fails, use 4.0.")
    return text


def _numpy(board: BoardConnection) -> str:
    if _version(board.identity.numpy) >= (2, 0) and "simulated" not in str(board.identity.pynq):
        raise RigError(
            f"numpy is {board.identity.numpy}, with which pynq cannot allocate buffers.",
            "Undo the upgrade on the board, or write its image anew.",
        )
    return str(board.identity.numpy)


def _board_type(board: BoardConnection) -> Check | str:
    if board.part:
        return f"{board.identity.board}, {board.part}"
    return Check(
        "",
        "",
        "note",
        f"The part of a {board.identity.board} is not known, so no bitstream is "
        "checked against it.",
        f"Set `part` in [boards.{board.name}].",
    )


def _cma(board: BoardConnection) -> str:
    """Linux takes back what it has lent to the page cache, so only the pool's size counts."""
    mib = (board.identity.total_cma_bytes or 0) >> 20
    if mib < _LEAST_CMA_MIB:
        raise RigError(
            f"The kernel's CMA pool has {mib} MiB, and a run wants {_LEAST_CMA_MIB}.",
            "Use a PYNQ image, or raise `cma=` in the kernel's command line.",
        )
    return f"{mib:,} MiB"


def _disk(board: BoardConnection) -> str:
    mib = (board.identity.free_disk_bytes or 0) >> 20
    if mib < _LEAST_DISK_MIB:
        raise RigError(
            f"Only {mib} MiB are free, and a run wants {_LEAST_DISK_MIB}.",
            "Free some space on the SD card.",
        )
    return f"{mib:,} MiB free"


def _sensors(board: BoardConnection) -> Check | str:
    (values, troubles), model = board.read_sensors(), board.require_model()
    main = model.main
    if values[main.rail] <= 0:
        raise RigError(
            f"The {main.point} reads {values[main.rail]:g} W.", "Check the sensor's driver."
        )
    text = f"{values[main.rail]:.2f} W at the {main.point}, and {len(values) - 1} more sensors"
    notes = {name: f"has no reading: {trouble}" for name, trouble in troubles.items()}
    for name, rail in model.rails.items():
        if values.get(name) == 0 and not (rail.may_be_zero or rail.unreliable):
            notes[name] = "reads 0 W"
    if not notes:
        return text
    return Check(
        "",
        "",
        "note",
        "\n".join([text, *(f"{name} {note}." for name, note in notes.items())]),
        f"Correct the rail map, or set ignore_sensors = {json.dumps(list(notes))} for the board.",
    )


def _record(board: BoardConnection, address: Address, path: Path) -> str:
    recording = record_board(board, address)
    save_recording(recording, path)
    return f"{len(recording.hwmon) + len(recording.iio)} chips, saved in {path}"


def _instrument(
    instrument: Instrument, channel: int, board: BoardConnection, *, switches: bool
) -> str:
    with closing(instrument):
        identity, watts = identify(instrument, channel, board), instrument.read(channel).watts
        instrument.require_no_errors()
        if switches:
            instrument.check_switching(channel)
    if watts <= 0:
        raise RigError(
            f"Channel {channel} reads {watts:g} W.", "Name the channel that feeds the board."
        )
    return f"{watts:.2f} W, from {identity}"


def _examine_design(
    lab: Lab, name: str, dataset: Dataset, boards: dict[str, BoardConnection]
) -> Iterator[Check]:
    its_boards = [target.board for target in lab.targets if target.design == name]
    try:
        design = prepare_for_boards(lab.config, name, its_boards, dataset)
        for board in filter(None, map(boards.get, its_boards)):
            board.require_suitable(design)
        design.golden.pixels(dataset)
    except UsageError as error:
        yield from _failed(name, "design", error)
        return
    yield Check(name, "design", "ok", describe_build(design.config.kind, design.build_record()))
    for suspect in suspects_of(design):
        yield Check(name, suspect.subject, "note", suspect.cause, suspect.fix)
    yield from _thresholds(design)


def _thresholds(design: Design) -> Iterator[Check]:
    if design.golden.model is None:
        return
    layers = list(threshold_margins(design.golden.model.graph, design.golden.reference.inputs))
    for layer in layers:
        if layer.at_risk:
            listed = ", ".join(map(str, layer.at_risk[:_MOST_CHANNELS]))
            more = (
                f" and {extra} more" if (extra := len(layer.at_risk) - _MOST_CHANNELS) > 0 else ""
            )
            yield Check(
                design.name,
                "thresholds",
                "note",
                f"Float rounding could decide {layer.node} in channel {listed}{more}.",
                "If agreement fails on a few images, use FINN's streamlined model as the "
                "reference, or move those thresholds midway between two sums.",
            )
    if layers and not any(layer.at_risk for layer in layers):
        yield Check(
            design.name, "thresholds", "ok", f"rounding decides none in {len(layers)} layers"
        )
