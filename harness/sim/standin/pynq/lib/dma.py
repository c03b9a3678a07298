"""The AXI DMA's driver, for users' hooks. Its waits have no deadline, as in pynq."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..buffer import allocate
from ..mmio import MMIO
from ..overlay import DefaultIP


class _Channel:
    def __init__(self, mmio: MMIO, largest: int, word_bytes: int, *, sends: bool) -> None:
        self._registers = MMIO(mmio.base_addr + (0 if sends else 0x30), 0x30)
        self._largest, self._word_bytes, self._sends = largest, word_bytes, sends
        self._buffer: Any = None
        self.transferred = 0

    running = property(lambda self: not self._registers.read(4) & 1)
    idle = property(lambda self: bool(self._registers.read(4) & 2))
    error = property(lambda self: bool(self._registers.read(4) & 0x770))

    def start(self) -> None:
        self._registers.write(0, 1)
        self._buffer = None

    def stop(self) -> None:
        self._registers.write(0, 0)

    def _take(self, array: Any) -> None:
        if self._sends:
            array.flush()
        self._buffer = array

    def _write_address(self, offset: int, address: int) -> None:
        self._registers.write(offset, int(address) & 0xFFFFFFFF)
        self._registers.write(offset + 4, int(address) >> 32)

    def _wait_until_idle(self) -> None:
        while not self.idle:
            if not self.running:
                raise RuntimeError(
                    "DMA Internal Error" if self.error else "DMA channel not started"
                )
        if not self._sends:
            self._buffer.invalidate()


class _SimpleChannel(_Channel):
    def transfer(self, array: Any, start: int = 0, nbytes: int = 0) -> None:
        size = nbytes or array.nbytes - start
        if not self.running:
            raise RuntimeError("DMA channel not started")
        if self._buffer is not None and not self.idle:
            raise RuntimeError("DMA channel not idle")
        if size > self._largest:
            raise ValueError(f"A transfer of {size} bytes exceeds the DMA's {self._largest}.")
        self._take(array)
        self._write_address(0x18, array.device_address + start)
        self._registers.write(0x28, int(size))

    def wait(self) -> None:
        self._wait_until_idle()
        self.transferred = self._registers.read(0x28)


class _ScatterGatherChannel(_Channel):
    """As in pynq, it is halted between transfers, and gives each at least two descriptors.

    So a packet that ends in the first half of its buffer leaves `wait` waiting for another.
    """

    halted = property(lambda self: not self.running)

    def transfer(self, array: Any, start: int = 0, nbytes: int = 0) -> None:
        size = nbytes or array.nbytes - start
        if not self.halted:
            raise RuntimeError("DMA channel not halted")
        piece = self._largest - self._largest % self._word_bytes
        if piece > size:
            piece = size // 2 - size // 2 % self._word_bytes
        offsets = piece * np.arange(-(-size // piece), dtype=np.int64)
        chain = self._descriptors = allocate((len(offsets), 16), np.uint32)
        places = chain.device_address + 64 * np.arange(len(offsets), dtype=np.int64)
        for word, addresses in (
            (0, np.roll(places, -1)),
            (2, array.device_address + start + offsets),
        ):
            chain[:, word + 1], chain[:, word] = np.divmod(addresses, 1 << 32)
        chain[:, 6] = np.minimum(size - offsets, piece)
        chain[0, 6] |= 1 << 27
        chain[-1, 6] |= 1 << 26
        chain.flush()
        self._write_address(0x08, places[0])
        self.start()
        self._take(array)
        self._write_address(0x10, places[-1])

    def wait(self) -> None:
        self._wait_until_idle()
        self._descriptors.invalidate()
        self.transferred = int((self._descriptors[:, 7] & 0x3FFFFFF).sum())
        self.stop()


class DMA(DefaultIP):
    def __init__(self, description: dict[str, Any]) -> None:
        super().__init__(description)
        self._parameters = description["parameters"]
        self.buffer_max_size = (1 << int(self._parameters["c_sg_length_width"])) - 1
        self.sendchannel, self.recvchannel = self._channel("mm2s"), self._channel("s2mm")

    def _channel(self, way: str) -> _Channel | None:
        if self._parameters[f"c_include_{way}"] != "1":
            return None
        has_scatter_gather = self._parameters["c_include_sg"] == "1"
        kind = _ScatterGatherChannel if has_scatter_gather else _SimpleChannel
        word_bytes = int(self._parameters[f"c_m_axi_{way}_data_width"]) // 8
        channel = kind(self.mmio, self.buffer_max_size, word_bytes, sends=way == "mm2s")
        channel.stop() if has_scatter_gather else channel.start()
        return channel
