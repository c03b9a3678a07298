"""Reads that fail now and then, as on a busy I2C bus, and reads that go on failing."""

import itertools
import threading
from functools import partial
from types import SimpleNamespace

import pytest

from harness.agent import sensors
from harness.agent.protocol import Message
from harness.board.connection import BoardConnection
from harness.board.model import TEMPERATURE, shipped_models
from harness.errors import RigError
from harness.measure.onboard import OnboardMeter


@pytest.fixture
def fails_once(monkeypatch):
    """It is set once the sensor has been read three times."""
    reads, was_read = itertools.count(1), threading.Event()

    def read():
        if (count := next(reads)) == 1:
            raise OSError("no answer")
        if count == 3:
            was_read.set()
        return 14.0

    monkeypatch.setattr(sensors, "find", lambda _wanted: sensors.Sensor(read, 0.001))
    return was_read


def test_a_single_reading_is_tried_again(fails_once):
    assert sensors.read_once([{"name": "12V"}]) == {"values": {"12V": 14.0}, "troubles": {}}


def test_sampling_goes_on_after_a_failed_read(fails_once):
    events = []
    sampler = sensors.Sampler([{"name": "12V"}], lambda op, **fields: events.append((op, fields)))
    fails_once.wait(60)
    sampler.stop()
    assert [fields["trouble"] for op, fields in events if op != "samples"] == ["no answer"]
    assert sum(len(fields.get("samples", ())) for _, fields in events) >= 2


def meter_after(reads):
    """`reads` has a dot for each good read of a sensor, and an x for each that failed."""
    agent = SimpleNamespace(listeners=[], request=lambda *_, **__: {})
    board = SimpleNamespace(agent=agent, wanted_sensors=[])
    board.require_model = lambda: shipped_models("ZCU104")[0]
    board.require_main_sensor = partial(BoardConnection.require_main_sensor, board)
    meter = OnboardMeter(board)
    meter.start()
    for name, marks in ({"12V": "......", TEMPERATURE: "......"} | reads).items():
        for time, mark in enumerate(marks):
            failure = Message("sensor-trouble", {"name": name, "time": time, "trouble": "EIO"}, b"")
            sample = Message("samples", {"samples": [(name, time, 14.0)]}, b"")
            agent.listeners[0](failure if mark == "x" else sample)
    return meter


@pytest.mark.parametrize("marks", ["x.....", "..x...", ".....x"])
def test_one_failed_read_is_a_note(marks):
    meter = meter_after(dict.fromkeys(["12V", "INT", TEMPERATURE], marks))
    reading = meter.reading()
    traces = (reading.trace, reading.rails["INT"][1], meter.temperature())
    assert [len(trace.values) for trace in traces] == [5, 5, 5]
    assert list(meter.notes().values()) == ["failed 1 of 6 reads: EIO"] * 3


@pytest.mark.parametrize("marks", ["x", "xxxxxx", "....xx", ".xxxx."])
def test_a_sensor_that_stays_unreadable_costs_only_its_own_figures(marks):
    with pytest.raises(RigError, match="no reading of 12V: EIO"):
        meter_after({"12V": marks}).reading()
    meter = meter_after({"INT": marks, TEMPERATURE: marks})
    assert (len(meter.reading().trace.values), meter.reading().rails) == (6, {})
    with pytest.raises(RigError, match="no reading of die temperature: EIO"):
        meter.temperature()
