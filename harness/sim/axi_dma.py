"""Xilinx's AXI DMA in simple mode, at the level of its registers."""

import math
from dataclasses import dataclass

from harness.designs.kinds.axi_dma import AxiDmaInterface
from harness.sim.ddr import Ddr
from harness.sim.fabric import Fabric, NotBefore
from harness.sim.registers import Word

_CONTROL, _STATUS, _ADDRESS, _ADDRESS_HIGH, _LENGTH = 0x00, 0x04, 0x18, 0x1C, 0x28
_RECEIVE_BASE = 0x30
_RUN, _RESET = 1, 4
_HALTED, _IDLE, _INTERNAL_ERROR, _SLAVE_ERROR, _DECODE_ERROR, _COMPLETE = 1, 2, 16, 32, 64, 0x1000


@dataclass
class _Channel:
    status: int = _HALTED
    control: int = 0
    address: int = 0
    length: int = 0
    buffer: memoryview | None = None
    """Of the transfer under way."""
    time: float = 0
    """When a send ends, or when a receive began."""

    def end(self, flags: int) -> None:
        self.status |= flags
        self.buffer = None


class AxiDma:
    def __init__(self, ddr: Ddr, fabric: Fabric, wiring: AxiDmaInterface) -> None:
        self._ddr, self._fabric, self._wiring = ddr, fabric, wiring
        self._send, self._receive = _Channel(), _Channel()

    def read(self, offset: int, now: float) -> Word:
        steady_until = self._advance(now)
        channel, register = self._locate(offset)
        low, high = channel.address & 0xFFFFFFFF, channel.address >> 32
        values = {_CONTROL: channel.control, _STATUS: channel.status, _LENGTH: channel.length}
        values |= {_ADDRESS: low, _ADDRESS_HIGH: high}
        return Word(values.get(register, 0), steady_until)

    def write(self, offset: int, value: int, now: float) -> None:
        channel, register = self._locate(offset)
        if register == _CONTROL and value & _RESET:
            self._send, self._receive = _Channel(), _Channel()
        elif register == _CONTROL:
            channel.control = value
            if not value & _RUN:
                channel.status, channel.buffer = _HALTED, None
            elif not channel.status & (_INTERNAL_ERROR | _SLAVE_ERROR | _DECODE_ERROR):
                channel.status &= ~_HALTED
        elif register == _STATUS:
            channel.status &= ~(value & _COMPLETE)
        elif register == _ADDRESS:
            channel.address = channel.address >> 32 << 32 | value
        elif register == _ADDRESS_HIGH:
            channel.address = value << 32 | channel.address & 0xFFFFFFFF
        elif register == _LENGTH and not channel.status & _HALTED and channel.buffer is None:
            self._begin(channel, value, now)

    def _locate(self, offset: int) -> tuple[_Channel, int]:
        return (
            (self._send, offset)
            if offset < _RECEIVE_BASE
            else (self._receive, offset - _RECEIVE_BASE)
        )

    def _begin(self, channel: _Channel, length: int, now: float) -> None:
        way, parameters = "mm2s" if channel is self._send else "s2mm", self._wiring.dma.parameters
        # The register has only so many bits, and drops the others.
        channel.length = length & (1 << int(parameters.get("c_sg_length_width", 14))) - 1
        channel.status &= ~_IDLE
        channel.buffer, channel.time = self._ddr.view(channel.address, channel.length), now
        word = int(parameters.get(f"c_m_axi_{way}_data_width", 32)) // 8
        unaligned = channel.address % word and parameters.get(f"c_include_{way}_dre") != "1"
        if channel.buffer is None:
            channel.end(_DECODE_ERROR | _HALTED)
        elif unaligned or not channel.length:
            channel.end(_INTERNAL_ERROR | _HALTED)
        elif channel is self._send:
            channel.time = self._fabric.feed(bytes(channel.buffer), now)

    def _advance(self, now: float) -> float:
        """Ends the transfers that are due, and returns when the next one may be."""
        send, receive, following = self._send, self._receive, math.inf
        if receive.buffer is not None:
            drained = self._fabric.drain(receive.length, receive.time, now, heeds_tlast=True)
            if isinstance(drained, NotBefore):
                following = drained.time
            else:
                receive.length = len(drained.data)
                receive.buffer[: receive.length] = drained.data
                # A packet longer than the buffer is an error.
                receive.end(_IDLE | _COMPLETE if drained.saw_tlast else _INTERNAL_ERROR | _HALTED)
        can_flow = receive.buffer is not None or not self._fabric.backed_up
        if send.buffer is not None and now >= send.time and can_flow:
            send.end(_IDLE | _COMPLETE)
        return min(following, send.time) if now < send.time else following
