"""`harness fold`."""

import json
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, Json, Settings
from harness.cli.stored import console
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.xnor.network.layers import BinaryNetwork

_Folding = list[tuple[int, int]]


def fold(
    model: Annotated[str, typer.Argument(help="A QONNX file, or a design of the lab.")],
    folding: Annotated[
        str | None,
        typer.Option(help="PE and SIMD of each layer: 8x3,16x16,4x16,1x1. Default: the design's."),
    ] = None,
    target_fps: Annotated[
        float | None, typer.Option(help="Find the folding with the fewest lanes.")
    ] = None,
    clock_mhz: float = 100,
    out: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write FINN's folding JSON here.")
    ] = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Estimate FINN's cycles for a folding, or find the smallest folding for a frame rate."""
    from harness.record.folder import RunFolder
    from harness.report.tables import TextTable
    from harness.xnor.network.cycles import layer_cycles
    from harness.xnor.network.folding import fewest_lanes, finn_config

    if not all(0 < number < math.inf for number in (clock_mhz, target_fps) if number is not None):
        raise UsageError("--clock-mhz and --target-fps have to be above 0.", "Correct them.")
    network, pairs = _open(model, boards_file, settings or [])
    if bool(folding) == bool(target_fps) and (folding or not pairs):
        raise UsageError("There is no one folding to work with.", "Give --folding or --target-fps.")
    hertz, layers = clock_mhz * 1e6, network.layers
    if target_fps:
        pairs = fewest_lanes(layers, hertz / target_fps)
    elif folding:
        pairs = _pairs(folding)
    cycles = layer_cycles(layers, pairs)
    slowest = max(range(len(cycles)), key=lambda at: cycles[at].interval)
    bound, estimate = hertz / max(each.busy for each in cycles), hertz / cycles[slowest].interval
    config = finn_config(layers, cycles)
    if out:
        RunFolder(out.parent).write(out.name, f"{json.dumps(config, indent=2)}\n".encode())
    lanes = sum(pe * simd for pe, simd in pairs)
    if as_json:
        figures = {
            "estimated": True,
            "clock_mhz": clock_mhz,
            "folding": pairs,
            "lanes": lanes,
            "cycles": [each.busy for each in cycles],
            "stall_cycles": [each.stall for each in cycles],
            "slowest_layer": slowest + 1,
            "bound_fps": bound,
            "estimated_fps": estimate,
            "finn_config": config,
        }
        typer.echo(json.dumps(figures))
        return
    rows = [
        [
            f"{at + 1}",
            f"{layer.fan_in} to {layer.filters}",
            *(f"{n:,}" for n in (layer.positions, *each)),
            "slowest" if at == slowest else "",
        ]
        for at, (layer, each) in enumerate(zip(layers, cycles, strict=True))
    ]
    notes = [
        f"Estimated at {clock_mhz:g} MHz: FINN's bound is {bound:,.2f} fps; with stalls, "
        f"{estimate:,.2f} fps.",
        f"{lanes:,} lanes. For boards.toml: folding = {json.dumps(pairs)}",
        f"Wrote {out}." if out else "--out FILE writes FINN's folding JSON.",
    ]
    header = ("layer", "inputs to outputs", "positions", "PE", "SIMD", "cycles", "stall", "")
    console().print(TextTable(header, rows, notes=notes))


def _pairs(text: str) -> _Folding:
    numbers = [int(number) for number in re.findall(r"\d{1,9}", text)]
    if len(numbers) % 2 or re.search(r"[^\dx,;()\[\] ]", text.lower()):
        raise UsageError(
            f"--folding {text} is no list of pairs.", "Write it as 8x3,16x16,4x16,1x1."
        )
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _open(name: str, boards_file: Path, settings: list[str]) -> tuple["BinaryNetwork", _Folding]:
    from harness.config.lab import LabConfig
    from harness.data.layout import InputScale
    from harness.golden.model import OnnxModel
    from harness.xnor.binary import NotBinaryError, network_of

    path, folding = Path(name), []
    if not (path.suffix.lower() == ".onnx" or path.is_file()):
        design = LabConfig(boards_file.absolute(), settings).design(name)
        if design.model is None:
            raise UsageError(f"The design {name} has no `model`.", "Name a QONNX file.")
        path, folding = design.model, list(design.folding or ())
    # Cycles follow from the layers' shapes, so any range of inputs will do.
    network = network_of(OnnxModel(path), InputScale((0, 255), (0, 1)))
    if isinstance(network, NotBinaryError):
        raise UsageError(
            f"{path} is no chain of binary layers: {network}.", "Use FINN's own estimate reports."
        )
    return network, folding
