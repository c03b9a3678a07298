"""QONNX's quantisers.

Each keeps the order and the types of qonnx's arithmetic, so that the two round alike. That matters
for QKeras's exports, whose float64 scales and int64 zero points make numpy compute in float64.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.golden.graph import Node, integer_range
from harness.golden.lowering.emitter import CannotLowerError, Emitter

_FIRST_OPSET_WITH_ROUND = 11


def _bipolar(emit: Emitter, values: str) -> str:
    """Zero is positive here, unlike in ONNX's Sign."""
    return emit("Add", emit("Mul", emit.is_below(values, 0.0), -2.0), 1.0)


def round_half_even(emit: Emitter, values: str) -> str:
    if emit.opset >= _FIRST_OPSET_WITH_ROUND:
        return emit("Round", values)
    floor = emit("Floor", values)
    fraction = emit("Sub", values, floor)
    odd = emit("Sub", floor, emit("Mul", emit("Floor", emit("Mul", floor, 0.5)), 2.0))
    up_to_half = emit("Where", emit("Less", fraction, 0.5), 0.0, odd)
    return emit("Add", floor, emit("Where", emit("Less", 0.5, fraction), 1.0, up_to_half))


def _round(emit: Emitter, values: str, mode: str) -> str:
    mode = mode.upper()
    if mode in ("ROUND", "HALF_EVEN"):
        return round_half_even(emit, values)
    if mode in ("CEIL", "FLOOR"):
        return emit(mode.title(), values)
    on_magnitude = {
        "UP": ("Ceil", 0.0),
        "DOWN": ("Floor", 0.0),
        "HALF_UP": ("Floor", 0.5),
        "HALF_DOWN": ("Ceil", -0.5),
    }
    if mode not in on_magnitude:
        raise CannotLowerError(f"the rounding mode {mode} is unknown")
    op, offset = on_magnitude[mode]
    return emit("Mul", emit("Sign", values), emit(op, emit("Add", emit("Abs", values), offset)))


def _bit_width(emit: Emitter, name: str) -> float:
    widths = np.unique(emit.constant(name))
    if len(widths) != 1:
        raise CannotLowerError("its bit width differs from channel to channel")
    return float(widths[0])


def _clamp(emit: Emitter, values: str, bits: float, node: Node, *, narrow: int) -> str:
    signed, is_narrow = node.attributes.get("signed", 1), node.attributes.get("narrow", narrow)
    lowest, highest = integer_range(bits, signed=bool(signed), narrow=bool(is_narrow))
    return emit("Max", emit("Min", values, highest), lowest)


def _unrounded_codes(emit: Emitter, node: Node) -> tuple[Emitter, str]:
    """values / scale + zero point, and an emitter that goes on in the type of that sum."""
    values, scale, zero_point = node.inputs[:3]
    emit = emit.in_type_of(values, scale)
    quotient = emit("Div", emit.cast(values), emit.cast(scale))
    emit = emit.in_type(np.result_type(emit.dtype, emit.tensors.dtype(zero_point)))
    return emit, emit("Add", emit.cast(quotient), emit.cast(zero_point))


def _values_of(emit: Emitter, codes: str, node: Node) -> str:
    scale, zero_point = map(emit.cast, node.inputs[1:3])
    return emit("Mul", emit("Sub", codes, zero_point), scale)


def bipolar_quant(emit: Emitter, node: Node) -> str:
    values, scale = node.inputs
    emit = emit.carrying(values)
    return emit("Mul", _bipolar(emit, emit.cast(values)), emit.cast(scale))


def quant(emit: Emitter, node: Node) -> str:
    bits = _bit_width(emit, node.inputs[3])
    emit, codes = _unrounded_codes(emit, node)
    if bits == 1 and node.attributes.get("signed", 1):
        codes = _bipolar(emit, codes)
    else:
        clamped = _clamp(emit, codes, bits, node, narrow=1)
        codes = _round(emit, clamped, node.attributes.get("rounding_mode", "ROUND"))
    return emit.in_type(np.float32).cast(_values_of(emit, codes, node))


def trunc(emit: Emitter, node: Node) -> str:
    values, scale, zero_point, input_bits, *output = node.inputs
    mode = node.attributes.get("rounding_mode", "FLOOR")
    emit, codes = _unrounded_codes(emit, node)
    codes = round_half_even(emit, codes)
    if len(output) == 1:  # version 1 takes the shift from the two bit widths
        divisor = 2 ** (_bit_width(emit, input_bits) - _bit_width(emit, output[0]))
        result = _values_of(emit, _round(emit, emit("Div", codes, divisor), mode), node)
        return emit.carrying(values).cast(result)
    output_scale, output_bits = output
    shifts = np.log2(emit.constant(output_scale) / emit.constant(scale)).round()
    divisors = np.asarray(2**shifts, emit.dtype)
    codes = _clamp(
        emit, emit("Div", codes, divisors), _bit_width(emit, output_bits), node, narrow=0
    )
    codes = emit("Sub", _round(emit, codes, mode), emit("Div", emit.cast(zero_point), divisors))
    return emit.carrying(values).cast(emit("Mul", codes, emit.cast(output_scale)))


def float_quant(emit: Emitter, node: Node) -> str:
    """qonnx keeps subnormal numbers whatever `has_subnormal` says, and so does this."""
    values, scale, exponent_width, mantissa_width, bias, limit = node.inputs
    emit = emit.in_type_of(values, scale)
    mantissa, biases = _bit_width(emit, mantissa_width), emit.constant(bias).astype(np.float64)
    scaled = emit("Div", emit.cast(values), emit.cast(scale))
    step = _float_step(emit, scaled, mantissa, 1 - biases)
    mode = node.attributes.get("rounding_mode", "ROUND")
    rounded = emit("Mul", step, _round(emit, emit("Div", scaled, step), mode))

    highest_exponent = 2.0 ** emit.constant(exponent_width).astype(np.float64) - 1 - biases
    format_limit = (2 - 2**-mantissa) * 2**highest_exponent
    largest = np.asarray(np.minimum(format_limit, emit.constant(limit)), emit.dtype)
    if node.attributes.get("saturation", 1):
        result = emit("Max", emit("Min", rounded, largest), np.asarray(-largest))
    elif node.attributes.get("has_inf") or node.attributes.get("has_nan"):
        beyond = emit("Mul", rounded, math.inf if node.attributes.get("has_inf") else math.nan)
        result = emit("Where", emit("Greater", emit("Abs", rounded), largest), beyond, rounded)
    else:
        raise CannotLowerError("it does not saturate, and has neither infinity nor NaN")
    return emit.in_type(np.float32).cast(emit("Mul", result, emit.cast(scale)))


def _float_step(emit: Emitter, values: str, mantissa: float, lowest_exponent: NDArray[Any]) -> str:
    """The distance between a small float format's numbers around each value."""
    wide = emit.in_type(np.float64)
    magnitude = emit("Add", emit("Abs", values), float(np.finfo(emit.dtype).tiny))
    # ONNX has no log2. Rounding this quotient to float32 makes it whole at each power of two.
    logarithm = wide("Div", wide("Log", wide.cast(magnitude)), math.log(2))
    exponent = wide.cast(emit("Floor", emit.in_type(np.float32).cast(logarithm)))
    exponent = wide("Max", exponent, np.asarray(lowest_exponent))
    return emit.cast(wide("Pow", 2.0, wide("Sub", exponent, mantissa)))
