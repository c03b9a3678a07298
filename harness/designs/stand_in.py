"""Stand-ins for a .bit and its .hwh. Their header says so, and only simulated boards get them."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.designs.bitstream import DATE_FORMAT, PREAMBLE, STAND_IN_DESIGN, SYNC_WORD

ZCU104_PART = "xczu7ev-ffvc1156-2-e"

_FIRST_ADDRESS = 0xA000_0000
_WINDOW_BYTES = 0x10_0000
_LOW_DDR = (0, 0x7FFF_FFFF)


@dataclass(frozen=True)
class Block:
    """An IP with registers. With nothing but a name it is plain memory."""

    name: str
    type: str = "registers"
    stream_bits: dict[str, int] = field(default_factory=dict)
    parameters: dict[str, int] = field(default_factory=dict)
    reach: tuple[tuple[int, int], ...] = ()


def axi_dma(
    input_bits: int | None,
    output_bits: int | None,
    *,
    name: str | None = None,
    length_bits: int = 26,
    **parameters: int,
) -> Block:
    """A width of None leaves that channel out. The `parameters` replace those of simple mode."""
    usual = {
        "c_include_sg": 0,
        "c_include_mm2s": int(input_bits is not None),
        "c_include_s2mm": int(output_bits is not None),
        "c_sg_length_width": length_bits,
        "c_m_axi_mm2s_data_width": 64,
        "c_m_axi_s2mm_data_width": 64,
    }
    ports = {"m_axis_mm2s_tdata": input_bits, "s_axis_s2mm_tdata": output_bits}
    streams = {port: bits for port, bits in ports.items() if bits is not None}
    return Block(name or "axi_dma_0", "axi_dma", streams, usual | parameters, (_LOW_DDR,))


def finn_dmas(input_bits: int, output_bits: int) -> list[Block]:
    sends, receives = {"m_axis_0_tdata": input_bits}, {"s_axis_0_tdata": output_bits}
    return [
        Block("idma0", "StreamingDataflowPartition_0", sends, reach=(_LOW_DDR,)),
        Block("odma0", "StreamingDataflowPartition_2", receives, reach=(_LOW_DDR,)),
    ]


def stand_in_bitstream(
    identity: bytes, *, part: str = ZCU104_PART, built: datetime = datetime(2000, 1, 1)
) -> bytes:
    """A true header over a payload of `identity`, which is what tells two stand-ins apart."""
    texts = (f"{STAND_IN_DESIGN};UserID=0XFFFFFFFF", part, *built.strftime(DATE_FORMAT).split())
    header = b"".join(
        struct.pack(">BH", tag, len(text) + 1) + text.encode() + b"\0"
        for tag, text in zip(b"abcd", texts, strict=True)
    )
    payload = b"\xff" * 32 + SYNC_WORD + identity + bytes(-len(identity) % 4)
    return PREAMBLE + header + struct.pack(">BI", ord("e"), len(payload)) + payload


def stand_in_handoff(blocks: Sequence[Block], *, clock_mhz: float = 100) -> bytes:
    """For a ZCU104: the parts of a .hwh that the harness and its simulated board read."""
    root = Element("EDKSYSTEM")
    device, package, *_ = ZCU104_PART.split("-")
    SubElement(root, "SYSTEMINFO", ARCH="zynquplus", DEVICE=device, PACKAGE=package)
    modules = SubElement(root, "MODULES")
    clock = {"CLKFREQUENCY": f"{clock_mhz * 1e6:.0f}", "SIGIS": "clk", "SIGNAME": "zynq_ps_pl_clk0"}
    processor = SubElement(modules, "MODULE", INSTANCE="zynq_ps", MODTYPE="zynq_ultra_ps_e")
    SubElement(SubElement(processor, "PORTS"), "PORT", clock, NAME="pl_clk0", DIR="O")
    address_map = SubElement(processor, "MEMORYMAP")
    for index, block in enumerate(blocks):
        base = _FIRST_ADDRESS + index * _WINDOW_BYTES
        _add_range(address_map, block.name, (base, base + _WINDOW_BYTES - 1))
        module = SubElement(modules, "MODULE", INSTANCE=block.name, MODTYPE=block.type)
        parameters, ports = SubElement(module, "PARAMETERS"), SubElement(module, "PORTS")
        for name, value in block.parameters.items():
            SubElement(parameters, "PARAMETER", NAME=name, VALUE=str(value))
        SubElement(ports, "PORT", clock, NAME="aclk", DIR="I")
        for name, bits in block.stream_bits.items():
            direction = "O" if name.startswith("m_") else "I"
            SubElement(ports, "PORT", NAME=name, DIR=direction, LEFT=str(bits - 1), RIGHT="0")
        for bounds in block.reach:
            _add_range(module, "zynq_ps", bounds)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _add_range(parent: Element, instance: str, bounds: tuple[int, int]) -> None:
    low, high = (f"0x{address:08X}" for address in bounds)
    SubElement(parent, "MEMRANGE", INSTANCE=instance, BASEVALUE=low, HIGHVALUE=high)
