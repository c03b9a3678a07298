"""A design from FINN before v0.4, which put the network behind an AXI DMA."""

from pathlib import Path

from harness.data.files import DataFile
from harness.designs.handoff import Handoff
from harness.designs.io_shapes import IoShapes
from harness.designs.new_lab.draft import Draft, Key
from harness.designs.new_lab.from_bitstream import draft_overlay
from harness.designs.packing import StreamFormat
from harness.errors import UsageError

STITCHED_CORE = "finn_design"

_SETUP = '''\
"""FINN's TLastMarker has to be told after how many words it raises TLAST."""


def mark_each_answer(overlay):
    {core}.write(0x10, {words})
'''


def draft_early_finn(bitstream: DataFile, handoff: Handoff, shapes: IoShapes) -> Draft:
    if bitstream.archive:
        raise UsageError(f"{bitstream} has an AXI DMA, and lies in a zip.", "Unpack the zip.")
    draft, interface = draft_overlay("finn", Path(str(bitstream)))
    sides = {"input": shapes.input, "output": shapes.output}
    draft.keys |= {f"stream.{side}": Key(stream.type.name) for side, stream in sides.items()}
    if interface:
        draft.keys |= _padding("input", shapes.input, interface.send.stream_bits)
        draft.keys |= _padding("output", shapes.output, interface.receive.stream_bits)
    core = next(ip for ip in handoff.ips.values() if ip.type == STITCHED_CORE)
    words = shapes.output.values // shapes.output.per_word
    draft.files["hooks.py"] = _SETUP.format(core=core.accessors[0], words=words)
    draft.keys["stream.tlast"] = Key("image")
    draft.keys["setup"] = Key(
        "hooks.py:mark_each_answer",
        "This early FINN build has an AXI DMA. Its types and hooks.py were taken from its driver, "
        "so run `harness init` again if they change.",
    )
    return draft


def _padding(side: str, stream: StreamFormat, beat_bits: int) -> dict[str, Key]:
    """FINN pads each word to whole bytes, and a width converter may regroup those into beats."""
    per_word = stream.per_word
    if 8 * stream.word_bytes == beat_bits:
        return {f"stream.{side}_per_beat": Key(per_word)}
    if 8 * stream.word_bytes == per_word * stream.type.bits and beat_bits % stream.type.bits == 0:
        return {}
    raise UsageError(
        f"The build's {side} has {per_word} values of {stream.type.name} in words of "
        f"{stream.word_bytes} bytes, which do not line up with beats of {beat_bits} bits.",
        'Name only the .bit with --bitstream, and drive it with FINN\'s class: kind = "python".',
    )
