"""What a flat netlist of UltraScale+ cells takes of the chip, and its deepest logic."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from harness.errors import SetupError

Module = dict[str, Any]
"""As in Yosys's JSON."""

_LUTS_OF_MEMORY = {
    **dict.fromkeys(("RAM32X1S", "RAM64X1S", "SRL16E", "SRLC16E", "SRLC32E"), 1),
    **dict.fromkeys(("RAM32X1D", "RAM64X1D", "RAM128X1S"), 2),
    **dict.fromkeys(("RAM32M", "RAM64M", "RAM128X1D", "RAM256X1S"), 4),
    **dict.fromkeys(("RAM32M16", "RAM64M8", "RAM256X1D", "RAM512X1S"), 8),
    **dict.fromkeys(("RAM32X16DR8", "RAM64X8SW"), 8),
}
_LUT, _FLIP_FLOP = r"LUT[1-6]|INV", r"FD[RSCP]E"
_BESIDE_LUTS = r"CARRY[48]|MUXF[789]"
_CLOCKED = rf"{_FLIP_FLOP}|RAMB(18|36)E2|DSP48E2"
_WRITE_PINS = r"D|DI[A-H]?|WE|CE|W?CLK"


class Usage(NamedTuple):
    lut: int
    """With those that serve as memory."""
    lutram: int
    ff: int
    bram_tiles: float
    dsp: int


class LogicPath(NamedTuple):
    """Between registers, block RAMs and ports."""

    levels: int
    cells: dict[str, int]
    ends_at: str


def usage_of(module: Module) -> Usage:
    counts = Counter(cell["type"] for cell in module["cells"].values())

    def count(pattern: str) -> int:
        return sum(n for kind, n in counts.items() if re.fullmatch(pattern, kind))

    known = "|".join([_LUT, _BESIDE_LUTS, _CLOCKED, *_LUTS_OF_MEMORY, r"\$scopeinfo"])
    if unknown := sorted(kind for kind in counts if not re.fullmatch(known, kind)):
        raise SetupError(
            f"Yosys made cells that the estimate cannot count: {', '.join(unknown)}.",
            "Use another version of Yosys, or take those cells out of an edited design.",
        )
    lutram = sum(counts[kind] * luts for kind, luts in _LUTS_OF_MEMORY.items())
    tiles = count("RAMB36E2") + count("RAMB18E2") / 2
    return Usage(count(_LUT) + lutram, lutram, count(_FLIP_FLOP), tiles, count("DSP48E2"))


def longest_path(module: Module) -> LogicPath:
    """Every LUT, wide multiplexer and carry cell is one level."""
    cells = {n: c for n, c in module["cells"].items() if not re.fullmatch(_CLOCKED, c["type"])}
    driver = {bit: name for name, cell in cells.items() for bit in _bits(cell, "output")}
    feeders = {
        name: sorted({driver[bit] for bit in _bits(cell, "input") if bit in driver})
        for name, cell in cells.items()
    }
    paths: dict[str, tuple[str, ...]] = {}
    for name in TopologicalSorter(feeders).static_order():
        paths[name] = (*max((paths[each] for each in feeders[name]), key=len, default=()), name)
    path = max(paths.values(), key=len)
    kinds = Counter(re.sub(_LUT, "LUT", cells[name]["type"]) for name in path)
    return LogicPath(len(path), dict(kinds), _instance_of(path[-1]))


def _bits(cell: dict[str, Any], direction: str) -> list[int]:
    """A LUT memory is read without a clock, so its addresses lead to its outputs."""
    is_memory = cell["type"] in _LUTS_OF_MEMORY
    return [
        bit
        for pin, bits in cell["connections"].items()
        if cell["port_directions"][pin] == direction
        and not (is_memory and re.fullmatch(_WRITE_PINS, pin))
        for bit in bits
    ]


def _instance_of(cell: str) -> str:
    """From a name such as $flatten\\conv1_neurons.\\neurons[0].neuron.$abc$12."""
    path = cell.removeprefix("$flatten").replace("\\", "").partition("$")[0]
    return path.rstrip(".") or "the top module"
