"""The descriptors by which an AXI DMA with scatter-gather finds its buffers."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..buffers import allocate
from ..system import memory_bytes

WIDEST_BUS_BYTES = 128
"""Each transfer must start on a bus word, unless the DMA was built to realign."""

# A descriptor has to lie on a multiple of 64 bytes. A buffer starts on a page, so each one does.
_DESCRIPTOR = np.dtype(
    {
        "names": ["next", "buffer", "control", "status"],
        "formats": ["<u8", "<u8", "<u4", "<u4"],
        "offsets": [0x00, 0x08, 0x18, 0x1C],
        "itemsize": 64,
    }
)
_LENGTH, _PACKET_END, _PACKET_START, _COMPLETE = (1 << 26) - 1, 1 << 26, 1 << 27, 1 << 31
_LARGEST_CHAIN_BYTES = 1 << 20
_CHAINS_IN_THE_POOL = 64


class Packets(NamedTuple):
    """Equal pieces of a buffer. On the stream, TLAST ends each."""

    address: int
    number: int
    size: int
    stride: int


class WrongPacket(NamedTuple):
    """TLAST did not come where a received packet should have ended."""

    expected_bytes: int
    received_bytes: int | None
    """None where the packet's buffer was full before TLAST came."""


class DescriptorChain:
    """The descriptors of one batch, in one direction.

    It has a buffer to itself, because pynq may flush all of a buffer for any part of it, and that
    must not touch descriptors that the DMA is working on.
    """

    def __init__(self, largest_transfer: int, reach: list[list[int]], *, sends: bool) -> None:
        self._sends = sends
        # A packet that is longer than the length field allows is cut at whole bus words.
        self._piece = largest_transfer - largest_transfer % WIDEST_BUS_BYTES
        pool = memory_bytes("CmaTotal") or _CHAINS_IN_THE_POOL * _LARGEST_CHAIN_BYTES
        size = min(_LARGEST_CHAIN_BYTES, pool // _CHAINS_IN_THE_POOL)
        self._capacity = size // _DESCRIPTOR.itemsize
        self._buffer = allocate(self._capacity * _DESCRIPTOR.itemsize, reach)
        self._packets, self._count = Packets(0, 0, 0, 0), 0
        self.head = self.tail = int(self._buffer.device_address)
        self.most_bytes = self._capacity * self._piece

    def most_packets(self, size: int) -> int:
        return self._capacity // len(self._offsets(size))

    def write(self, packets: Packets, then: int) -> None:
        """`then` is where the last descriptor leads. The DMA refuses one that is still marked
        as complete, so they are written anew for each batch."""
        offsets = self._offsets(packets.size)
        control = self._lengths(packets.size)
        if self._sends:
            control[0] |= _PACKET_START
            control[-1] |= _PACKET_END
        starts = packets.address + packets.stride * np.arange(packets.number, dtype=np.int64)
        self._packets, self._count = packets, packets.number * len(offsets)
        addresses = self.head + _DESCRIPTOR.itemsize * np.arange(self._count, dtype=np.int64)
        self.tail = int(addresses[-1])

        raw = np.zeros(self._count * _DESCRIPTOR.itemsize, np.uint8)
        chain = raw.view(_DESCRIPTOR)
        chain["next"] = np.append(addresses[1:], then)
        chain["buffer"] = (starts[:, None] + offsets).ravel()
        chain["control"] = np.tile(control, packets.number)
        used = self._buffer[: len(raw)]
        np.asarray(used)[:] = raw
        used.flush()

    def is_complete(self) -> bool:
        return bool(self._statuses(self._count - 1)[0] & _COMPLETE)

    def wrong_packet(self) -> WrongPacket | None:
        """The DMA notes in each descriptor how much it received, and whether TLAST ended that."""
        expected = self._lengths(self._packets.size)
        expected[-1] |= _PACKET_END
        statuses = self._statuses(0).reshape(-1, len(expected)) & (_LENGTH | _PACKET_END)
        wrong = statuses[(statuses != expected).any(axis=1)]
        if not len(wrong):
            return None
        ends = np.flatnonzero(wrong[0] & _PACKET_END)
        received = int((wrong[0][: ends[0] + 1] & _LENGTH).sum()) if len(ends) else None
        return WrongPacket(self._packets.size, received)

    def _offsets(self, size: int) -> Any:
        return np.arange(0, size, self._piece, dtype=np.int64)

    def _lengths(self, size: int) -> Any:
        return np.minimum(size - self._offsets(size), self._piece)

    def _statuses(self, first: int) -> Any:
        part = self._buffer[first * _DESCRIPTOR.itemsize : self._count * _DESCRIPTOR.itemsize]
        part.invalidate()
        return np.asarray(part).view(_DESCRIPTOR)["status"].astype(np.int64)
