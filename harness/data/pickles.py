"""Pickled dictionaries of arrays, read without running any of their code.

A pickle names code to call. Here each name that numpy uses stands for a plain record, any other is
refused, and the arrays are then made from the records' bytes.
"""

import io
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.files import DataFile
from harness.errors import UsageError

_NUMPYS_NAMES = ("_reconstruct", "_frombuffer", "ndarray", "dtype")


class PickledArray:
    arguments: tuple[Any, ...] = ()
    state: tuple[Any, ...] = ()

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.state = state

    def array(self) -> NDArray[Any]:
        if self.state:
            _, shape, kind, is_fortran, data = self.state
        else:  # protocol 5
            data, kind, shape, order = self.arguments[:4]
            is_fortran = order == "F"
        if not re.fullmatch(r"[<>|][iuf][1248]", code := kind.state[1] + kind.arguments[0]):
            raise TypeError(f"it has an array of {code}")
        return np.frombuffer(_bytes(data), code).reshape(shape, order="F" if is_fortran else "C")


def _bytes(data: Any, _encoding: str = "") -> Any:
    """The older protocols keep bytes as Latin-1 text."""
    return data.encode("latin-1") if isinstance(data, str) else data


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _NUMPYS_NAMES:
            return PickledArray
        if (module, name) == ("_codecs", "encode"):
            return _bytes
        raise pickle.UnpicklingError(f"it would call {module}.{name}, and only arrays are read")


@contextmanager
def unpickled(file: DataFile, fix: str) -> Iterator[dict[str, Any]]:
    """The file's dictionary. Any error inside the block is reported as the file's."""
    content = file.read()
    try:
        stored = _ArraysOnly(io.BytesIO(content), encoding="latin-1").load()
        yield {as_text(key): value for key, value in stored.items()}
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        why = f"it lacks {error}" if isinstance(error, KeyError) else error or type(error).__name__
        raise UsageError(f"{file} cannot be read: {why}.", fix) from None


def as_text(value: object) -> str:
    """Files that began in Python 2 often have bytes for text."""
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
