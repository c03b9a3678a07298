"""The send and the receive channel that a design's streams pass, in one AXI DMA or in two."""

from dataclasses import dataclass
from typing import Any, Literal

from harness.designs.handoff import Handoff, Ip, Reach
from harness.errors import UsageError

Direction = Literal["mm2s", "s2mm"]
"""Xilinx's names for sending, from the memory to a stream, and for receiving."""

_OWN_DRIVER = 'drive the design with a class of your own: kind = "python"'


@dataclass(frozen=True)
class DmaChannel:
    dma: Ip
    direction: Direction

    @property
    def stream_bits(self) -> int:
        return self.dma.stream_bits[_stream_port(self.direction)]

    @property
    def has_scatter_gather(self) -> bool:
        return self._setting("c_include_sg", 0) == 1

    @property
    def address_bits(self) -> int:
        """Where the .hwh does not say, the address map shows how many are needed."""
        highest = max((last for _, last in self.dma.reach), default=0)
        return self._setting("c_addr_width", max(32, highest.bit_length()))

    @property
    def alignment(self) -> int:
        """A transfer has to start on a multiple of so many bytes."""
        return 1 if self._setting(f"c_include_{self.direction}_dre", 0) else self._word_bytes

    @property
    def length_mask(self) -> int:
        """The bits that the length register has, or a descriptor's length field."""
        return (1 << self._setting("c_sg_length_width", 14)) - 1

    @property
    def largest_transfer(self) -> int:
        if self._setting("c_micro_dma", 0):  # one burst is all that it can do
            return self._word_bytes * self._setting(f"c_{self.direction}_burst_size", 16)
        return self.length_mask

    @property
    def reach(self) -> Reach:
        return self._addressable(self.direction)

    def driver_plan(self) -> dict[str, Any]:
        return {
            "name": self.dma.name,
            "window": self.dma.window,
            "scatter_gather": self.has_scatter_gather,
            "largest_transfer": self.largest_transfer,
            "descriptor_reach": self._addressable("sg"),
        }

    def require_drivable(self) -> None:
        if self._setting("c_enable_multi_channel", 0):
            raise UsageError(
                f"{self.dma.name} is built with multichannel support, which has other descriptors.",
                f"Build it without that, or {_OWN_DRIVER}.",
            )
        if self.has_scatter_gather and self._setting("c_micro_dma", 0):
            raise UsageError(
                f"{self.dma.name} is a micro DMA with scatter-gather, which pynq refuses too.",
                "Build it without one of the two.",
            )
        for port in (self.direction, "sg") if self.has_scatter_gather else (self.direction,):
            if self.dma.reach and not self._mapped(port):
                raise UsageError(
                    f"The port M_AXI_{port.upper()} of {self.dma.name} reaches no memory.",
                    "Connect it to an HP port, and map the DDR for it in Vivado's address editor.",
                )

    @property
    def _word_bytes(self) -> int:
        return self._setting(f"c_m_axi_{self.direction}_data_width", 32) // 8

    def _addressable(self, port: str) -> Reach:
        """What is mapped for the port, as far as the DMA's address bits go."""
        highest = (1 << self.address_bits) - 1
        spans = self._mapped(port) or ((0, highest),)
        return tuple((first, min(last, highest)) for first, last in spans)

    def _mapped(self, port: str) -> Reach:
        """A DMA that was built with a single memory interface has one map for its data."""
        ports = self.dma.master_ports
        shared = () if port == "sg" else ports.get("M_AXI")
        return ports.get(f"M_AXI_{port.upper()}") or shared or ports.get("", ())

    def _setting(self, name: str, default: int) -> int:
        text = self.dma.parameters.get(name, str(default))
        if not (text.isascii() and text.isdigit() and int(text) <= 1024):
            raise UsageError(
                f"In the .hwh, the parameter {name} of {self.dma.name} is {text!r}.",
                "Copy the .hwh again from the build's hw_handoff folder.",
            )
        return int(text)


def find_channels(handoff: Handoff, named: tuple[str, ...]) -> tuple[DmaChannel, DmaChannel]:
    """`named` is `stream.dma`: no DMA, one, or the sending and then the receiving one."""
    every = axi_dmas_of(handoff)
    chosen = [handoff.ip(name, "`stream.dma`") for name in named]
    if stranger := next((ip for ip in chosen if ip not in every), None):
        raise UsageError(
            f"`stream.dma` names {stranger.name}, which is no AXI DMA.",
            f"The AXI DMAs are: {_names(every)}.",
        )
    senders = _having("mm2s", chosen[:1] or every)
    receivers = _having("s2mm", chosen[-1:] or every)
    if len(senders) == len(receivers) == 1:
        return DmaChannel(senders[0], "mm2s"), DmaChannel(receivers[0], "s2mm")
    senders, receivers = _having("mm2s", every), _having("s2mm", every)
    cause = (
        "The `axi-dma` kind needs one input and one output stream, and `stream.dma` is "
        f"{' and '.join(named) or 'not set'}. In {handoff.label}, the AXI DMAs that send are: "
        f"{_names(senders)}. Those that receive are: {_names(receivers)}."
    )
    if not (senders and receivers):
        raise UsageError(cause, f"Add the missing channel, or {_OWN_DRIVER}.")
    raise UsageError(
        cause,
        "If only two of these channels carry the images and the answers, name their DMA with "
        '`stream.dma`, or both with `stream.dma = ["sender", "receiver"]`. For several inputs '
        f"or outputs, {_OWN_DRIVER}.",
    )


def default_dma(handoff: Handoff, *, has_setup: bool) -> tuple[str, ...]:
    """The only two-way DMA, unless a one-way DMA may be a further input or output.

    One in another hierarchy is taken to have another job, and a `setup` function may drive any.
    """
    every = axi_dmas_of(handoff)
    two_way = _having("mm2s", _having("s2mm", every))
    if len(two_way) != 1:
        return ()
    hierarchy = two_way[0].name.rpartition("/")[0]
    beside = [dma for dma in every if dma.name.rpartition("/")[0] == hierarchy]
    return (two_way[0].name,) if has_setup or beside == two_way else ()


def axi_dmas_of(handoff: Handoff) -> list[Ip]:
    return [ip for ip in handoff.ips.values() if ip.type == "axi_dma"]


def _having(direction: Direction, dmas: list[Ip]) -> list[Ip]:
    return [dma for dma in dmas if _stream_port(direction) in dma.stream_bits]


def _stream_port(direction: Direction) -> str:
    return "out" if direction == "mm2s" else "in"


def _names(ips: list[Ip]) -> str:
    return ", ".join(ip.name for ip in ips) or "none"
