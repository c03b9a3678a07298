"""A simulated board that other runs reach by its address."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from numpy.typing import NDArray

from harness.board.ssh.address import Secret
from harness.config.board import BoardConfig
from harness.config.lab import LabConfig
from harness.config.recording import read_recording
from harness.data.dataset import Dataset
from harness.designs.design import Design
from harness.designs.prepare import prepare_design
from harness.errors import UsageError
from harness.golden.answers import Answers
from harness.instruments.equipment import simulated_instruments
from harness.sim.describe import describe, require_simulable
from harness.sim.process import SimulatedBoard


@contextmanager
def served_board(
    lab: LabConfig,
    name: str,
    config: BoardConfig,
    dataset: Dataset,
    *,
    port: int,
    password: Secret | None,
    on_left_out: Callable[[str, UsageError], None],
) -> Iterator[tuple[SimulatedBoard, list[str]]]:
    """The board, and the lab's designs that it can run. Without a password, sudo asks for none."""
    if config.simulator.recording:  # a mistake in it is told here, and not by a board that dies
        read_recording(config.simulator.recording)
    instruments = simulated_instruments(lab, config)
    board = SimulatedBoard(
        name,
        config,
        password=password,
        sudo_asks=bool(password),
        port=port,
        instruments=instruments,
    )
    try:
        taught = []
        for design_name in lab.design_names:
            try:
                design = prepare_design(design_name, lab.design(design_name), dataset)
                require_simulable(design)
                if design.config.fpga:
                    board.teach(describe(design, partial(_known_answers, design, dataset), config))
                taught.append(design_name)
            except UsageError as error:
                on_left_out(design_name, error)
        yield board, taught
    finally:
        board.stop()


def boards_file_entry(
    name: str,
    board: SimulatedBoard,
    config: BoardConfig,
    designs: Sequence[str],
    password_env: str | None,
) -> str:
    address = board.address
    keys = {
        "simulated": True,
        "host": address.host,
        "port": address.port,
        "host_key": address.pinned_key,
        **({"password_env": password_env} if password_env else {"key_file": str(board.key_file)}),
        "console": board.console,
        "part": config.part,
        "designs": [design for design in config.designs or designs if design in designs],
    }
    lines = (f"{key} = {json.dumps(value)}" for key, value in keys.items() if value)
    switch = f"power_cycle = {{ command = [{json.dumps(str(board.root / 'cycle-power'))}] }}"
    supplies = (
        f"# The instrument {n} is at {resource}" for n, resource in board.instruments.items()
    )
    return "\n".join(
        [f"[boards.{json.dumps(name) if '.' in name else name}]", *lines, switch, *supplies]
    )


def _known_answers(design: Design, dataset: Dataset) -> tuple[NDArray[Any], Answers]:
    pixels = design.golden.pixels(dataset)
    return pixels, design.golden.reference.answers(dataset, pixels)
