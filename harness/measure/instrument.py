"""A lab instrument's channel as a power source. A thread of the host polls it."""

import threading
import time
from array import array

import numpy as np

from harness.board.connection import BoardConnection
from harness.config.instrument import InstrumentSource
from harness.errors import RigError
from harness.instruments.scpi import Instrument
from harness.measure.clock import ClockMap
from harness.measure.meter import SourceReading, Trace, smallest_step

_BOARD_INPUT = "input of the board"


class InstrumentMeter:
    def __init__(
        self, board: BoardConnection, source: InstrumentSource, instrument: Instrument
    ) -> None:
        self.name = source.source
        self.latest_w: float | None = None
        self._board, self._source, self._instrument = board, source, instrument
        self._samples = array("d")
        self._clocks = ClockMap(board.agent)
        self._identity = ""
        self._trouble: RigError | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._poll, daemon=True)

    def start(self) -> None:
        self._clocks.start()
        try:
            self._identity = identify(self._instrument, self._source.channel, self._board)
        except RigError as trouble:
            self._trouble = trouble
            self._stopping.set()
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._clocks.stop()
        if not self._board.agent.broken:
            self._thread.join()

    def reading(self) -> SourceReading:
        if trouble := self._trouble:
            raise RigError(f"The power source {self.name} failed. {trouble.cause}", trouble.fix)
        watts, asked, answered, volts = np.array(self._samples).reshape(-1, 4).T
        times = self._clocks.on_board_axis((asked + answered) / 2)
        model = self._board.model
        board_input = model.main.point if model and model.main.is_board_input else _BOARD_INPUT
        return SourceReading(
            self.name,
            self._source.point or board_input,
            is_board_input=self._source.point in (None, board_input),
            trace=Trace(times, watts),
            resolution_w=smallest_step(watts / volts) * float(np.median(volts))
            if volts.all()
            else 0,
            time_uncertainty_s=self._clocks.uncertainty_s + float(np.median(answered - asked)) / 2,
            instrument=self._identity,
        )

    def _poll(self) -> None:
        instrument, due = self._instrument, time.monotonic()
        try:
            while self._trouble is None:
                watts, asked, answered, volts = instrument.read(self._source.channel)
                self._samples.extend((watts, asked, answered, 1 if volts is None else volts))
                self.latest_w = watts
                due = max(due + instrument.profile.interval_s, time.monotonic())
                if self._stopping.wait(due - time.monotonic()):
                    instrument.require_no_errors()
                    return
        except RigError as trouble:
            self._trouble = trouble
        finally:
            instrument.close()


def identify(instrument: Instrument, channel: int, board: BoardConnection) -> str:
    identity = instrument.check_in(channel)
    if "simulated" in identity.lower() and not board.simulated:
        raise RigError(
            f"The instrument {instrument.name} is simulated, and {board.name} is a real board.",
            "Name the instrument that feeds this board.",
        )
    return identity
