"""One direction of Xilinx's AXI DMA, in simple mode or with scatter-gather, as PG021 has it."""

from __future__ import annotations

import time
from typing import Any

from ..protocol import AgentError
from .base import write_address
from .descriptors import DescriptorChain, Packets, WrongPacket

SEND, RECEIVE = 0x00, 0x30
"""Where each channel's registers begin, also in a DMA that has only one of them."""

_CONTROL, _STATUS, _CURRENT, _TAIL, _ADDRESS, _LENGTH = 0x00, 0x04, 0x08, 0x10, 0x18, 0x28
_RUN, _RESET = 1, 4
_HALTED, _IDLE, _HAS_SCATTER_GATHER = 1, 2, 8
_ERRORS = {
    0x10: "internal error",
    0x20: "slave error",
    0x40: "decode error",
    0x100: "descriptor internal error",
    0x200: "descriptor slave error",
    0x400: "descriptor decode error",
}
ANY_ERROR = sum(_ERRORS)
_HALTING_S = 1.0


class Channel:
    """A batch's packets are staged, perhaps while an earlier batch runs, and then started."""

    has_scatter_gather: bool

    def __init__(self, spec: dict[str, Any], base: int) -> None:
        from pynq import MMIO

        self._registers, self._base = MMIO(*spec["window"]), base
        self._largest_transfer: int = spec["largest_transfer"]
        self._has_started = False
        if bool(self.status() & _HAS_SCATTER_GATHER) != self.has_scatter_gather:
            raise AgentError(
                "design",
                f"{spec['name']} and its .hwh disagree on whether it has scatter-gather.",
                "Take the .bit and the .hwh from one build.",
            )

    def most_bytes(self) -> int:
        """The size of the largest packet."""
        raise NotImplementedError

    def most_packets(self, size: int) -> int | None:
        """How many packets of that size one batch can have. None stands for any number."""
        raise NotImplementedError

    def stage(self, packets: Packets) -> None:
        raise NotImplementedError

    def start(self) -> None:
        raise NotImplementedError

    def has_more_to_start(self) -> bool:
        """Whether `start_next` is due as soon as the channel is idle."""
        return False

    def start_next(self) -> None:
        raise NotImplementedError

    def has_received(self) -> bool:
        """For an idle receive channel: whether all that was started has reached the memory."""
        return True

    def wrong_packet(self) -> WrongPacket | None:
        """For a receive channel: the first packet with the wrong length since the last call."""
        raise NotImplementedError

    def status(self) -> int:
        return int(self._registers.read(self._base + _STATUS))

    def is_idle(self, status: int) -> bool:
        """The idle bit is not set before the first transfer."""
        return not self._has_started or bool(status & _IDLE)

    def reset(self) -> None:
        """Resets the whole DMA, with its other channel."""
        self._registers.write(self._base + _CONTROL, _RESET)

    def is_resetting(self) -> bool:
        return bool(self._registers.read(self._base + _CONTROL) & _RESET)

    def describe(self) -> str:
        status = self.status()
        words = [text for bit, text in {_HALTED: "halted", **_ERRORS}.items() if status & bit]
        return f"{', '.join(words) or ('idle' if self.is_idle(status) else 'busy')} ({status:#x})"


class SimpleChannel(Channel):
    """It takes one packet at a time, so the processor has to start each."""

    has_scatter_gather = False

    def __init__(self, spec: dict[str, Any], base: int) -> None:
        super().__init__(spec, base)
        self._staged = self._running = Packets(0, 0, 0, 0)
        self._begun = 0
        self._wrong: WrongPacket | None = None
        self._registers.write(base + _CONTROL, _RUN)

    def most_bytes(self) -> int:
        return self._largest_transfer

    def most_packets(self, _size: int, /) -> None:
        return None

    def stage(self, packets: Packets) -> None:
        self._staged = packets

    def start(self) -> None:
        self._running, self._begun = self._staged, 0
        self.start_next()

    def has_more_to_start(self) -> bool:
        return self._begun < self._running.number

    def start_next(self) -> None:
        address = self._running.address + self._begun * self._running.stride
        write_address(self._registers, self._base + _ADDRESS, address)
        self._registers.write(self._base + _LENGTH, self._running.size)
        self._has_started = True
        self._begun += 1

    def has_received(self) -> bool:
        """The length register has to be read now, since the next transfer overwrites it."""
        received = int(self._registers.read(self._base + _LENGTH))
        if received != self._running.size:
            self._wrong = WrongPacket(self._running.size, received)
        return True

    def wrong_packet(self) -> WrongPacket | None:
        wrong, self._wrong = self._wrong, None
        return wrong


class ScatterGatherChannel(Channel):
    """It follows descriptors in memory, and runs a whole batch by itself.

    Two chains make a ring, since each one's last descriptor leads to the other's first. The DMA
    pauses at the end of one, and a write of the tail pointer sends it through the other. So it
    is never halted between batches, and one chain is written while the other one runs.
    """

    has_scatter_gather = True

    def __init__(self, spec: dict[str, Any], base: int) -> None:
        super().__init__(spec, base)
        self._next, self._running = (
            DescriptorChain(self._largest_transfer, spec["descriptor_reach"], sends=base == SEND)
            for _ in range(2)
        )
        self._unchecked: list[DescriptorChain] = []
        # Only a halted channel takes a new first descriptor, and a `setup` hook may have run it.
        self._set_running(False)
        write_address(self._registers, base + _CURRENT, self._next.head)
        self._set_running(True)

    def most_bytes(self) -> int:
        return self._next.most_bytes

    def most_packets(self, size: int) -> int:
        return self._next.most_packets(size)

    def stage(self, packets: Packets) -> None:
        self._next.write(packets, then=self._running.head)

    def start(self) -> None:
        self._running, self._next = self._next, self._running
        write_address(self._registers, self._base + _TAIL, self._running.tail)
        self._has_started = True

    def has_received(self) -> bool:
        """The idle bit may come before the data has landed. The last descriptor's flag cannot."""
        if not self._running.is_complete():
            return False
        self._unchecked.append(self._running)
        return True

    def wrong_packet(self) -> WrongPacket | None:
        chains, self._unchecked = self._unchecked, []
        return next(filter(None, (chain.wrong_packet() for chain in chains)), None)

    def _set_running(self, runs: bool) -> None:
        self._registers.write(self._base + _CONTROL, _RUN if runs else 0)
        deadline = time.monotonic() + _HALTING_S
        while bool(self.status() & _HALTED) == runs:
            if time.monotonic() > deadline:
                raise AgentError(
                    "design",
                    f"A channel of the DMA does not {'start' if runs else 'stop'}: it is "
                    f"{self.describe()}.",
                    "Check the DMA's clocks and reset, and let `setup` wait for its transfers.",
                )
            time.sleep(0.001)


def open_channel(spec: dict[str, Any], base: int) -> Channel:
    return (ScatterGatherChannel if spec["scatter_gather"] else SimpleChannel)(spec, base)
