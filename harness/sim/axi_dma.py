"""Xilinx's AXI DMA at the level of its registers and descriptors, as PG021 describes them.

A design has one send and one receive channel, which may belong to two DMAs. Each channel is in
simple mode or has scatter-gather. Both kinds work through a queue of transfers: a write of the
length register queues one, and a write of the tail pointer queues one for each descriptor.
"""

import math
import struct
from collections import deque
from typing import NamedTuple

from harness.designs.dma_channels import DmaChannel
from harness.sim.ddr import Ddr
from harness.sim.fabric import Fabric, NotBefore
from harness.sim.registers import Device, Word

_CONTROL, _STATUS, _CURRENT, _TAIL, _ADDRESS, _LENGTH = 0x00, 0x04, 0x08, 0x10, 0x18, 0x28
_HIGH_WORD = 4
_CHANNEL_BYTES = 0x30
_RUN, _RESET = 1, 4
_HALTED, _IDLE, _HAS_SCATTER_GATHER, _INTERRUPT_ON_COMPLETE = 1, 2, 8, 0x1000
_INTERNAL_ERROR, _DECODE_ERROR = 0x10, 0x40
_STALE_DESCRIPTOR, _DESCRIPTOR_DECODE_ERROR, _ANY_ERROR = 0x100, 0x400, 0x770

_DESCRIPTOR = struct.Struct("<QQ8xII")
"""The next descriptor, the buffer, the control word and the status word."""
_DESCRIPTOR_ALIGNMENT, _DESCRIPTOR_STATUS = 64, 0x1C
_PACKET_END, _PACKET_START, _COMPLETE = 1 << 26, 1 << 27, 1 << 31


class _Transfer(NamedTuple):
    buffer: memoryview
    descriptor: memoryview | None = None
    ends_packet: bool = True


class _Channel:
    def __init__(self, ddr: Ddr, fabric: Fabric, built: DmaChannel) -> None:
        self._ddr, self._fabric, self._built = ddr, fabric, built
        self.reset()

    def reset(self) -> None:
        self.transfers: deque[_Transfer] = deque()
        self._control, self._status, self._length = 0, _HALTED, 0
        self._pointers = dict.fromkeys((_CURRENT, _TAIL, _ADDRESS), 0)
        self._next_descriptor = 0

    def read(self, register: int) -> int:
        values = {_CONTROL: self._control, _STATUS: self._status, _LENGTH: self._length}
        if self._built.has_scatter_gather:
            values[_STATUS] |= _HAS_SCATTER_GATHER
        for low, pointer in self._pointers.items():
            values |= {low: pointer & 0xFFFFFFFF, low + _HIGH_WORD: pointer >> 32}
        return values.get(register, 0)

    def write(self, register: int, value: int, now: float) -> None:
        if register == _CONTROL:
            self._control = value
            if not value & _RUN:
                self._halt(self._status & _ANY_ERROR)
            elif not self._status & _ANY_ERROR:
                self._status &= ~_HALTED
        elif register == _STATUS:
            self._status &= ~(value & _INTERRUPT_ON_COMPLETE)
        elif self._built.has_scatter_gather:
            self._write_descriptor_pointer(register, value, now)
        elif register & ~_HIGH_WORD == _ADDRESS:
            self._set_pointer(register, value)
        elif register == _LENGTH and not self._status & _HALTED and not self.transfers:
            self._length = value & self._built.length_mask
            if (buffer := self._buffer(self._pointers[_ADDRESS], self._length)) is not None:
                self._begin([_Transfer(buffer)], now)

    def _write_descriptor_pointer(self, register: int, value: int, now: float) -> None:
        pointer, is_halted = register & ~_HIGH_WORD, self._status & _HALTED
        if register == pointer:
            value -= value % _DESCRIPTOR_ALIGNMENT
        if pointer == _CURRENT and is_halted:  # it is read-only while the channel runs
            self._set_pointer(register, value)
            self._next_descriptor = self._pointers[_CURRENT]
        elif pointer == _TAIL:
            self._set_pointer(register, value)
            last_word = _TAIL + _HIGH_WORD if self._built.address_bits > 32 else _TAIL
            if register == last_word and not is_halted:
                self._fetch_descriptors(now)

    def _set_pointer(self, register: int, value: int) -> None:
        pointer = register & ~_HIGH_WORD
        high, low = divmod(self._pointers[pointer], 1 << 32)
        whole = high << 32 | value if register == pointer else value << 32 | low
        self._pointers[pointer] = self._on_the_bus(whole)

    def _fetch_descriptors(self, now: float) -> None:
        """Up to the tail. A later write of the tail goes on from where that descriptor led."""
        transfers: dict[int, _Transfer] = {}
        while self._pointers[_TAIL] not in transfers:
            address = self._next_descriptor
            descriptor = self._ddr.view(address, _DESCRIPTOR.size)
            if descriptor is None:
                return self._halt(_DESCRIPTOR_DECODE_ERROR)
            following, data, control, status = _DESCRIPTOR.unpack(descriptor)
            # A ring that never reaches the tail comes back to a descriptor that it has completed.
            if status & _COMPLETE or address in transfers:
                return self._halt(_STALE_DESCRIPTOR)
            buffer = self._buffer(self._on_the_bus(data), control & self._built.length_mask)
            if buffer is None:
                return None
            transfers[address] = _Transfer(buffer, descriptor, bool(control & _PACKET_END))
            self._pointers[_CURRENT] = address
            self._next_descriptor = self._on_the_bus(following - following % _DESCRIPTOR_ALIGNMENT)
        return self._begin(list(transfers.values()), now)

    def _on_the_bus(self, address: int) -> int:
        return address % (1 << self._built.address_bits)

    def _buffer(self, address: int, length: int) -> memoryview | None:
        """None where the DMA cannot use it, and has halted."""
        buffer = self._ddr.view(address, length)
        if buffer is None:
            self._halt(_DECODE_ERROR)
        elif address % self._built.alignment or not length:
            self._halt(_INTERNAL_ERROR)
            return None
        return buffer

    def _begin(self, transfers: list[_Transfer], _now: float, /) -> None:
        self._status &= ~_IDLE
        self.transfers += transfers

    def _end_transfer(self, length: int, flags: int = 0) -> None:
        descriptor = self.transfers.popleft().descriptor
        if descriptor is None:
            self._length = length
        else:
            struct.pack_into("<I", descriptor, _DESCRIPTOR_STATUS, _COMPLETE | flags | length)
        if not self.transfers:
            self._status |= _IDLE | _INTERRUPT_ON_COMPLETE

    def _halt(self, errors: int) -> None:
        self._status = _HALTED | errors
        self.transfers.clear()


