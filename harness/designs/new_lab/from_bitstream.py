"""A design from a plain .bit and its .hwh, which settle the DMAs and little else."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.data.dataset import Dataset
from harness.designs.bitstream import parse_bitstream
from harness.designs.dma_channels import axi_dmas_of, default_dma
from harness.designs.handoff import Handoff, Ip, parse_handoff
from harness.designs.kinds.axi_dma import AxiDmaInterface
from harness.designs.new_lab.draft import Draft, Key, Sources
from harness.designs.new_lab.from_model import likely_stream_types
from harness.designs.reports import read_reports
from harness.errors import UsageError
from harness.golden.model import OnnxModel
from harness.userfiles import read_user_file


def draft_bitstream(path: Path, sources: Sources, dataset: Dataset | None) -> Draft:
    draft, interface = draft_overlay("design", path)
    model = OnnxModel(sources.model) if sources.model else None
    types = likely_stream_types(model, dataset)
    widths = ""
    if interface:
        widths = (
            f"The input stream has {interface.send.stream_bits} bits, and the output stream "
            f"{interface.receive.stream_bits}. "
        )
    draft.keys["stream.input"] = Key(
        types[0],
        f"{widths}A .hwh does not say what the values in a stream mean. Check `stream.input` and "
        f"`stream.output`, for which {types[0]} and {types[1]} are only suggestions.",
    )
    draft.keys["stream.output"] = Key(types[1])
    if draft.keys["kind"].value == "axi-dma":
        draft.keys["stream.layout"] = Key(
            "hwc",
            'Check `stream.layout`, which is "chw" if each channel is sent whole, and '
            '`stream.tlast`, which is "image" if the design raises TLAST after every answer. If '
            "a beat holds fewer values than fit, set `stream.input_per_beat` or `output_per_beat`.",
        )
        draft.keys["stream.tlast"] = Key("batch")
    else:
        note = 'Check `stream.layout`, which is "chw" if the driver wants each channel whole.'
        draft.keys["stream.layout"] = Key("hwc", note)
    return draft


def draft_overlay(name: str, path: Path) -> tuple[Draft, AxiDmaInterface | None]:
    """The keys that the two files settle, and the DMAs unless the owner has to choose them."""
    bitstream = parse_bitstream(str(path), read_user_file(path, "bitstream"))
    hwh = _find_handoff(path)
    handoff = parse_handoff(str(hwh), read_user_file(hwh, "hand-off file"))
    keys = {"kind": Key("axi-dma"), "bitstream": Key(path)}
    draft = Draft(name, keys, bitstream.part)
    if hwh != path.with_suffix(".hwh"):
        # pynq, and so the harness, wants the two side by side under one name.
        draft.links |= {f"build/{name}.bit": path, f"build/{name}.hwh": hwh}
        keys["bitstream"] = Key(f"build/{name}.bit")
        with suppress(UsageError):  # The folder of Vivado's run may have lost its reports.
            read_reports([path.parent], None, None)
            keys["reports"] = Key(path.parent)
    return draft, _add_interface(draft, handoff)


def _add_interface(draft: Draft, handoff: Handoff) -> AxiDmaInterface | None:
    if not (dmas := axi_dmas_of(handoff)):
        if any(ip.type.startswith("StreamingDataflowPartition") for ip in handoff.ips.values()):
            raise UsageError(
                f"{handoff.label} is a FINN build's, whose types and shapes are in its driver.",
                "Name the folder that holds the .bit and the driver with --package.",
            )
        draft.keys["kind"] = Key("python")
        draft.keys["driver"] = Key(
            "driver.py:Driver",
            "The design has no AXI DMA, so fill in `driver`: a class whose "
            "`Driver(overlay).infer(images)` returns a row for each image. It can reach "
            f"{_registers_of(handoff.ips.values()) or 'no IP with registers'}.",
            is_example=True,
        )
        return None
    _ask_for_setup(draft, handoff)
    try:
        interface = AxiDmaInterface.find(handoff, default_dma(handoff, has_setup=False))
    except UsageError as error:
        draft.keys["stream.dma"] = Key(dmas[0].name, f"{error.cause} {error.fix}", is_example=True)
        return None
    names = [dma.name for dma in interface.dmas]
    note = ""
    if others := [dma.name for dma in dmas if dma.name not in names]:
        note = f"Check `stream.dma`: {names[0]} was chosen, and there is also {', '.join(others)}."
    draft.keys["stream.dma"] = Key(names if len(names) > 1 else names[0], note)
    return interface


def _ask_for_setup(draft: Draft, handoff: Handoff) -> None:
    """The function is left to the owner, since a core may need its arguments before its start."""
    cores = [
        ip for ip in handoff.ips.values() if not ip.is_from_the_catalogue and ip.type != "axi_dma"
    ]
    if not cores:
        return
    note = (
        f"The harness starts only the DMA. If your own driver writes to {_registers_of(cores)}, "
        "fill in `setup`: a function of `overlay` that does the same after each flash. An HLS core "
        "starts with `.write(0, 0x81)`. Without that a rehearsal passes, and a real board hangs."
    )
    draft.keys["setup"] = Key("hooks.py:start", note, is_example=True)


def _registers_of(cores: Iterable[Ip]) -> str:
    return ", ".join(
        accessor if len(ip.windows) == 1 else f"{ip.name}'s {interface} as {accessor}"
        for ip in cores
        for interface, accessor in zip(ip.windows, ip.accessors, strict=True)
    )


def _find_handoff(bitstream: Path) -> Path:
    """Vivado writes PROJECT.runs/impl_1/NAME_wrapper.bit, and NAME.hwh among the sources."""
    beside = bitstream.with_suffix(".hwh")
    places, name = [beside], bitstream.stem.removesuffix("_wrapper")
    runs = bitstream.absolute().parent.parent
    if runs.suffix == ".runs":
        inside = f"sources_1/bd/{name}/hw_handoff/{name}.hwh"
        # Vivado moved what it generates from .srcs to .gen in 2020.2.
        places += [runs.with_suffix(suffix) / inside for suffix in (".gen", ".srcs")]
    if found := next(filter(Path.is_file, places), None):
        return found
    raise UsageError(
        f"{bitstream} has no {beside.name} beside it.",
        "Copy the .hwh from the build's hw_handoff folder, under the .bit's name.",
    )
