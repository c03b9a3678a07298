"""FINN's data types, and how values lie in a stream's bytes."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import UsageError
from harness.golden.fixed_point import OVERFLOWS, ROUNDINGS, FixedPoint

_VALUES_AT_ONCE = 1 << 18
_INTEGER = re.compile(r"(U?)INT([1-9]\d?)|(?:AP_)?(U?)INT<([1-9]\d?)>")
# hls4ml's configurations leave out the "ap_" and the "AP_", and FINN writes FIXED<W,I>.
_FIXED_POINT = re.compile(
    r"(?:AP_)?(U?)FIXED<([1-9]\d?),(-?\d\d?)(?:,(?:AP_)?(\w+)(?:,(?:AP_)?(\w+)(?:,\d+)?)?)?>"
)
_WIDEST_FIXED_POINT = 53  # A float64 holds every code of such a type.


@dataclass(frozen=True)
class DataType:
    name: str
    bits: int
    lowest: float
    highest: float
    fixed: FixedPoint | None = None
    """What the integers stand for, where they are the codes of a fixed-point type."""

    @classmethod
    def named(cls, name: str) -> "DataType":
        name = "".join(name.split()).upper()
        special = {
            "BINARY": (1, 0, 1),
            "BIPOLAR": (1, -1, 1),
            "TERNARY": (2, -1, 1),
            "FLOAT32": (32, -math.inf, math.inf),
        }
        if name in special:
            return cls(name, *special[name])
        if (match := _INTEGER.fullmatch(name)) and (bits := int(match[2] or match[4])) <= 64:
            sign = match[1] or match[3] or ""
            lowest = 0 if sign else -(2 ** (bits - 1))
            return cls(f"{sign}INT{bits}", bits, lowest, lowest + 2**bits - 1)
        if (match := _FIXED_POINT.fullmatch(name)) and int(match[2]) <= _WIDEST_FIXED_POINT:
            return cls._fixed_point(match)
        raise UsageError(
            f"{name!r} is not a data type that the harness can pack.",
            "Use INTn or UINTn (n up to 64), BINARY, BIPOLAR, TERNARY, FLOAT32, or "
            f"ap_fixed<W,I> or ap_ufixed<W,I> (W up to {_WIDEST_FIXED_POINT}).",
        )

    @classmethod
    def _fixed_point(cls, match: re.Match[str]) -> "DataType":
        sign, bits, integer_bits, rounding, overflow = match.groups()
        codes = cls.named(f"{sign}INT{bits}")
        fixed = FixedPoint(codes.bits - int(integer_bits), codes.lowest, codes.highest)
        modes = [f"AP_{mode}" for mode in (rounding, overflow) if mode]
        for mode, known in zip(modes, (ROUNDINGS, OVERFLOWS), strict=False):
            if mode not in known:
                raise UsageError(
                    f"{match[0]} has the unknown mode {mode}.", f"Use one of {', '.join(known)}."
                )
        if rounding:
            fixed = replace(fixed, rounding=modes[0])
        if overflow:
            fixed = replace(fixed, overflow=modes[1])
        name = f"ap_{sign.lower()}fixed<{','.join([bits, integer_bits, *modes])}>"
        return replace(codes, name=name, fixed=fixed)

    def encode(self, values: NDArray[Any]) -> NDArray[Any]:
        """The codes of this fixed-point type for real values."""
        assert self.fixed is not None
        codes, step = self.fixed.codes(values), self.fixed.step
        if misfit := self.first_misfit(codes):
            raise UsageError(
                f"An input has the value {values[misfit]:g}, and the accelerator's input type "
                f"{self.name} holds {self.lowest * step:g} to {self.highest * step:g}.",
                "Scale the inputs with `input_range` or `preprocess`, or name a type that "
                "saturates, such as ap_fixed<16,6,AP_RND,AP_SAT>.",
            )
        return codes.astype(self.container)

    @property
    def is_float(self) -> bool:
        return self.name == "FLOAT32"

    @property
    def is_real(self) -> bool:
        """It carries real numbers, as floats or in fixed point."""
        return self.is_float or self.fixed is not None

    @property
    def container(self) -> np.dtype[Any]:
        """The narrowest numpy type that holds it."""
        size = next(size for size in (1, 2, 4, 8) if 8 * size >= self.bits)
        return np.dtype(f"<{'f' if self.is_float else 'i' if self.lowest < 0 else 'u'}{size}")

    @property
    def widened(self) -> "DataType":
        """The type of its container."""
        return DataType.named(self.container.name)

    def first_misfit(self, values: NDArray[Any]) -> tuple[int, ...] | None:
        """The index of a value that the type cannot hold. Packing would wrap it without a word."""
        if self.is_float:
            fits = np.isfinite(values)
        elif self.name == "BIPOLAR":
            fits = np.abs(values) == 1
        elif (
            values.dtype.kind != "f" and self.lowest <= values.min() <= values.max() <= self.highest
        ):
            return None
        else:
            fits = (values >= self.lowest) & (values <= self.highest) & (values == values.round())
        return None if fits.all() else tuple(map(int, np.unravel_index(fits.argmin(), fits.shape)))


@dataclass(frozen=True)
class StreamFormat:
    """Value i of a word takes bits i*w to i*w + w - 1; the word is little-endian, padded with 0."""

    type: DataType
    shape: tuple[int, ...]
    """Of one image's values, in the order in which they flow."""
    per_word: int
    word_bytes: int

    @classmethod
    def tight(cls, data_type: DataType, shape: tuple[int, ...], per_word: int) -> "StreamFormat":
        return cls(data_type, shape, per_word, -(-per_word * data_type.bits // 8))

    @property
    def values(self) -> int:
        return math.prod(self.shape)

    @property
    def frame_bytes(self) -> int:
        return self.values // self.per_word * self.word_bytes

    @property
    def _is_plain_array(self) -> bool:
        size = self.type.container.itemsize
        return self.type.bits == 8 * size and self.word_bytes == self.per_word * size

    def pack(self, values: NDArray[Any]) -> bytes:
        if self.type.name == "BIPOLAR":
            values = values > 0
        if self._is_plain_array or self.type.is_float:
            codes = np.ascontiguousarray(values.astype(self.type.container, copy=False))
            if self._is_plain_array:
                return codes.tobytes()
            values = codes.view("<u4")
        words = values.reshape(-1, self.per_word)
        step = max(1, _VALUES_AT_ONCE // self.per_word)
        return b"".join(
            self._pack_words(words[at : at + step]) for at in range(0, len(words), step)
        )

    def unpack(self, data: bytes) -> NDArray[Any]:
        """A flat row of values for each image."""
        if self._is_plain_array:
            return np.frombuffer(data, self.type.container).reshape(-1, self.values)
        words = np.frombuffer(data, np.uint8).reshape(-1, self.word_bytes)
        width, size = self.type.bits, self.type.container.itemsize
        bits = np.unpackbits(words, axis=1, count=self.per_word * width, bitorder="little")
        bits = bits.reshape(-1, width)
        is_signed = self.type.lowest < 0 and self.type.name != "BIPOLAR"
        padding = ((0, 0), (0, 8 * size - width))
        extended = np.pad(bits, padding, "edge") if is_signed else np.pad(bits, padding)
        values = np.packbits(extended, axis=1, bitorder="little").view(self.type.container)
        return (2 * values - 1 if self.type.name == "BIPOLAR" else values).reshape(-1, self.values)

    def _pack_words(self, words: NDArray[Any]) -> bytes:
        codes = np.ascontiguousarray(words, "<i8").view(np.uint8).reshape(-1, 8)
        bits = np.unpackbits(codes, axis=1, count=self.type.bits, bitorder="little")
        packed = np.packbits(bits.reshape(len(words), -1), axis=1, bitorder="little")
        return np.pad(packed, ((0, 0), (0, self.word_bytes - packed.shape[1]))).tobytes()
