"""The hardware hand-off file (.hwh): a block design's part, clocks, IP and address map."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree import ElementTree

from harness.errors import UsageError
from harness.userfiles import refuse_lfs_pointer

PROCESSORS = ("zynq_ultra_ps_e", "processing_system7")
_FABRIC_CLOCK = re.compile(r"(?:pl_clk|FCLK_CLK)([0-3])")
# For each HP port: the parameter that says whether it is used, and the one with its width.
_HP_PORTS = {
    **{f"S_AXI_HP{n}": (f"pcw_use_s_axi_hp{n}", f"pcw_s_axi_hp{n}_data_width") for n in range(4)},
    **{
        f"S_AXI_{name}_FPD": (f"psu__use__s_axi_gp{n}", f"c_saxigp{n}_data_width")
        for n, name in enumerate(("HPC0", "HPC1", "HP0", "HP1", "HP2", "HP3"))
    },
}

Reach = tuple[tuple[int, int], ...]
"""The first and last address of each memory range that a master can address."""


class AddressRange(NamedTuple):
    base: int
    size: int


@dataclass(frozen=True)
class Ip:
    name: str
    """Its path in the block design, as pynq's `ip_dict` has it."""
    type: str
    parameters: dict[str, str]
    """With names in lower case."""
    windows: dict[str, AddressRange]
    """Where the processor finds each of its slave interfaces."""
    stream_bits: dict[str, int]
    """The width of each tdata port: "in" and "out", as the IP sees them."""
    master_ports: dict[str, Reach]
    """By the name of each of its master interfaces."""
    register_fields: frozenset[str]
    """With names in lower case. It is empty where the .hwh does not describe the registers."""
    is_from_the_catalogue: bool
    """It ships with Vivado, and so is neither the user's HLS nor their RTL."""
    clock: str | None
    """The net of its clock."""
    clock_mhz: float | None

    @property
    def window(self) -> AddressRange:
        return next(iter(self.windows.values()))

    @property
    def accessors(self) -> list[str]:
        """The Python that reaches its registers. pynq 3 names only one of several interfaces."""
        if len(self.windows) == 1:
            return [f"overlay.{self.name.replace('/', '.')}"]
        return [f"pynq.MMIO({base:#x}, {size:#x})" for base, size in self.windows.values()]

    @property
    def reach(self) -> Reach:
        """What any of its master interfaces can address."""
        return tuple(sorted({span for reach in self.master_ports.values() for span in reach}))


@dataclass(frozen=True)
class Handoff:
    label: str
    content: bytes = field(repr=False)
    part: str
    clocks_mhz: dict[str, float]
    """The processor's clocks that the design uses, under pynq's names, such as fclk0."""
    clock_nets: dict[str, str]
    ips: dict[str, Ip]
    """Those that the processor can address."""
    hp_port_bits: dict[str, int]
    """The width of each of the processor's HP ports that the design uses."""

    def ip(self, name: str, wanted_by: str = "The design") -> Ip:
        """Finds an IP by its path, or by its own name where no other IP has that."""
        namesakes = [ip for ip in self.ips.values() if ip.name.rpartition("/")[2] == name]
        if name not in self.ips and len(namesakes) != 1:
            raise UsageError(
                f"{wanted_by} names the IP {name}, which {self.label} does not map.",
                f"It maps {', '.join(self.ips) or 'none'}.",
            )
        return self.ips.get(name) or namesakes[0]


NO_HARDWARE = Handoff("a design with no FPGA", b"", "", {}, {}, {}, {})
"""It has no clock and no IP."""


