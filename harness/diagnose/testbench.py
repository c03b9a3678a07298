"""The mismatching images: their names, and their words for a testbench's $readmemh."""

from pathlib import Path

import numpy as np

from harness.data.dataset import on_one_line
from harness.diagnose.case import Case
from harness.record.folder import RunFolder

_MOST_IMAGES = 200
_MOST_WORDS = 1 << 20


def write_testbench(folder: RunFolder, place: str, case: Case) -> Path:
    """Returns the list of all their names, for --only-images."""
    design, names = case.design, case.dataset.names
    listed = "".join(f"{on_one_line(names[index])}\n" for index in case.wrong)
    folder.write(f"{place}/mismatching.txt", listed.encode(errors="backslashreplace"))
    fitting = _MOST_WORDS * design.input.per_word // design.input.values
    images = case.wrong[: max(1, min(_MOST_IMAGES, fitting))]
    files = {
        "input": (design.input, design.pack(case.pixels[images])),
        "actual": (design.output, design.pack_outputs(case.outputs[images])),
    }
    if case.has_words:
        files["expected"] = (design.output, design.pack_outputs(case.expected_outputs(images)))
    for title, (stream, data) in files.items():
        frames = np.frombuffer(data, np.uint8).reshape(len(images), -1, stream.word_bytes)
        lines = [
            f"// {len(images)} images of {frames.shape[1]} words of {8 * stream.word_bytes} bits"
        ]
        for index, frame in zip(images, frames, strict=True):
            lines += [f"// {names[index]!a}", frame[:, ::-1].tobytes().hex("\n", stream.word_bytes)]
        folder.write(f"{place}/testbench/{title}.hex", "\n".join([*lines, ""]).encode())
    return folder.path / place / "mismatching.txt"
