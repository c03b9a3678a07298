"""A FINN deploy folder or its zip, in the builder's layout or the notebooks' flat one."""

import io
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np

from harness.data.files import DataFile, list_files
from harness.designs import io_shapes
from harness.designs.bitstream import xclbin_refusal
from harness.designs.io_shapes import IoShapes
from harness.errors import UsageError

_COPY_AGAIN = "Name the whole deploy folder, or its zip, as FINN wrote it."
_MOST_LISTED = 20


@dataclass(frozen=True)
class FinnWeights:
    runtime: dict[tuple[int, int], bytes]
    """By partition and layer."""
    external: dict[str, bytes]
    """By the name of the DMA that streams them."""


class FinnPackage:
    def __init__(self, path: Path, bitstream: Path | None = None) -> None:
        """`bitstream` picks one of several builds. Its path may lead into the package's zip."""
        if not path.exists():
            raise UsageError(f"The FINN package {path} does not exist.", _COPY_AGAIN)
        self._path = path
        files = list_files(path)
        # A zip that lies in a folder is an archive of it, and may be an older one.
        self._files = [file for file in files if not file.archive] if path.is_dir() else files
        self.bitstreams = [file for file in self._files if file.name.lower().endswith(".bit")]
        if bitstream:
            self._pick(bitstream)

    def _pick(self, path: Path) -> None:
        """Each build may have a driver and weights of its own, so the nearest ones are taken."""
        wanted = os.path.realpath(path)
        picked = [file for file in self.bitstreams if os.path.realpath(str(file)) == wanted]
        if not picked:
            raise UsageError(
                f"`bitstream` is {path}, which the FINN package {self._path} does not hold.",
                f"Its .bit files are: {_listed(self.bitstreams)}.",
            )
        self.bitstreams = picked[:1]
        for folder in PurePosixPath(picked[0].path).parents:
            near = [file for file in self._files if PurePosixPath(file.path).is_relative_to(folder)]
            if any(file.name in ("driver.py", "settings.json") for file in near):
                self._files = near
                return

    def bitstream_and_handoff(self) -> tuple[DataFile, DataFile]:
        bitstreams = self.bitstreams
        if not bitstreams:
            if xclbin := next((f for f in self._files if f.name.endswith(".xclbin")), None):
                raise xclbin_refusal(str(xclbin))
            raise UsageError(f"The FINN package {self._path} has no .bit files.", _COPY_AGAIN)
        if len({file.fingerprint() for file in bitstreams}) > 1:
            raise UsageError(
                f"The FINN package {self._path} has {len(bitstreams)} .bit files.",
                f"Pick one with the design's `bitstream`: {_listed(bitstreams)}.",
            )
        by_path = {file.path.lower(): file for file in self._files}
        for bitstream in bitstreams:
            if handoff := by_path.get(bitstream.path.lower().removesuffix(".bit") + ".hwh"):
                return bitstream, handoff
        raise UsageError(f"{bitstreams[0]} has no .hwh of the same name beside it.", _COPY_AGAIN)

    @cached_property
    def shapes(self) -> IoShapes:
        """The driver's own description counts before any that a user's module holds."""
        for pattern in (r"settings\.json", r"driver\.py", r".*\.py"):
            found = [
                (file, shapes)
                for file in self._files
                if re.fullmatch(pattern, file.name)
                for shapes in _descriptions(file)
            ]
            if other := next((file for file, shapes in found if shapes != found[0][1]), None):
                raise UsageError(
                    f"{found[0][0]} and {other} hold different io_shape_dicts.",
                    "Keep only the one that belongs to the bitstream.",
                )
            if found:
                return found[0][1]
        raise UsageError(
            f"The FINN package {self._path} has no io_shape_dict in settings.json or a .py file.",
            _COPY_AGAIN,
        )

    @cached_property
    def weights(self) -> FinnWeights:
        weights = FinnWeights({}, {})
        for file in self._files:
            if "runtime_weights" not in file.folder.split("/"):
                continue
            try:
                if file.name.endswith(".dat"):
                    partition, layer = map(int, file.name.removesuffix(".dat").split("_")[:2])
                    words = [int(word, 16) for word in file.read().split()]
                    weights.runtime[partition, layer] = np.array(words, "<u4").tobytes()
                elif file.name.endswith(".npy"):
                    array = np.lib.format.read_array(io.BytesIO(file.read()))
                    weights.external[file.name.partition(".")[0]] = array.astype(np.uint8).tobytes()
            except (ValueError, OverflowError) as error:
                raise UsageError(
                    f"The weights {file} cannot be read: {error}", _COPY_AGAIN
                ) from error
        return weights


def _listed(files: list[DataFile]) -> str:
    more = f", and {len(files) - _MOST_LISTED} more" if len(files) > _MOST_LISTED else ""
    return ", ".join(map(str, files[:_MOST_LISTED])) + more or "none"


def _descriptions(file: DataFile) -> list[IoShapes]:
    content = file.read()
    if file.name.endswith(".json"):
        return io_shapes.from_settings(str(file), content)
    return io_shapes.from_python(str(file), content) if b"ishape_packed" in content else []