def parse_handoff(label: str, content: bytes) -> Handoff:
    refuse_lfs_pointer(content, label)
    fix = "Copy the .hwh again from the build's hw_handoff folder."
    try:
        root = ElementTree.fromstring(content)
        system = root.find("SYSTEMINFO")
        modules = root.findall("MODULES/MODULE")
        processor = next((m for m in modules if m.get("MODTYPE") in PROCESSORS), None)
        if system is None or processor is None:
            raise UsageError(f"{label} describes no block design with a Zynq processor.", fix)
        clocks = {
            f"fclk{match[1]}": port
            for port in processor.iter("PORT")
            if (match := _FABRIC_CLOCK.fullmatch(port.get("NAME", ""))) and port.get("CLKFREQUENCY")
        }
        ips = (_ip(module, processor) for module in modules if module is not processor)
        return Handoff(
            label,
            content,
            part=f"{system.attrib['DEVICE']}-{system.get('PACKAGE', '')}",
            clocks_mhz={name: _megahertz(port) for name, port in clocks.items()},
            clock_nets={port.get("SIGNAME", name): name for name, port in clocks.items()},
            ips={ip.name: ip for ip in ips if ip.windows},
            hp_port_bits=_hp_port_bits(_parameters(processor)),
        )
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UsageError(f"{label} is cut short or damaged: {error}.", fix) from error


def _ip(module: ElementTree.Element, processor: ElementTree.Element) -> Ip:
    instance = module.attrib["INSTANCE"]
    ports = module.findall("PORTS/PORT")
    clocks = [port for port in ports if port.get("SIGIS") == "clk" and port.get("CLKFREQUENCY")]
    # An AXI DMA's registers may run on a slower clock than its streams.
    clock = min(clocks, key=lambda port: "lite" in port.attrib["NAME"], default=None)
    streams = [
        p for p in ports if re.fullmatch(r"[ms]_axis_(\d+|mm2s|s2mm)_tdata", p.attrib["NAME"])
    ]
    return Ip(
        name=module.get("FULLNAME", instance).lstrip("/"),
        type=module.get("MODTYPE", ""),
        parameters=_parameters(module),
        windows={
            span.get("SLAVEBUSINTERFACE", ""): AddressRange(low, high - low + 1)
            for span in processor.iter("MEMRANGE")
            if span.get("INSTANCE") == instance
            for low, high in [_bounds(span)]
        },
        stream_bits={
            "in" if port.get("DIR") == "I" else "out": int(port.get("LEFT", 0)) + 1
            for port in streams
        },
        master_ports=_master_ports(module),
        register_fields=frozenset(
            element.get("NAME", "").lower()
            for element in (*module.iter("REGISTER"), *module.iter("FIELD"))
        ),
        is_from_the_catalogue=module.get("VLNV", "").startswith("xilinx.com:ip:"),
        clock=None if clock is None else clock.get("SIGNAME"),
        clock_mhz=None if clock is None else _megahertz(clock),
    )


def _parameters(module: ElementTree.Element) -> dict[str, str]:
    return {
        parameter.attrib["NAME"].lower(): parameter.get("VALUE", "")
        for parameter in module.findall("PARAMETERS/PARAMETER")
    }


def _hp_port_bits(parameters: dict[str, str]) -> dict[str, int]:
    return {
        port: int(parameters[width])
        for port, (is_used, width) in _HP_PORTS.items()
        if width in parameters and parameters.get(is_used) != "0"
    }


def _master_ports(module: ElementTree.Element) -> dict[str, Reach]:
    ports: dict[str, Reach] = {}
    for span in module.iter("MEMRANGE"):
        name = span.get("MASTERBUSINTERFACE", "")
        ports[name] = (*ports.get(name, ()), _bounds(span))
    return ports


def _bounds(span: ElementTree.Element) -> tuple[int, int]:
    return int(span.attrib["BASEVALUE"], 16), int(span.attrib["HIGHVALUE"], 16)


def _megahertz(port: ElementTree.Element) -> float:
    megahertz = float(port.attrib["CLKFREQUENCY"]) / 1e6
    if not 0 < megahertz < 1e4:
        raise ValueError(f"{port.get('NAME')} has a frequency of {megahertz} MHz")
    return megahertz