class _SendChannel(_Channel):
    def reset(self) -> None:
        super().reset()
        self._open_packet = bytearray()
        self._ends = 0.0

    def _begin(self, transfers: list[_Transfer], now: float, /) -> None:
        super()._begin(transfers, now)
        for transfer in transfers:
            self._open_packet += transfer.buffer
            # Where the fabric sets TLAST by itself, the packets go in together, which is quicker.
            is_joined = self._fabric.ends_each_image and transfer is not transfers[-1]
            if transfer.ends_packet and not is_joined:
                self._ends = self._fabric.feed(bytes(self._open_packet), now)
                self._open_packet.clear()

    def advance(self, now: float, *, has_receiver: bool) -> float:
        """Ends the transfers if they are due. Returns when they will be."""
        if now < self._ends:
            return self._ends
        if self.transfers and (has_receiver or not self._fabric.backed_up):
            while self.transfers:
                self._end_transfer(len(self.transfers[0].buffer))
        return math.inf


class _ReceiveChannel(_Channel):
    def reset(self) -> None:
        super().reset()
        self._since, self._is_in_a_packet = 0.0, False

    def _begin(self, transfers: list[_Transfer], now: float, /) -> None:
        if not self.transfers:
            self._since = now
        super()._begin(transfers, now)

    def advance(self, now: float) -> float:
        """Ends the transfers that are due. Returns when the next one may be."""
        while self.transfers:
            buffer = self.transfers[0].buffer
            drained = self._fabric.drain(len(buffer), self._since, now, heeds_tlast=True)
            if isinstance(drained, NotBefore):
                return drained.time
            buffer[: len(drained.data)] = drained.data
            # A packet that is longer than its buffer goes on in the next descriptor's, if any.
            if not (drained.saw_tlast or self._built.has_scatter_gather):
                self._halt(_INTERNAL_ERROR)
                break
            flags = 0 if self._is_in_a_packet else _PACKET_START
            self._end_transfer(len(drained.data), flags | (_PACKET_END if drained.saw_tlast else 0))
            self._is_in_a_packet = not drained.saw_tlast
        return math.inf


class _Streams(NamedTuple):
    """The two channels around the fabric. One of them can hold the other up."""

    send: _SendChannel
    receive: _ReceiveChannel

    def advance(self, now: float) -> float:
        next_answer = self.receive.advance(now)
        return min(next_answer, self.send.advance(now, has_receiver=bool(self.receive.transfers)))


class _AxiDma:
    def __init__(self, streams: _Streams, channels: dict[int, _Channel]) -> None:
        """`channels` has those of this DMA, by where their registers begin."""
        self._streams, self._channels = streams, channels

    def read(self, offset: int, now: float) -> Word:
        steady_until, register = self._streams.advance(now), offset % _CHANNEL_BYTES
        channel = self._channels.get(offset - register)
        return Word(channel.read(register) if channel else 0, steady_until)

    def write(self, offset: int, value: int, now: float) -> None:
        register = offset % _CHANNEL_BYTES
        if (channel := self._channels.get(offset - register)) is None:
            return
        if register == _CONTROL and value & _RESET:
            for each in self._channels.values():
                each.reset()
        else:
            channel.write(register, value, now)


def axi_dmas(ddr: Ddr, fabric: Fabric, send: DmaChannel, receive: DmaChannel) -> dict[str, Device]:
    """The one or two DMAs that have these channels, by their names."""
    streams = _Streams(_SendChannel(ddr, fabric, send), _ReceiveChannel(ddr, fabric, receive))
    channels: dict[str, dict[int, _Channel]] = {send.dma.name: {0: streams.send}}
    channels.setdefault(receive.dma.name, {})[_CHANNEL_BYTES] = streams.receive
    return {name: _AxiDma(streams, own) for name, own in channels.items()}
