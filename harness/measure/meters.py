"""A meter for each of a board's power sources."""

from collections.abc import Mapping

from harness.board.connection import BoardConnection
from harness.config.instrument import InstrumentSource
from harness.config.lab import LabConfig
from harness.instruments.equipment import open_instrument
from harness.measure.instrument import InstrumentMeter
from harness.measure.meter import Meter
from harness.measure.onboard import OnboardMeter


def meters_of(lab: LabConfig, board: BoardConnection, simulated: Mapping[str, str]) -> list[Meter]:
    return [
        InstrumentMeter(board, source, open_instrument(lab, source.instrument, simulated))
        if isinstance(source, InstrumentSource)
        else OnboardMeter(board)
        for source in board.power_sources
    ]
