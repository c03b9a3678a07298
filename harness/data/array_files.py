"""Files that hold one array: .npy, and IDX as MNIST has it. Either may be gzipped."""

import math
import re
import struct
import tokenize
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from harness.data.files import DataFile
from harness.data.room import require_room

_SUFFIX = re.compile(r"(?i)(\.npy|[-._]idx\d?([-._]\w?byte|-int)?|[-._]ubyte)(\.gz)?$")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_BYTES_PER_READ = 16 << 20

_Header = tuple[tuple[int, ...], bool, np.dtype[Any]]
"""The shape, whether the first axis varies fastest, and the type."""


def is_array_file(file: DataFile) -> bool:
    return bool(_SUFFIX.search(file.name))


def array_name(file: DataFile) -> str:
    return _SUFFIX.sub("", file.name)


def read_array(file: DataFile) -> NDArray[Any]:
    """The header is held to the limits before anything else is read."""
    require_room(str(file), file.size)
    with file.stream() as stream:
        is_npy = file.name.lower().endswith((".npy", ".npy.gz"))
        shape, is_fortran, dtype = _npy_header(stream) if is_npy else _idx_header(stream)
        if dtype.hasobject:
            raise ValueError("it holds Python objects, and only arrays of numbers or text are read")
        size = math.prod(shape) * dtype.itemsize
        require_room(str(file), size, shape[0] if shape else 0)
        content = np.empty(size, np.uint8)
        for at in range(0, size, _BYTES_PER_READ):
            count = min(_BYTES_PER_READ, size - at)
            content[at : at + count] = np.frombuffer(_read_exactly(stream, count), np.uint8)
        # Reading to the end also verifies the checksum of a zip or .gz.
        if stream.read(1):
            raise ValueError(f"it goes on after its array of {shape}, which would be left out")
        array = content.view(dtype).reshape(shape, order="F" if is_fortran else "C")
        return array.astype(dtype.newbyteorder("="), copy=False)


def _npy_header(stream: IO[bytes]) -> _Header:
    try:
        if np.lib.format.read_magic(stream) == (1, 0):
            return np.lib.format.read_array_header_1_0(stream)
        return np.lib.format.read_array_header_2_0(stream)
    except (SyntaxError, TypeError, tokenize.TokenError) as error:
        raise ValueError("its header is damaged") from error


def _idx_header(stream: IO[bytes]) -> _Header:
    zero, kind, axes = struct.unpack(">HBB", _read_exactly(stream, 4))
    if zero or kind not in _IDX_TYPES:
        raise ValueError("it does not begin as an IDX file does")
    shape = struct.unpack(f">{axes}I", _read_exactly(stream, 4 * axes))
    return shape, False, np.dtype(_IDX_TYPES[kind])


def _read_exactly(stream: IO[bytes], count: int) -> bytes:
    if len(content := stream.read(count)) < count:
        raise ValueError("it is cut short")
    return content
