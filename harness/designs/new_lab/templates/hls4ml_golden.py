"""The answers of hls4ml's C simulation, from the library that `hls_model.compile()` builds."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

FIRMWARE = Path(__file__).absolute().parent / "build/firmware"
COMPILE = "Run `bash build_lib.sh` in the hls4ml project."


def predict(images: ArrayLike) -> NDArray[np.float32]:
    inputs = np.asarray(images, np.float32)
    if inputs[0].size != values("N_IN"):
        raise ValueError(f"The network takes {values('N_IN')} values, not {inputs.shape[1:]}.")
    libraries = sorted(FIRMWARE.glob("*.so"), key=lambda library: library.stat().st_mtime)
    if not libraries:
        raise FileNotFoundError(f"{FIRMWARE} has no compiled library. {COMPILE}")
    # The library ends its process if it misses its weights, so it gets a process of its own.
    command = [sys.executable, str(Path(__file__).absolute()), str(libraries[-1])]
    done = subprocess.run(command, input=inputs.tobytes(), capture_output=True, cwd=FIRMWARE)
    if done.returncode:
        raise RuntimeError(f"{done.stderr.decode(errors='replace').strip()}. {COMPILE}")
    return np.frombuffer(done.stdout, np.float32).reshape(len(inputs), values("N_OUT"))


def values(name: str) -> int:
    header = next(FIRMWARE.glob("*_axi.h")).read_text()
    return int(re.findall(rf"{name} = (\d+);", header)[0])


def simulate(library: Path) -> None:
    """From the inputs on stdin to their answers on stdout."""
    function = ctypes.CDLL(str(library))[f"{library.stem.rpartition('-')[0]}_float"]
    inputs = np.frombuffer(sys.stdin.buffer.read(), np.float32).reshape(-1, values("N_IN")).copy()
    answers = np.zeros((len(inputs), values("N_OUT")), np.float32)
    for row, answer in zip(inputs, answers, strict=True):
        function(row.ctypes, answer.ctypes)
    sys.stdout.buffer.write(answers.tobytes())


if __name__ == "__main__":
    simulate(Path(sys.argv[1]))
