"""One cold pass of network F, beside the stock flow on the same simulated board.

The stock flow loads the images with Pillow, copies its files with OpenSSH, runs finn-plus's driver
batch by batch, and then qonnx's executor. Neither side measures power.
"""

import io
import os
import shlex
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator
from unittest import mock

import numpy as np

from benchmarks.commands import ROOT, run_suites
from benchmarks.figure import Figure, at_least
from benchmarks.peers import best_qonnx_batch, pillow_loop, qonnx_executor
from benchmarks.serving import Served, served
from benchmarks.vendor import driver_program, vendor_python
from harness.config.lab import LabConfig
from harness.data.synthetic import synthetic_set
from harness.designs.prepare import prepare_design

_MODEL = ROOT / "fixtures/models/xnor-f.onnx"
_SUITES = [f"suites/test_{name}.py" for name in ("accuracy", "agreement", "throughput")]
_DRIVE = f"""{driver_program("top.bit", (32, 32, 3), 43, 421)}
import numpy as np
batches = np.load("images.npy").reshape(-1, 421, 32, 32, 3)
np.save("scores.npy", np.concatenate([overlay.execute(batch) for batch in batches]))
"""


def _stock_flow(board: Served, dataset: str, batch: int) -> float:
    design = prepare_design("finn", LabConfig(ROOT / "boards.toml").design("finn"), synthetic_set())
    began = time.perf_counter()
    images, archive, saved = pillow_loop(dataset), io.BytesIO(), io.BytesIO()
    np.save(saved, images)
    assert design.bitstream is not None
    files = {
        "top.bit": design.bitstream.content,
        "top.hwh": design.handoff.content,
        "drive.py": _DRIVE.encode(),
        "images.npy": saved.getvalue(),
    }
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    drive = shlex.quote(f"{vendor_python()} drive.py")
    remote = f"tar x && sudo bash -lc {drive} >&2 && cat scores.npy"
    done = subprocess.run([*board.ssh, remote], input=archive.getvalue(), capture_output=True)
    assert not done.returncode, done.stderr
    golden = qonnx_executor(_MODEL, batch)((images.transpose(0, 3, 1, 2) / 255).astype(np.float32))
    assert np.array_equal(np.load(io.BytesIO(done.stdout)).argmax(1), golden.argmax(1))
    return time.perf_counter() - began


def run(dataset: str) -> Iterator[Figure]:
    batch = best_qonnx_batch(_MODEL)
    for pace, settings, target in (
        ("638", [], 1.8),
        ("20,000", ["--set=designs.finn.cycles_per_image=5000"], 3),
    ):
        with served(*settings) as board:
            stock_s = _stock_flow(board, dataset, batch)
        # A new board, because the first remembers its answers.
        with (
            served(*settings) as board,
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, HARNESS_CACHE=cache),
        ):
            arguments = (*board.options, "--design=finn", "--seconds=0", *settings)
            ours_s, record = run_suites(dataset, *_SUITES, *arguments)
        busy_s = record.results[0].busy_s
        what = f"at {pace} fps: {ours_s:.1f} s ({busy_s:.1f} on the board), stock {stock_s:.1f} s"
        yield at_least(what, stock_s / ours_s, target, "{:.2f} times")
