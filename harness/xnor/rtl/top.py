"""The top module: it chains the modules of verilog/ for one network, and fills their ROMs.

    receiver -> store -> [reorder -> store] -> (reader -> neurons -> pools -> store)... -> sender

Nothing of the user's but numbers goes into it.
"""

import math
from collections.abc import Iterable
from importlib.resources import files
from typing import NamedTuple

from harness.xnor.rtl import tables
from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.folding import FoldedLayer
from harness.xnor.rtl.memories import Table, rom_files, store_memories
from harness.xnor.rtl.pipeline import BIPOLAR, Levels

TOP = "xnor_accelerator"

Sources = dict[str, bytes]
"""The Verilog and the .mem files, by name."""

_SHALLOWEST_IN_BLOCK_RAM = 256  # a block RAM has at least 512 words, and a LUT has 64

_HEAD = """\
// An XNOR network behind two AXI4-Streams, in the `{style}` style. From `harness rtl generate`.
// An image takes {timing.latency} cycles, and one follows another every {timing.interval}.
module {top} (
    (* X_INTERFACE_INFO = "xilinx.com:signal:clock:1.0 aclk CLK" *)
    (* X_INTERFACE_PARAMETER = "ASSOCIATED_BUSIF s_axis:m_axis, ASSOCIATED_RESET aresetn" *)
    input wire aclk,
    (* X_INTERFACE_INFO = "xilinx.com:signal:reset:1.0 aresetn RST" *)
    (* X_INTERFACE_PARAMETER = "POLARITY ACTIVE_LOW" *)
    input wire aresetn,
{ports}
);
  wire reset = !aresetn;
  assign m_axis_tkeep = {{{kept}{{1'b1}}}};
"""


class _Flow(NamedTuple):
    """What a stage gives the store behind it."""

    coming: str
    chunk: str
    chunk_bits: int
    ends_packet: str


def verilog_sources(blueprint: Blueprint) -> Sources:
    top = _Top(blueprint)
    library = files("harness.xnor.rtl").joinpath("verilog").iterdir()
    sources = {file.name: file.read_bytes() for file in library if file.name.endswith(".v")}
    sources |= {name: text.encode() for name, text in top.written.items()}
    return dict(sorted(sources.items()))


def layer_name(number: int, folded: FoldedLayer) -> str:
    return f"{'dense' if folded.is_dense else 'conv'}{number}"


