"""A design from what FINN wrote: a deploy folder, its zip, or the output folder around it."""

from contextlib import suppress
from pathlib import Path

from harness.data.dataset import Dataset
from harness.designs.bitstream import parse_bitstream, same_part
from harness.designs.finn_package import FinnPackage
from harness.designs.new_lab.draft import Draft, Key, Sources
from harness.designs.new_lab.from_model import draft_rehearsal
from harness.designs.reports import read_reports
from harness.errors import UsageError
from harness.golden.model import OnnxModel

# The last stage before the hardware layers comes first: its thresholds are the hardware's.
_BEST_STAGES = ("step_streamline.onnx", "step_tidy_up.onnx", "step_qonnx_to_finn.onnx")


def draft_finn(path: Path, sources: Sources, dataset: Dataset | None) -> Draft:
    package = path / "deploy" if (path / "deploy").is_dir() else path
    contents = FinnPackage(package, sources.bitstream)
    is_output_folder = any((path / name).is_dir() for name in ("intermediate_models", "report"))
    build = path if is_output_folder else package.resolve().parent
    stages = build / "intermediate_models"

    if contents.bitstreams or any(package.rglob("*.xclbin")):
        draft = _draft_package(package, contents, sources.bitstream)
        if sources.model or not sources.golden:
            draft.keys["model"] = Key(_model(sources.model, stages).path)
    else:
        draft = draft_rehearsal(_model(sources.model, stages), dataset, _input_type(contents))
    if any(stages.glob("*.onnx")):
        draft.keys["stages"] = Key(stages)
    with suppress(UsageError):  # A build that stopped early may have no report to read.
        part = read_reports([build / "report"], None, None).part
        # A stand-in is a ZCU104's, and a run refuses another part's reports beside it.
        if contents.bitstreams or same_part(part or draft.part, draft.part):
            draft.keys["reports"] = Key(build / "report")
    return draft


def _input_type(contents: FinnPackage) -> str | None:
    with suppress(UsageError):  # The build has not got as far as its driver.
        return contents.shapes.input.type.name
    return None


def _draft_package(package: Path, contents: FinnPackage, picked: Path | None) -> Draft:
    if len({file.fingerprint() for file in contents.bitstreams}) > 1:
        raise UsageError(
            f"The FINN package {package} has {len(contents.bitstreams)} .bit files.",
            f"Pick one with --bitstream: {', '.join(map(str, contents.bitstreams))}.",
        )
    file, _ = contents.bitstream_and_handoff()
    _ = contents.shapes  # refuses a folder whose driver cannot be read
    keys = {"kind": Key("finn"), "package": Key(package)}
    if picked:
        keys["bitstream"] = Key(picked)
    return Draft("finn", keys, parse_bitstream(str(file), file.read()).part)


def _model(named: Path | None, stages: Path) -> OnnxModel:
    if named:
        return OnnxModel(named)
    # A build with steps of its own names the stages after those. Then the newest is tried first.
    newest_first = sorted(
        filter(Path.is_file, stages.glob("*.onnx")), key=lambda file: -file.stat().st_mtime
    )
    for file in dict.fromkeys([*(stages / name for name in _BEST_STAGES), *newest_first]):
        with suppress(UsageError):
            model = OnnxModel(file)
            # A hardware stage would share a fault of the build with the board, and so hide it.
            if not any(node.in_hardware for node in model.graph.nodes):
                return model
    raise UsageError(
        f"{stages} has no model from before the hardware layers that the golden engine runs."
        if stages.is_dir()
        else f"{stages.parent} has no intermediate_models.",
        "A deploy folder holds no model: name the QONNX file that it was built from with --model.",
    )
