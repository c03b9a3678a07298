"""The board's sensors: a recording's idle values, to which the fabric's load adds."""

import itertools
import random
import time
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from harness.board.model import Rail, read_model, shipped_models
from harness.config.board import BoardConfig
from harness.config.recording import Chip
from harness.sim.board_clock import BoardClock
from harness.sim.draw import UNKNOWN_IDLE_W, Draw
from harness.sim.rootfs import replace_file
from harness.sim.sysfs import add_hwmon, add_iio
from harness.sim.zcu104 import REGULATOR_EFFICIENCY, recording_of

CONVERSION_S = 0.0352
NOISE_W = 0.01
INPUT_STEP_W = 0.0125

_SHORTEST_WAIT_S = 0.01  # the clock may stand still just before a conversion
_RAIL_STEP_W = 1 / 32
_CONVERSIONS_PER_SLOW_UPDATE = 14
_CORE_RAIL = "INT"
_CELSIUS_PER_WATT = 4.0
_FINEST_SCALE = 1e-6


class Sensors:
    """A recording does not say which sensors carry the load, so the board's rail map does.

    The main rail, the core's rail and the die's thermometers move. Every other file keeps its
    recorded value, and so does one of those that was recorded as unreadable or as 0 W.
    """

    def __init__(self, root: Path, clock: BoardClock, draw: Draw, board: BoardConfig) -> None:
        self._clock, self._draw, self._faults = clock, draw, board.faults
        self._random = random.Random(0)
        recording = recording_of(board)
        hwmon = {add_hwmon(root, n, chip): chip for n, chip in enumerate(recording.hwmon)}
        iio = {add_iio(root, n, chip): chip for n, chip in enumerate(recording.iio)}

        models = shipped_models(recording.board)
        if board.simulator.recording and board.rail_map:
            models = [read_model(board.rail_map), *models]
        self._main = _idle_watts(hwmon, (model.rails[model.main.rail] for model in models))
        cores = (model.rails[_CORE_RAIL] for model in models if _CORE_RAIL in model.rails)
        self._core = {f: w for f, w in _idle_watts(hwmon, cores).items() if f not in self._main}
        self._thermometers = _thermometers(iio)
        self.idle_w = max(self._main.values(), default=UNKNOWN_IDLE_W)
        """What a supply that feeds the board should read."""

        if "missing-sensor" in self._faults:
            for file in self._main:
                file.with_name("name").unlink(missing_ok=True)
        self._convert(0, clock.now())

    def run(self) -> None:
        due = CONVERSION_S
        for conversion in itertools.count(1):
            while (now := self._clock.now()) < due:
                time.sleep(max(due - now, _SHORTEST_WAIT_S))
            due = (now // CONVERSION_S + 1) * CONVERSION_S
            try:
                self._convert(conversion, now)
            except FileNotFoundError:  # the board is shutting down
                return

    def _convert(self, number: int, now: float) -> None:
        rise = self._draw.mean_rise_w(now - CONVERSION_S, now)
        if number == 0 or "frozen-sensor" not in self._faults:
            for file, idle_w in self._main.items():
                change = _in_steps(rise + self._random.gauss(0, NOISE_W), INPUT_STEP_W)
                _write_watts(file, 0 if "zero-sensor" in self._faults else idle_w + change)
        if number % _CONVERSIONS_PER_SLOW_UPDATE == 0:
            for file, idle_w in self._core.items():
                _write_watts(file, idle_w + _in_steps(rise * REGULATOR_EFFICIENCY, _RAIL_STEP_W))
            warming = _CELSIUS_PER_WATT * self._draw.mean_rise_w(now - 2, now)
            for file, (idle, scale) in self._thermometers.items():
                replace_file(file, f"{idle + round(warming * 1000 / scale)}\n")


def _idle_watts(hwmon: dict[Path, Chip], rails: Iterable[Rail]) -> dict[Path, float]:
    """By file, for those of the rails that the board has."""
    found = {}
    for rail, (folder, chip) in itertools.product(rails, hwmon.items()):
        is_there = rail.address is None or chip.address in (None, rail.address)
        if is_there and fnmatchcase(chip.chip or "", rail.chip):
            for name, microwatts in chip.values.items():
                label = chip.labels.get(name.replace("_input", "_label"))
                if microwatts and fnmatchcase(name, "power*_input") and rail.label in (None, label):
                    found[folder / name] = microwatts / 1e6
    return found


def _thermometers(iio: dict[Path, Chip]) -> dict[Path, tuple[float, float]]:
    """By file, the raw reading at idle and the thousandths of a degree in each of its steps."""
    found = {}
    for folder, chip in iio.items():
        for name, raw in chip.values.items():
            scale = chip.values.get(name.removesuffix("raw") + "scale") or 0
            if fnmatchcase(name, "in_temp*_raw") and raw is not None and scale > _FINEST_SCALE:
                found[folder / name] = (raw, scale)
    return found


def _in_steps(watts: float, step: float) -> float:
    return round(watts / step) * step


def _write_watts(file: Path, watts: float) -> None:
    replace_file(file, f"{round(watts * 1e6)}\n")
