"""FINN's DMAs at the level of their registers."""

import math
from collections import defaultdict

from harness.designs.kinds.finn import WeightStream
from harness.sim.ddr import Ddr
from harness.sim.fabric import Fabric, NotBefore
from harness.sim.registers import Word

_START, _DONE, _IDLE, _READY = 1, 2, 4, 8


class _Iodma:
    """No error flag and no reset: given a bad address, it stays busy until the next flash."""

    def __init__(self, ddr: Ddr) -> None:
        self._ddr = ddr
        self._registers: defaultdict[int, int] = defaultdict(int)
        self.running = False

    def read(self, offset: int, now: float) -> Word:
        if offset:
            return Word(self._registers[offset])
        if not self.running:
            return Word(_IDLE)
        if not_before := self._try_to_end(now):
            return Word(_START, not_before.time)
        self.running = False
        return Word(_IDLE | _DONE | _READY, now)  # reading clears the last two

    def write(self, offset: int, value: int, now: float) -> None:
        if offset:
            self._registers[offset] = value
        elif value & _START and not (self.running and self._try_to_end(now)):
            self.running = True
            self._start(
                self._registers[0x10] | self._registers[0x14] << 32, self._registers[0x1C], now
            )

    def _start(self, address: int, repetitions: int, now: float) -> None:
        raise NotImplementedError

    def _try_to_end(self, now: float) -> NotBefore | None:
        """None if the transfer has ended."""
        raise NotImplementedError


class OutputDma(_Iodma):
    def __init__(self, ddr: Ddr, fabric: Fabric, frame_bytes: int) -> None:
        super().__init__(ddr)
        self._fabric, self._frame_bytes = fabric, frame_bytes

    def _start(self, address: int, repetitions: int, now: float) -> None:
        self._target, self._since = self._ddr.view(address, repetitions * self._frame_bytes), now

    def _try_to_end(self, now: float) -> NotBefore | None:
        if self._target is None:
            return NotBefore(math.inf)
        drained = self._fabric.drain(len(self._target), self._since, now, heeds_tlast=False)
        if isinstance(drained, NotBefore):
            return drained
        self._target[:] = drained.data
        return None


class WeightDma(_Iodma):
    def __init__(self, ddr: Ddr, stream: WeightStream) -> None:
        super().__init__(ddr)
        self._stream = stream
        self.images_supplied = 0
        self.intact = True

    def _start(self, address: int, repetitions: int, _now: float) -> None:
        source = self._ddr.view(address, len(self._stream.content))
        self.intact = source is not None and bytes(source) == self._stream.content
        self.images_supplied += repetitions // self._stream.repeats

    def _try_to_end(self, _now: float) -> NotBefore | None:
        return NotBefore(math.inf) if self.images_supplied else None


class InputDma(_Iodma):
    def __init__(
        self,
        ddr: Ddr,
        fabric: Fabric,
        frame_bytes: int,
        output: OutputDma,
        weights: list[WeightDma],
    ) -> None:
        super().__init__(ddr)
        self._fabric, self._frame_bytes = fabric, frame_bytes
        self._output, self._weights = output, weights

    def _start(self, address: int, repetitions: int, now: float) -> None:
        source, self._ends = self._ddr.view(address, repetitions * self._frame_bytes), math.inf
        if source is not None and all(dma.images_supplied >= repetitions for dma in self._weights):
            for dma in self._weights:
                dma.images_supplied -= repetitions
            self._ends = self._fabric.feed(bytes(source), now)

    def _try_to_end(self, now: float) -> NotBefore | None:
        if now < self._ends:
            return NotBefore(self._ends)
        return None if self._output.running or not self._fabric.backed_up else NotBefore(math.inf)
