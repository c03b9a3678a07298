"""The board's own sensors as a power source."""

from array import array
from collections import defaultdict

import numpy as np

from harness.agent.protocol import Message
from harness.board.connection import BoardConnection
from harness.board.model import TEMPERATURE
from harness.errors import RigError
from harness.measure.meter import SourceReading, Trace, smallest_step


class OnboardMeter:
    """Only the main sensor can cost the figures. Trouble with any other is one of its `notes`."""

    name = "onboard"

    def __init__(self, board: BoardConnection) -> None:
        self._board = board
        self._samples: defaultdict[str, array[float]] = defaultdict(lambda: array("d"))
        self._failed_at: defaultdict[str, list[float]] = defaultdict(list)
        self._last_trouble: dict[str, str] = {}
        self.latest_w: float | None = None

    def start(self) -> None:
        self._board.agent.listeners.append(self._hear)
        self._board.agent.request("sample", wanted=self._board.wanted_sensors)

    def stop(self) -> None:
        try:
            if not self._board.agent.broken:
                self._board.agent.request("sample", wanted=[])
        finally:
            self._board.agent.listeners.remove(self._hear)

    def reading(self) -> SourceReading:
        model, lost = self._board.require_model(), self.lost_sensors()
        self._board.require_main_sensor(lost)
        main = self._trace(model.main.rail)
        return SourceReading(
            self.name,
            model.main.point,
            model.main.is_board_input,
            main,
            smallest_step(main.values),
            rails={
                name: (rail, self._trace(name))
                for name, rail in model.rails.items()
                if name != model.main.rail and name in self._samples and name not in lost
            },
        )

    def temperature(self) -> Trace | None:
        """None where the rail map has no such sensor, or the board's table ignores it."""
        self._board.require_model()
        if trouble := self.lost_sensors().get(TEMPERATURE):
            raise RigError(
                f"The power source onboard has no reading of {TEMPERATURE}: {trouble}.",
                f'If this image has no such sensor, set ignore_sensors = ["{TEMPERATURE}"] '
                "for the board.",
            )
        return self._trace(TEMPERATURE) if TEMPERATURE in self._samples else None

    def lost_sensors(self) -> dict[str, str]:
        """The last trouble of each that failed more often than not, or was failing at the end."""
        lost = {}
        for name, failed_at in self._failed_at.items():
            read_at = self._trace(name).times
            if len(failed_at) > len(read_at) or (
                len(failed_at) > 1 and failed_at[-2] > read_at[-1]
            ):
                lost[name] = self._last_trouble[name]
        return lost

    def notes(self) -> dict[str, str]:
        """By sensor, for each that was missing or had a read fail."""
        lost, notes = self.lost_sensors(), {}
        for name, trouble in self._last_trouble.items():
            if name in lost:
                notes[name] = f"has no reading: {trouble}"
            else:
                failed = len(self._failed_at[name])
                reads = failed + len(self._trace(name).times)
                notes[name] = f"failed {failed:,} of {reads:,} reads: {trouble}"
        return notes

    def _trace(self, name: str) -> Trace:
        return Trace(*np.array(self._samples.get(name, ())).reshape(-1, 2).T)

    def _hear(self, event: Message) -> None:
        if event.op == "sensor-trouble":
            self._failed_at[event.fields["name"]].append(event.fields["time"])
            self._last_trouble[event.fields["name"]] = event.fields["trouble"]
        elif event.op == "samples":
            for name, time, value in event.fields["samples"]:
                self._samples[name].extend((time, value))
                if name == self._board.require_model().main.rail:
                    self.latest_w = value
