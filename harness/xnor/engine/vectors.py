"""The engine's innermost loops, written on LLVM's vector types so that sums stay in registers.

They name no instruction. LLVM cuts the vectors to the registers of whichever processor it is on.
numba keys its cache on kernels.py alone: after a change here, touch that file.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

IMAGES = 32
"""In a vector of the first layer."""
FILTERS = 32
"""In a vector of a binary layer."""
FILTERS_AT_ONCE = 16
"""Of the first layer."""
GROUP = 5
"""The first layer's inputs that share a table."""

_INDEX = ir.IntType(64)


class _Emitter:
    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def size(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array.shape, axis)

    def place(self, row: Any, length: Any, column: Any) -> Any:
        return self.builder.add(self.builder.mul(row, length), column)

    def scalar(self, array: Any, index: Any) -> Any:
        return self.builder.load(self.builder.gep(array.data, [index]))

    def pointer(self, array: Any, row: Any, lanes: int) -> Any:
        first = self.builder.gep(array.data, [self.builder.mul(row, _INDEX(lanes))])
        return self.builder.bitcast(
            first, ir.VectorType(array.data.type.pointee, lanes).as_pointer()
        )

    def vector(self, array: Any, row: Any, lanes: int) -> Any:
        return self.builder.load(self.pointer(array, row, lanes), align=1)

    def repeated(self, value: Any, lanes: int) -> Any:
        empty = ir.VectorType(value.type, lanes)(ir.Undefined)
        first = self.builder.insert_element(empty, value, _INDEX(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)(None))

    def total(self, count: Any, kind: Any, term: Callable[[Any], Any]) -> Any:
        total = cgutils.alloca_once_value(self.builder, kind(None))
        with cgutils.for_range(self.builder, count) as loop:
            addend = term(loop.index)
            self.builder.store(self.builder.add(self.builder.load(total), addend), total)
        return self.builder.load(total)

    def differing_bits(self) -> Any:
        """For each filter, the popcount of its weights XOR the window's words."""
        builder, (words, window, weights) = self.builder, self.arguments[:3]

        def popcounts(at: Any) -> Any:
            word = self.repeated(self.scalar(words, self.scalar(window, at)), FILTERS)
            differing = builder.xor(word, self.vector(weights, at, FILTERS))
            kind = ir.FunctionType(differing.type, [differing.type])
            count = cgutils.get_or_insert_function(
                builder.module, kind, f"llvm.ctpop.v{FILTERS}i64"
            )
            return builder.call(count, [differing])

        return self.total(self.size(window, 0), ir.VectorType(_INDEX, FILTERS), popcounts)


@intrinsic
def count_differences(_typing: Any, words: Any, window: Any, weights: Any, out: Any) -> Any:
    """out[f] = the number of bits in which words[window] and weights[:, f] differ."""

    def generate(*given: Any) -> None:
        emit = _Emitter(*given)
        emit.builder.store(
            emit.differing_bits(), emit.pointer(emit.arguments[3], _INDEX(0), FILTERS), align=1
        )

    return types.void(words, window, weights, out), generate


@intrinsic
def few_differences(_typing: Any, words: Any, window: Any, weights: Any, most: Any) -> Any:
    """Bit f is set where that number is at most most[f]."""

    def generate(*given: Any) -> Any:
        emit = _Emitter(*given)
        counts, limits = emit.differing_bits(), emit.vector(emit.arguments[3], _INDEX(0), FILTERS)
        return emit.builder.bitcast(
            emit.builder.icmp_signed("<=", counts, limits), ir.IntType(FILTERS)
        )

    return types.uint32(words, window, weights, most), generate


@intrinsic
def sums_reach(_typing: Any, tables: Any, picks: Any, thresholds: Any, out: Any) -> Any:
    """Bit f of out[i] is set where the vectors at picks[:, f] add up to thresholds[f] or more."""

    def generate(*given: Any) -> None:
        emit = _Emitter(*given)
        builder, (tables, picks, thresholds, out) = emit.builder, emit.arguments
        sums_type = ir.VectorType(tables.data.type.pointee, IMAGES)
        bits_type = ir.VectorType(ir.IntType(FILTERS_AT_ONCE), IMAGES)
        count = emit.size(picks, 0)
        totals = [
            cgutils.alloca_once_value(builder, sums_type(None)) for _ in range(FILTERS_AT_ONCE)
        ]
        with cgutils.for_range(builder, count) as loop:
            for number, total in enumerate(totals):
                pick = emit.scalar(
                    picks, emit.place(loop.index, _INDEX(FILTERS_AT_ONCE), _INDEX(number))
                )
                entry = builder.gep(tables.data, [builder.zext(pick, _INDEX)])
                addend = builder.load(builder.bitcast(entry, sums_type.as_pointer()), align=1)
                builder.store(builder.add(builder.load(total), addend), total)
        bits = bits_type(None)
        for number, total in enumerate(totals):
            threshold = emit.repeated(emit.scalar(thresholds, _INDEX(number)), IMAGES)
            reached = builder.icmp_signed(">=", builder.load(total), threshold)
            bits = builder.select(
                reached, builder.or_(bits, bits_type([1 << number] * IMAGES)), bits
            )
        builder.store(bits, emit.pointer(out, _INDEX(0), IMAGES), align=1)

    return types.void(tables, picks, thresholds, out), generate


@intrinsic
def fill_table(_typing: Any, values: Any, table: Any) -> Any:
    """table[code] = the sum of the first GROUP rows: + where `code` has their bit, else -."""

    def generate(*given: Any) -> None:
        emit = _Emitter(*given)
        builder, (values, table) = emit.builder, emit.arguments
        rows = []
        for row in map(_INDEX, range(GROUP)):  # a row past the end is read, and counts as zeros
            exists, loaded = (
                builder.icmp_signed("<", row, emit.size(values, 0)),
                emit.vector(values, row, IMAGES),
            )
            rows.append(builder.select(exists, loaded, loaded.type(None)))
        entries = [functools.reduce(builder.sub, rows, rows[0].type(None))]
        for row in rows:
            twice = builder.add(row, row)
            entries += [builder.add(entry, twice) for entry in entries]
        for code, entry in enumerate(entries):
            builder.store(entry, emit.pointer(table, _INDEX(code), IMAGES), align=1)

    return types.void(values, table), generate


@intrinsic
def transpose_tile(_typing: Any, source: Any, target: Any) -> Any:
    """The first IMAGES x IMAGES values. Interleaving the halves five times does that."""

    def generate(*given: Any) -> None:
        emit = _Emitter(*given)
        builder, (source, target), half = emit.builder, emit.arguments, IMAGES // 2

        def row(array: Any, number: int) -> Any:
            offset = builder.mul(builder.extract_value(array.strides, 0), _INDEX(number))
            kind = ir.VectorType(array.data.type.pointee, IMAGES).as_pointer()
            return cgutils.pointer_add(builder, array.data, offset, kind)

        lanes = [lane // 2 + lane % 2 * IMAGES for lane in range(2 * IMAGES)]
        masks = [
            ir.VectorType(ir.IntType(32), IMAGES)(part) for part in (lanes[:IMAGES], lanes[IMAGES:])
        ]
        rows = [builder.load(row(source, number), align=1) for number in range(IMAGES)]
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, mask) for pair in pairs for mask in masks]
        for number, values in enumerate(rows):
            builder.store(values, row(target, number), align=1)

    return types.void(source, target), generate
