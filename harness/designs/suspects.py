"""What a .hwh shows that often makes a design hang. None of it proves a fault."""

from typing import NamedTuple

from harness.designs.design import Design
from harness.designs.dma_channels import axi_dmas_of
from harness.designs.handoff import Ip

_USUAL_HP_BITS = 64
_MOST_NAMED = 8


class Suspect(NamedTuple):
    subject: str
    cause: str
    fix: str


def suspects_of(design: Design) -> list[Suspect]:
    suspects = [*_status_streams(design), *_narrow_ports(design)]
    if design.hooks.setup or design.hooks.driver:  # the user's code may start anything
        return suspects
    return [*_unstarted_cores(design), *_undriven_dmas(design), *suspects]


def _unstarted_cores(design: Design) -> list[Suspect]:
    """The harness itself only starts DMAs, fills weights and reads the ID register."""
    register = design.config.id_register
    known = [*design.dmas, *([design.handoff.ip(register.ip)] if register else [])]
    filled = {each.window for each in design.interface.runtime_weights} if design.interface else ()
    cores = [
        ip
        for ip in design.handoff.ips.values()
        if _may_need_a_start(ip) and ip not in known and ip.window not in filled
    ]
    if not cores:
        return []
    named = ", ".join(ip.name for ip in cores[:_MOST_NAMED])
    more = f" and {len(cores) - _MOST_NAMED} more" if len(cores) > _MOST_NAMED else ""
    return [
        Suspect(
            "cores",
            f"{named}{more} may never have been started, since the design has no `setup` function.",
            f"If it is an HLS core, let `setup` call {cores[0].accessors[0]}"
            ".write(0, 0x81), which sets ap_start and auto_restart.",
        )
    ]


def _may_need_a_start(ip: Ip) -> bool:
    """Older tools list no registers. Then any core may, unless it is from Vivado's catalogue."""
    if ip.register_fields:
        return not ip.register_fields.isdisjoint({"ap_start", "ap_ctrl"})
    return not ip.is_from_the_catalogue and ip.type != "axi_dma"


def _undriven_dmas(design: Design) -> list[Suspect]:
    return [
        Suspect(
            "other DMA",
            f"Nothing drives the DMA {dma.name}.",
            'If the design needs that stream too, drive it in `setup`, or use kind = "python".',
        )
        for dma in axi_dmas_of(design.handoff)
        if dma not in design.dmas
    ]


def _status_streams(design: Design) -> list[Suspect]:
    """Vivado includes these streams by default, together with scatter-gather."""
    return [
        Suspect(
            "DMA streams",
            f"{dma.name} is built with control and status streams, so it waits for the design "
            "to take a control packet, and to send a status packet, with each packet of data.",
            "Unless the design does so, clear Enable Control / Status Stream for the DMA.",
        )
        for dma in design.dmas
        if dma.parameters.get("c_include_sg") == "1"
        and dma.parameters.get("c_sg_include_stscntrl_strm") == "1"
    ]


def _narrow_ports(design: Design) -> list[Suspect]:
    return [
        Suspect(
            "HP port",
            f"The processor's port {port} is only {bits} bits wide. If the board's boot files "
            "have set it up for more, a DMA loses words or hangs.",
            f"If that happens, make the port {_USUAL_HP_BITS} bits wide or more in Vivado.",
        )
        for port, bits in design.handoff.hp_port_bits.items()
        if bits < _USUAL_HP_BITS
    ]
