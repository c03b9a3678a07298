"""The golden engine beside qonnx's executor, and the XNOR engine beside the golden one."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from unittest import mock

import numpy as np

from benchmarks.commands import HARNESS, ROOT
from benchmarks.figure import Figure, at_least, at_most
from benchmarks.peers import best_qonnx_batch, qonnx_executor
from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.designs.evaluation import evaluate
from harness.designs.host_side import host_side

_SECOND_START = """
import time, numpy
from harness.config.lab import Lab
from harness.data.synthetic import synthetic_set
from harness.designs.evaluation import classifier
from harness.designs.host_side import host_side
from pathlib import Path
golden = host_side(Lab(Path("boards.toml")).design("finn"), synthetic_set())
golden.network
began = time.perf_counter()
classifier(golden, "xnor")(numpy.zeros((1, 32, 32, 3), "u1"))
print(time.perf_counter() - began)
"""


def run(dataset: str) -> Iterator[Figure]:
    images = open_dataset(dataset, synthetic_by_default=False)
    for design in ("custom", "finn"):
        rates = {}
        for engine in ("golden", "xnor"):
            command = [
                HARNESS,
                "evaluate",
                design,
                f"--dataset={dataset}",
                f"--engine={engine}",
                "--no-cache",
                "--json",
            ]
            rates[engine] = json.loads(subprocess.check_output(command, cwd=ROOT))["images_per_s"]
        golden = host_side(config := LabConfig(ROOT / "boards.toml").design(design), images)
        assert golden.model
        inputs = np.ascontiguousarray(
            golden.reference.inputs(golden.pixels(images)).transpose(0, 3, 1, 2)
        )
        executor = qonnx_executor(golden.model.path, batch := best_qonnx_batch(golden.model.path))
        began = time.perf_counter()
        executor(inputs)
        qonnx = len(inputs) / (time.perf_counter() - began)
        what = (
            f"{design}: golden {rates['golden']:,.0f} images/s, qonnx {qonnx:,.0f} at batch {batch}"
        )
        yield at_least(what, rates["golden"] / qonnx, 4, "{:.1f} times")
        what = f"{design}: XNOR engine {rates['xnor']:,.0f} images/s, against the golden engine"
        yield at_least(what, rates["xnor"] / rates["golden"], 10, "{:.1f} times")
        with mock.patch("harness.golden.model.use_integers"):
            in_floats = evaluate(config, images, "golden", cache=False).images_per_s or 0
        what = f"{design}: against ONNX Runtime in floats alone, {in_floats:,.0f} images/s"
        yield at_least(what, rates["xnor"] / in_floats, 10, "{:.1f} times")
    start_s = float(subprocess.check_output([sys.executable, "-c", _SECOND_START], cwd=ROOT))
    yield at_most("the XNOR engine's second start, numba's import included", start_s, 1, "{:.2f} s")
