"""The accelerator as a pipeline in the board's time: bytes go in, and answers come out when due."""

import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from harness.errors import DesignError
from harness.sim.overclocking import Overclocking
from harness.sim.spec import FabricSpec
from harness.timing import Timing
from harness.xnor.generated import CompiledRtl

_NOMINAL_PACE = Timing(10_000, 10_000)
_THROTTLING = 10
_VERILATOR_LOOK_S = 0.001
_SINGLES_IN_A_STREAM = 250


class FabricEvents(NamedTuple):
    clock_hz: Callable[[], float]
    on_busy: Callable[[float, float], None]
    in_mid_stream: Callable[[], None]
    log: Callable[[str], None]


class Drained(NamedTuple):
    data: bytes
    saw_tlast: bool


class NotBefore(NamedTuple):
    time: float


class StillComputing(Exception):  # noqa: N818
    """The answers are due, and the host has yet to work them out. The board's time must wait."""

    def __init__(self, answers: Future[bytes]) -> None:
        self.answers = answers


@dataclass
class _Burst:
    """The answers to the images of one transfer."""

    answers: Future[bytes]
    size: int
    first_due: float
    step_s: float
    taken: int = 0


class Fabric:
    def __init__(self, spec: FabricSpec, answer: Callable[[bytes], bytes], events: FabricEvents):
        self._spec, self._answer, self._events = spec, answer, events
        self._transfers: deque[int] = deque(maxlen=_SINGLES_IN_A_STREAM)
        self._is_hung = False
        self.overclocking = Overclocking(spec, events.clock_hz)
        self._timing = spec.timing or _NOMINAL_PACE
        if latency := spec.config.simulation.latency_cycles:
            self._timing = self._timing._replace(latency=max(latency, self._timing.interval))
        self._tlast = spec.config.simulation.tlast or spec.config.stream.tlast
        self._worker = ThreadPoolExecutor(1)
        self._partial_frame = b""
        self._bursts: deque[_Burst] = deque()
        self._last_due = 0.0

    def feed(self, data: bytes, now: float) -> float:
        """Returns when the last of the data will have been taken in."""
        data, frame = self._partial_frame + data, self._spec.input.frame_bytes
        count = len(data) // frame
        frames, self._partial_frame = data[: count * frame], data[count * frame :]
        if not count:
            return now
        self._notice_mid_stream(count)
        self._is_hung |= self.overclocking.hangs
        if self._is_hung:
            return math.inf
        interval, latency = (cycles / self._events.clock_hz() for cycles in self._timing)
        first_due = max(now + latency, self._last_due + interval)
        self._last_due = first_due + (count - 1) * interval
        self._events.on_busy(first_due - latency, self._last_due)
        answers = self._worker.submit(lambda: self.overclocking.spoil(frames, self._answer(frames)))
        self._bursts.append(
            _Burst(answers, count * self._spec.output.frame_bytes, first_due, interval)
        )
        return self._last_due - latency

    @property
    def ends_each_image(self) -> bool:
        """It sets TLAST after each answer. Else it does so where its input had one."""
        return self._tlast == "image"

    @property
    def backed_up(self) -> bool:
        """More answers wait than the pipeline holds, so without a receiver the input stalls."""
        waiting = sum(burst.size - burst.taken for burst in self._bursts)
        depth = math.ceil(self._timing.latency / self._timing.interval) + 1
        return waiting > depth * self._spec.output.frame_bytes

    def drain(
        self, capacity: int, since: float, now: float, *, heeds_tlast: bool
    ) -> Drained | NotBefore:
        """What a receiver that has waited `since` then gets, once it is all there."""
        frame, parts, saw_tlast, due = self._spec.output.frame_bytes, [], False, since
        for burst in self._bursts:
            packet_end = burst.size
            if heeds_tlast and self.ends_each_image:
                packet_end = (burst.taken // frame + 1) * frame
            end = min(packet_end, burst.taken + capacity)
            capacity -= end - burst.taken
            parts.append((burst, end))
            due = max(since, burst.first_due + (end - 1) // frame * burst.step_s)
            saw_tlast = heeds_tlast and end == packet_end
            if saw_tlast or not capacity:
                break
        else:
            return NotBefore(math.inf)
        if now < due:
            return NotBefore(due)
        for burst, _ in parts:
            if not burst.answers.done():
                # To wait for Verilator would stretch 25 s of the board's time to hours.
                if isinstance(self._spec.logic, CompiledRtl):
                    return NotBefore(now + _VERILATOR_LOOK_S)
                raise StillComputing(burst.answers)
            if isinstance(error := burst.answers.exception(), DesignError):
                self._jam(error)
                return NotBefore(math.inf)
        data = b"".join(burst.answers.result()[burst.taken : end] for burst, end in parts)
        for burst, end in parts:
            burst.taken = end
            if end == burst.size:
                self._bursts.popleft()
        return Drained(data, saw_tlast)

    def hang(self) -> None:
        self._is_hung = True

    def throttle(self) -> None:
        self._timing = Timing(*(cycles * _THROTTLING for cycles in self._timing))

    def _jam(self, error: DesignError) -> None:
        """RTL that breaks the stream's rules looks to the agent as it would on a board: hung."""
        self._events.log(f"simulated fabric: {error.cause}")
        self._bursts.clear()
        self.hang()

    def _notice_mid_stream(self, count: int) -> None:
        """A stream repeats its batch size; trial batches grow, and latency takes few singles."""
        repeats = 2 if count > 1 else _SINGLES_IN_A_STREAM
        if len(self._transfers) >= repeats and {*list(self._transfers)[-repeats:]} == {count}:
            self._transfers = deque(maxlen=0)  # once for each flash
            self._events.in_mid_stream()
        self._transfers.append(count)

    def stop(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)
