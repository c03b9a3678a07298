"""fps against the simulated fabric's true rate, beside finn-plus's own throughput_test."""

import itertools
import shlex
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.figure import Figure, at_most
from benchmarks.made_up import DESIGN, Shape, board_for
from benchmarks.vendor import driver_program, vendor_python
from harness import Board

_RATES = (0.5, 30, 455, 20_000, 1_000_000)
_INPUT_BYTES = (75, 784, 3072, 150_528)
_LATENCIES_S = (None, 0.1)
_DMA_BYTES_A_SECOND = 4.8e9  # a port of 128 bits at 300 MHz
_SECONDS = 5
_VENDORS_BATCH, _VENDORS_LONGEST_S, _VENDORS_MOST_BYTES = 1000, 20, 32 << 20


def _vendors_fps(board: Board, shape: Shape) -> float:
    most = min(_VENDORS_LONGEST_S * shape.fps, _VENDORS_MOST_BYTES / shape.input_bytes)
    batch = int(min(_VENDORS_BATCH, most))
    with tempfile.TemporaryDirectory() as folder:
        design = board.flash(DESIGN).design
        assert design.bitstream is not None
        Path(folder, "top.bit").write_bytes(design.bitstream.content)
        Path(folder, "top.hwh").write_bytes(design.handoff.content)
        source = driver_program(f"{folder}/top.bit", (shape.input_bytes,), shape.outputs, batch)
        source += "print(overlay.throughput_test()['throughput[images/s]'])"
        done = board.run(f"{vendor_python()} -c {shlex.quote(source)}", root=True, timeout_s=300)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout.split()[-1])


def _measure(shape: Shape) -> Figure:
    with tempfile.TemporaryDirectory() as folder, board_for(Path(folder), shape) as board:
        result = board.flash(DESIGN).measure(seconds=_SECONDS).result
        theirs = _vendors_fps(board, shape)
    assert result.fps and result.fps_sustained and not result.mismatches
    latency = f"{shape.latency_s * 1e3:g} ms" if shape.latency_s else "one interval"
    ours, sustained, vendors = (
        f"{fps / shape.true_fps - 1:+.3%}" for fps in (result.fps, result.fps_sustained, theirs)
    )
    what = (
        f"{shape.fps:,} fps, {shape.input_bytes:,} bytes, latency {latency}: ours {ours} "
        f"(sustained {sustained}), throughput_test {vendors}"
    )
    return at_most(what, abs(result.fps / shape.true_fps - 1), 0.01, "{:.3%}")


def run(_dataset: str) -> Iterator[Figure]:
    shapes = [
        Shape(fps, size, latency_s, images=int(min(1000, max(10, fps))))
        for fps, latency_s, size in itertools.product(_RATES, _LATENCIES_S, _INPUT_BYTES)
        if fps * size <= _DMA_BYTES_A_SECOND
    ]
    with ThreadPoolExecutor(6) as boards:  # most of them sleep, and none can disturb another
        yield from boards.map(_measure, shapes)
