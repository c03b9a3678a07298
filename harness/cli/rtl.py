"""`harness rtl`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.opening import dataset_or_synthetic
from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, DatasetName, Json, Settings

if TYPE_CHECKING:
    from harness.config.lab import LabConfig
    from harness.data.dataset import Dataset

rtl = typer.Typer(
    name="rtl",
    help="Generate a design's accelerator as Verilog, simulate it, and estimate its size.",
    no_args_is_help=True,
)

_MISMATCHES_SHOWN = 5
_RESOURCES = {
    "lut": "LUT",
    "lutram": "of those, as RAM",
    "ff": "FF",
    "bram_tiles": "BRAM tiles",
    "dsp": "DSP",
}


@rtl.command()
def generate(
    design: str,
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")],
    dataset: DatasetName = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Write the Verilog, the Vivado script for a ZCU104, and the boards file's entry."""
    from harness.xnor import generation
    from harness.xnor.rtl import vivado
    from harness.xnor.rtl.pipeline import CLOCK_MHZ, fps_at_clock
    from harness.xnor.rtl.top import layer_name

    lab, images = _open(boards_file, settings, dataset)
    pipeline = generation.generate(lab, design, images, out.absolute()).pipeline
    interval, latency = pipeline.timing
    layers = [
        {
            "name": layer_name(number, folded),
            "filters_at_once": folded.neurons,
            "values_per_cycle": folded.lanes,
            "cycles": folded.cycles,
        }
        for number, folded in enumerate(pipeline.layers, 1)
    ]
    if as_json:
        about = {"design": design, "style": pipeline.style, "out": str(out), "layers": layers}
        typer.echo(json.dumps(about | _timing_figures(interval, latency)))
        return
    typer.echo(f"Wrote {design} to {out}, in the {pipeline.style} style.\n")
    typer.echo(f"{'layer':<8}{'filters at once':>17}{'values per cycle':>18}{'cycles':>10}")
    for layer in layers:
        typer.echo("{:<8}{:>17,}{:>18,}{:>10,}".format(*layer.values()))
    typer.echo(
        f"\nBy the generator's count: {interval:,} cycles per image, "
        f"{fps_at_clock(interval):,.2f} fps at {CLOCK_MHZ} MHz.\n"
        f"In that folder, `vivado -mode batch -source {vivado.SCRIPT}` builds the bitstream. "
        "The script has not yet been run in Vivado.\n"
        f"Then copy {generation.ENTRY} into {boards_file.name}."
    )


@rtl.command()
def verify(
    design: str,
    dataset: DatasetName = None,
    images: Annotated[
        int | None, typer.Option(min=1, help="A fixed choice of so many. Default: all.")
    ] = None,
    stress: Annotated[
        bool,
        typer.Option(
            "--stress", help="Also stall both streams at random, and reset in each stage's work."
        ),
    ] = False,
    waveform: Annotated[
        Path | None,
        typer.Option(metavar="FILE.vcd", help="Write a waveform of the first mismatching image."),
    ] = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Run the Verilog under Verilator, and hold every score to the golden model's."""
    from rich.console import Console
    from rich.progress import Progress

    from harness.xnor import verification

    lab, whole = _open(boards_file, settings, dataset)
    chosen = verification.choose_images(whole, images)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(f"Simulating {design}", total=len(chosen))
        found = verification.verify(
            design,
            lab.design(design),
            chosen,
            stress=stress,
            waveform=waveform,
            on_progress=lambda done: progress.update(task, completed=done),
        )
    figures = {
        "images": len(chosen),
        "answers_checked": found.answers_checked,
        "resets": found.resets,
        "mismatches": len(found.mismatching),
        **_timing_figures(*found.counted),
        "lint_warnings": len(found.model.lint_warnings),
    }
    if as_json:
        about = {"design": design, "dataset": chosen.name, "synthetic": chosen.synthetic}
        how = {"simulated": True, "verilator": found.model.verilator}
        first = None
        if found.departure:
            first = {"image": found.mismatching[0].image} | found.departure._asdict()
        typer.echo(json.dumps(about | how | figures | {"first_difference": first}))
    else:
        typer.echo(f"{design} on {chosen.name}, simulated by Verilator {found.model.verilator}")
        for name, value in figures.items():
            typer.echo(f"{name:<18}{round(value, 2):>12,}")
        if chosen.synthetic:
            typer.echo("The data is a synthetic stand-in. `harness fetch` gets GTSRB.")
    for line in (*found.model.lint_warnings, *found.mismatching[:_MISMATCHES_SHOWN]):
        typer.echo(line, err=True)
    shown = found.mismatching[0].image if found.mismatching else chosen.names[0]
    if found.departure:
        typer.echo(f"With {shown}, {found.departure.account}", err=True)
    if waveform:
        typer.echo(f"The waveform of {shown} is in {waveform}.", err=True)
    if found.mismatching:
        raise typer.Exit(1)


@rtl.command()
def estimate(
    design: str,
    dataset: DatasetName = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Have Yosys estimate the resources and the longest logic path. It takes minutes."""
    from harness.cache import files_key
    from harness.record.build import Resources
    from harness.record.estimates import store_estimate
    from harness.xnor.generated import blueprint_of, sources_of
    from harness.xnor.generation import unbuilt_design
    from harness.xnor.paper.figures import paper_figures
    from harness.xnor.rtl import yosys

    lab, images = _open(boards_file, settings, dataset)
    prepared = unbuilt_design(design, lab.design(design), images)
    sources = sources_of(prepared, blueprint_of(prepared))
    found = yosys.estimate(sources)
    path, usage = found.longest_path, found.usage._asdict()
    source = f"Yosys {found.yosys}, without the DMA"
    store_estimate(files_key(sources), Resources(source=source, estimated=True, **usage))
    papers, available = paper_figures()["custom"]["used"], paper_figures()["available"]
    if as_json:
        about = {"design": design, "estimated_by": f"Yosys {found.yosys}"}
        beside = {"longest_path": path._asdict(), "paper_table_3": papers}
        typer.echo(json.dumps(about | usage | beside))
        return
    typer.echo(f"{design}: an estimate by Yosys {found.yosys} for UltraScale+, without the DMA\n")
    typer.echo(f"{'':<18}{'Yosys estimate':>16}{'paper, Table 3':>16}{'ZCU104':>10}")
    for key, title in _RESOURCES.items():
        typer.echo(f"{title:<18}{usage[key]:>16,}{papers[key]:>16,}{available[key]:>10,}")
    cells = ", ".join(f"{count} {kind}" for kind, count in path.cells.items())
    typer.echo(
        f"\nLongest logic path: {path.levels} cells ({cells}), ending in {path.ends_at}.\n"
        "The paper's figures are Vivado's, after implementation, for its own design of network C."
    )


def _open(
    boards_file: Path, settings: list[str] | None, dataset: str | None
) -> tuple["LabConfig", "Dataset"]:
    from harness.config.lab import LabConfig

    lab = LabConfig(boards_file.absolute(), settings or ())
    return lab, dataset_or_synthetic(lab, dataset)


def _timing_figures(interval: int, latency: int) -> dict[str, float]:
    from harness.xnor.rtl.pipeline import CLOCK_MHZ, fps_at_clock

    return {
        "cycles_per_image": interval,
        "latency_cycles": latency,
        "clock_mhz": CLOCK_MHZ,
        "fps": fps_at_clock(interval),
    }
