"""Whether the .hwh shows that a design's speed follows one of the processor's clocks."""

from typing import NamedTuple
from xml.etree import ElementTree

from harness.designs.handoff import PROCESSORS, Handoff

_CLOCK_GENERATORS = ("clk_wiz", "clk_wizard", "axi_dynclk")


class _Block(NamedTuple):
    name: str
    type: str
    nets: frozenset[str]
    """Those of its clock inputs, without one that only serves its registers."""
    has_streams: bool


def why_not_following(handoff: Handoff, clock: str, *, has_dma: bool) -> str | None:
    """Returns None if setting `clock`, such as "fclk0", changes the whole data path and no more.

    An accelerator that has only streams has no address, so every block of the .hwh is looked at.
    Without a DMA nothing tells which blocks carry the data, and all that have an address count.
    """
    own_nets = {net for net, name in handoff.clock_nets.items() if name == clock}
    blocks = _blocks(handoff)
    for block in blocks:
        if block.type in _CLOCK_GENERATORS and block.nets & own_nets:
            return f"the clocking wizard {block.name} is built for one frequency of that clock"
    for block in blocks:
        has_address = block.name in handoff.ips
        for net in sorted(block.nets - own_nets):
            other = handoff.clock_nets.get(net)
            if other is None and (block.has_streams or has_address):
                return f"{block.name} runs on another, such as a clocking wizard's"
            if block.has_streams or (has_address and not has_dma):
                return f"the design has several: {block.name} runs on {other}, and not on {clock}"
    return None


def _blocks(handoff: Handoff) -> list[_Block]:
    modules = ElementTree.fromstring(handoff.content).findall("MODULES/MODULE")
    return [_block(module) for module in modules if module.get("MODTYPE") not in PROCESSORS]


def _block(module: ElementTree.Element) -> _Block:
    ports = {port.get("NAME", "").lower(): port for port in module.findall("PORTS/PORT")}
    clocks = {
        name: net
        for name, port in ports.items()
        if port.get("SIGIS") == "clk" and port.get("DIR") == "I" and (net := port.get("SIGNAME"))
    }
    for_data = [net for name, net in clocks.items() if "lite" not in name]
    return _Block(
        name=module.get("FULLNAME", module.get("INSTANCE", "")).lstrip("/"),
        type=module.get("MODTYPE", ""),
        nets=frozenset(for_data or clocks.values()),
        has_streams=any(name.endswith("_tdata") for name in ports),
    )