class _Top:
    """Each store is named after the stage that reads it."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint, self._pipeline = blueprint, blueprint.pipeline
        self._wires: list[str] = []
        self._body: list[str] = []
        self.written: dict[str, str] = {}
        pipeline = self._pipeline
        layers = {layer_name(n, folded): folded for n, folded in enumerate(pipeline.layers, 1)}
        stages = ["reorder"] * (pipeline.stream_places is not None) + [*layers, "sender"]
        self._after = dict(zip(["receiver", *stages], stages, strict=False))

        flow = self._receiver()
        if pipeline.stream_places is not None:
            flow = self._reorder(flow)
        (name, first), *later = layers.items()
        waits_for = [] if pipeline.layers_overlap else [each for each, _ in later]
        flow = self._layer(name, first, pipeline.levels, flow, waits_for)
        for name, folded in later:
            flow = self._layer(name, folded, BIPOLAR, flow, [])
        self._sender(flow)
        parts = [self._head(), *self._wires, *self._body, "endmodule\n"]
        self.written[f"{TOP}.v"] = "\n".join(parts)

    def _head(self) -> str:
        given, sent = self._blueprint.input, self._blueprint.output
        ports = [
            ("input", given.beat_bits, "s_axis", "tdata"),
            ("input", 1, "s_axis", "tvalid"),
            ("output", 1, "s_axis", "tready"),
            ("input", 1, "s_axis", "tlast"),
            ("output", sent.beat_bits, "m_axis", "tdata"),
            ("output", sent.beat_bytes, "m_axis", "tkeep"),
            ("output", 1, "m_axis", "tvalid"),
            ("input", 1, "m_axis", "tready"),
            ("output", 1, "m_axis", "tlast"),
        ]
        declared = ",\n".join(
            f'    (* X_INTERFACE_INFO = "xilinx.com:interface:axis:1.0 {bus} {pin.upper()}" *)\n'
            f"    {direction} wire {_range(bits)}{bus}_{pin}"
            for direction, bits, bus, pin in ports
        )
        style, timing = self._pipeline.style, self._pipeline.timing
        return _HEAD.format(
            top=TOP, style=style, timing=timing, ports=declared, kept=sent.beat_bytes
        )

    def _receiver(self) -> _Flow:
        stream, bits = self._blueprint.input, self._pipeline.levels.bits
        flow = self._flow("receiver", bits, self._wire("receiver_ends_packet"))
        self._instance(
            "xnor_receiver", "receiver",
            BEAT_BITS=stream.beat_bits, PER_BEAT=stream.per_beat, VALUE_BITS=stream.value_bits,
            VALUES=stream.values, LEVEL_BITS=bits,
            LEVELS_FILE=self._table("input_levels", tables.levels_table(self._blueprint)),
            **_stream_pins("s_axis"), **self._turn("receiver", []),
            coming=flow.coming, level=flow.chunk, ends_packet=flow.ends_packet,
        )  # fmt: skip
        return flow

    def _reorder(self, flow: _Flow) -> _Flow:
        places, bits = self._pipeline.stream_places, flow.chunk_bits
        assert places is not None
        self._store("reorder", flow, pixel_bits=bits, pixels=len(places))
        table = tables.table_of(places, tables.address_bits(len(places)))
        self._instance(
            "xnor_reorder", "reorder",
            VALUES=len(places), PLACES_FILE=self._table("input_places", table),
            **self._turn("reorder", ["reorder_has_image"]),
            fetch="reorder_fetch", address="reorder_address",
        )  # fmt: skip
        return _Flow("reorder_fetch", "reorder_word", bits, "reorder_ends_packet")

    def _layer(
        self, name: str, folded: FoldedLayer, levels: Levels, flow: _Flow, waits_for: list[str]
    ) -> _Flow:
        layer, is_papers = folded.layer, self._pipeline.style == "paper"
        height, width, channels = layer.input_shape
        self._body.append(
            f"\n  // {name}: {_times(layer.input_shape)} to {_times(layer.output_shape)} "
            f"in {folded.cycles} cycles"
        )
        self._store(
            name, flow, pixel_bits=channels * levels.bits, pixels=height * width,
            span=folded.span, memories=channels if is_papers and height * width > 1 else 1,
        )  # fmt: skip

        values = self._flow(f"{name}_values", folded.lanes * levels.bits, f"{name}_ends_packet")
        counts, strides = zip(*folded.loops, strict=True)
        conditions = [f"{name}_has_image", *(f"!{each}_has_image" for each in waits_for)]
        self._instance(
            "xnor_reader", f"{name}_reader",
            SLICE_BITS=values.chunk_bits, SLICES=folded.span * channels // folded.lanes,
            LOOPS=len(counts), COUNTS=_packed(counts), STRIDES=_packed(strides),
            FIRST=folded.span - 1, ADDRESS_BITS=tables.address_bits(height * width),
            **self._turn(name, conditions), **_read_pins(name),
            coming=values.coming, values=values.chunk,
        )  # fmt: skip

        result_bits, thresholds = folded.sum_bits, '""'
        if layer.thresholds is not None:
            table = tables.thresholds_table(folded, levels)
            result_bits, thresholds = 1, self._table(f"{name}_thresholds", table)
        is_deep = folded.passes * folded.steps >= _SHALLOWEST_IN_BLOCK_RAM
        flow = self._flow(f"{name}_results", folded.neurons * result_bits, values.ends_packet)
        self._instance(
            "xnor_neurons", f"{name}_neurons",
            NEURONS=folded.neurons, LANES=folded.lanes, VALUE_BITS=levels.bits,
            SUM_BITS=folded.sum_bits, STEPS=folded.steps, WINDOWS=math.prod(folded.pool_sizes),
            PASSES=folded.passes,
            WEIGHTS_IN_BLOCK_RAM=int(folded.is_dense if is_papers else is_deep),
            WEIGHTS_FILE=self._table(f"{name}_weights", tables.weights_table(folded)),
            THRESHOLDS_FILE=thresholds,
            values_coming=values.coming, values=values.chunk,
            results_coming=flow.coming, results=flow.chunk,
        )  # fmt: skip
        for index in range(len(layer.pools)):
            flow = self._pool(f"{name}_pool{index + 1}", folded, index, flow)
        return flow

    def _pool(self, name: str, folded: FoldedLayer, index: int, bits: _Flow) -> _Flow:
        pooled = self._flow(name, bits.chunk_bits, bits.ends_packet)
        self._instance(
            "xnor_pool", name,
            NEURONS=folded.neurons, SIZE=folded.pool_sizes[index],
            POOLS=math.prod(folded.pool_sizes[index + 1 :]), PASSES=folded.passes,
            NEEDS_ALL_FILE=self._table(f"{name}_needs_all", tables.needs_all_table(folded, index)),
            bits_coming=bits.coming, bits=bits.chunk,
            pooled_coming=pooled.coming, pooled=pooled.chunk,
        )  # fmt: skip
        return pooled

    def _sender(self, flow: _Flow) -> None:
        blueprint, last = self._blueprint, self._pipeline.layers[-1]
        stream, is_dot = blueprint.output, not blueprint.gives_popcounts
        if blueprint.ends_packet_at_each_image:
            self._wires.append(f"  wire unused_ends_packet = {flow.ends_packet};")
            flow = flow._replace(ends_packet="1'b1")
        self._store("sender", flow, pixel_bits=flow.chunk_bits, pixels=last.passes)
        self._instance(
            "xnor_sender", "sender",
            SUM_BITS=last.sum_bits, PER_WORD=last.neurons, WORDS=last.passes,
            SCORES=last.layer.filters, SHIFT=int(is_dot),
            OFFSET=f"64'd{last.layer.fan_in * is_dot}",
            VALUES=stream.values, VALUE_BITS=stream.value_bits, PER_BEAT=stream.per_beat,
            BEAT_BITS=stream.beat_bits,
            may_start="sender_has_image", ends_packet="sender_ends_packet", **_read_pins("sender"),
            done=self._wire("sender_done"), **_stream_pins("m_axis"),
        )  # fmt: skip

    def _store(
        self, name: str, flow: _Flow, *, pixel_bits: int, pixels: int, span: int = 1,
        memories: int = 1,
    ) -> None:  # fmt: skip
        banks = 1 + self._pipeline.layers_overlap
        depth = banks << tables.address_bits(pixels)
        memories = store_memories(f"{name}_store", span * pixel_bits, depth, at_least=memories)
        self._instance(
            "xnor_store", f"{name}_store",
            CHUNK_BITS=flow.chunk_bits, CHUNKS=-(-pixel_bits // flow.chunk_bits),
            PIXEL_BITS=pixel_bits, PIXELS=pixels, SPAN=span,
            BANKS=banks, MEMORIES=memories,
            has_room=self._wire(f"{name}_has_room"), coming=flow.coming, chunk=flow.chunk,
            chunk_ends_packet=flow.ends_packet, filled=self._wire(f"{name}_filled"),
            has_image=self._wire(f"{name}_has_image"),
            image_ends_packet=self._wire(f"{name}_ends_packet"), fetch=self._wire(f"{name}_fetch"),
            address=self._wire(f"{name}_address", tables.address_bits(pixels)),
            word=self._wire(f"{name}_word", span * pixel_bits),
            emptied=f"{self._after[name]}_filled" if name in self._after else "sender_done",
        )  # fmt: skip

    def _turn(self, name: str, conditions: list[str]) -> dict[str, str]:
        """A stage starts only with room for all its results, so nothing inside it ever stalls."""
        store = self._after[name]
        may_start = " && ".join([*conditions, f"{store}_has_room"])
        return {"may_start": may_start, "done": f"{store}_filled"}

    def _flow(self, name: str, bits: int, ends_packet: str) -> _Flow:
        coming, chunk = self._wire(f"{name}_coming"), self._wire(f"{name}_data", bits)
        return _Flow(coming, chunk, bits, ends_packet)

    def _wire(self, name: str, bits: int = 1) -> str:
        self._wires.append(f"  wire {_range(bits)}{name};")
        return name

    def _table(self, name: str, table: Table) -> str:
        self.written |= rom_files(f"{name}.mem", table)
        return f'"{name}.mem"'

    def _instance(self, module: str, name: str, /, **settings: int | str) -> None:
        """Parameters are in capitals, and pins are not."""
        settings = {"clk": "aclk", "reset": "reset", **settings}
        parameters, pins = (
            ",\n".join(f"      .{key}({value})" for key, value in settings.items() if fits(key))
            for fits in (str.isupper, str.islower)
        )
        self._body.append(f"\n  {module} #(\n{parameters}\n  ) {name} (\n{pins}\n  );")


def _stream_pins(bus: str) -> dict[str, str]:
    return {pin: f"{bus}_{pin}" for pin in ("tdata", "tvalid", "tready", "tlast")}


def _read_pins(store: str) -> dict[str, str]:
    return {pin: f"{store}_{pin}" for pin in ("fetch", "address", "word")}


def _range(bits: int) -> str:
    return f"[{bits - 1}:0] " if bits > 1 else ""


def _packed(numbers: Iterable[int]) -> str:
    return "{" + ", ".join(f"32'd{number}" for number in numbers) + "}"


def _times(shape: Iterable[int]) -> str:
    return " x ".join(map(str, shape))
