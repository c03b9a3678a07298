"""The order in which a build made its intermediate models.

Neither their names nor their dates show it: custom steps have any name, and copying changes dates.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError

from harness.errors import UsageError

PARENT = "dataflow_parent.onnx"
"""No step's result, but what FINN leaves to the host, around the accelerator's partition."""

_STEP_IN_LOG = re.compile(rb"Running step: (\S+) \[(\d+)/\d+\]")
_FINNS_OWN_STEPS = (
    *("qonnx_to_finn", "tidy_up", "streamline", "convert_to_hls", "convert_to_hw"),
    *("minimize_bit_width_initial", "create_dataflow_partition", "specialize_layers"),
    *("target_fps_parallelization", "apply_folding_config", "minimize_bit_width"),
    *("transpose_decomposition", "generate_estimate_reports", "assign_ddr_weight_offsets"),
    *("hls_codegen", "hls_ipgen", "hw_codegen", "hw_ipgen", "set_fifo_depths"),
    *("generate_hardware", "create_stitched_ip", "measure_rtlsim_performance"),
    *("out_of_context_synthesis", "prepare_synthesis", "synthesize_bitfile"),
    *("make_pynq_driver", "make_driver", "deployment_package"),
)
_SIGNS_OF_PROGRESS = (
    r"MultiThreshold",
    r"Im2Col|XnorPopcountMatMul|MaxPoolNHWC",
    r"[MV]VAU|Thresholding|.*_Batch|(Matrix|Vector)VectorActivation",
    r".*_(hls|rtl)",
    r"StreamingFIFO.*",
    r"StreamingDataflowPartition",
)


class StageFile(NamedTuple):
    path: Path
    is_recorded: bool
    """The build's own record gives its place. Otherwise that is a guess."""


def stage_files(folder: Path) -> list[StageFile]:
    try:
        # A name that starts with a dot is a Mac's note on the file, not a model.
        files = {
            path.stem: path
            for path in sorted(folder.iterdir())
            if path.suffix == ".onnx" and path.name != PARENT and not path.name.startswith(".")
        }
    except OSError as error:
        raise _no_stages(folder, f"cannot be read: {error.strerror}") from error
    if not files:
        raise _no_stages(folder, "has no .onnx files")
    recorded = [name for name in _recorded_steps(folder, list(files)) if name in files]
    order = _merged(recorded, [s for name in _FINNS_OWN_STEPS if (s := f"step_{name}") in files])
    if unplaced := [name for name in files if name not in order]:
        progress = {name: _progress(path) for name, path in files.items()}
        for name in sorted(unplaced, key=progress.__getitem__):
            earlier = [at for at, other in enumerate(order, 1) if progress[other] <= progress[name]]
            order.insert(max(earlier, default=0), name)
    return [StageFile(files[name], name in recorded) for name in order]


def _no_stages(folder: Path, trouble: str) -> UsageError:
    return UsageError(
        f"`stages` is {folder}, which {trouble}.",
        "Name the intermediate_models folder in the output of FINN's builder.",
    )


def _recorded_steps(folder: Path, names: list[str]) -> list[str]:
    """Early versions of FINN number the files. Later ones keep a log and each step's time."""
    numbers = {name: int(found[1]) for name in names if (found := re.match(r"(\d+)_", name))}
    order = sorted(numbers, key=numbers.__getitem__)
    output = folder.resolve().parent
    # A build that was resumed lists only its own steps, so the builds before it fill in the rest.
    for steps in (*reversed(_logged_builds(output)), *_timed_steps(output)):
        order = _merged(order, steps)
    return order


def _logged_builds(output: Path) -> list[list[str]]:
    builds = [list[str]()]
    with suppress(OSError), (output / "build_dataflow.log").open("rb") as log:
        for step in filter(None, map(_STEP_IN_LOG.search, log)):
            if step[2] == b"1":
                builds.append([])
            builds[-1].append(step[1].decode(errors="replace"))
    # A step that ran twice has written its file twice, and the later one is there.
    return [list(reversed(dict.fromkeys(reversed(steps)))) for steps in builds]


def _timed_steps(output: Path) -> Iterator[list[str]]:
    for place in (output / "report", output):
        with suppress(OSError, ValueError):
            if isinstance(times := json.loads((place / "time_per_step.json").read_bytes()), dict):
                yield list(times)


def _merged(order: list[str], others: list[str]) -> list[str]:
    """`order`, with each name that it lacks after the one that precedes it in `others`."""
    merged, at = list(order), 0
    for name in others:
        if name not in merged:
            merged.insert(at, name)
        at = merged.index(name) + 1
    return merged


def _progress(path: Path) -> int:
    """How far a model has come on its way to hardware. One that cannot be read comes first."""
    try:
        nodes = onnx.load_model_from_string(path.read_bytes()).graph.node
    except (OSError, DecodeError):
        return 0
    operators = {str(node.op_type) for node in nodes}
    reached = (
        step
        for step, sign in enumerate(_SIGNS_OF_PROGRESS, 1)
        if any(re.fullmatch(sign, op) for op in operators)
    )
    return max(reached, default=0)
