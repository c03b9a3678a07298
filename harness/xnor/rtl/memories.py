"""How memories are cut, because Vivado refuses a large variable (its error Synth 8-4556)."""

import numpy as np
from numpy.typing import NDArray

from harness.errors import UsageError
from harness.record.result import MemoryPlace
from harness.xnor.network.cycles import divisors

LARGEST_VARIABLE_BITS = 1_000_000
"""xnor_rom.v has the same number."""

_MOST_ROM_PARTS = 100  # xnor_rom.v numbers their files with two digits.

Table = NDArray[np.uint8]
"""A ROM's bits: a row for each word, which starts with the word's lowest bit."""


def rom_files(name: str, table: Table) -> dict[str, str]:
    """What xnor_rom.v reads with $readmemh when its FILE is `name`."""
    depth, width = table.shape
    widest = _widest_word(name, depth)
    if width <= widest:
        return {name: _hexadecimal(table)}
    parts = np.hsplit(table, range(widest, width, widest))
    if len(parts) > _MOST_ROM_PARTS:
        raise UsageError(
            f"The table {name} has {table.size:,} bits, which is more than the chip's memory.",
            "Name a `model` with smaller layers.",
        )
    return {_part_name(name, number): _hexadecimal(part) for number, part in enumerate(parts)}


def rom_place(name: str, depth: int, width: int, word: int, bit: int) -> MemoryPlace:
    """Where `rom_files` puts that bit of a table."""
    widest = _widest_word(name, depth)
    file = name if width <= widest else _part_name(name, bit // widest)
    return MemoryPlace(file=file, line=word + 1, bit=bit % widest)


def _part_name(name: str, number: int) -> str:
    return f"part{number:02}_{name}"


def store_memories(name: str, word_bits: int, depth: int, at_least: int) -> int:
    """Into how many equal memories xnor_store.v has to cut its words."""
    widest = _widest_word(name, depth)
    return min(n for n in divisors(word_bits) if n >= at_least and word_bits // n <= widest)


def _widest_word(name: str, depth: int) -> int:
    if depth > LARGEST_VARIABLE_BITS:
        raise UsageError(
            f"The memory {name} has {depth:,} words, and Vivado takes at most "
            f"{LARGEST_VARIABLE_BITS:,} bits in one variable.",
            "Name a `model` with a smaller input.",
        )
    return LARGEST_VARIABLE_BITS // depth


def _hexadecimal(table: Table) -> str:
    digits = -(-table.shape[1] // 4)
    words = np.packbits(table, axis=1, bitorder="little")[:, ::-1]
    return "".join(f"{word.tobytes().hex()[-digits:]}\n" for word in words)
