"""A design that is ready to run: its files read, and checked against each other and the data."""

import hashlib
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.dataset import Preprocess
from harness.data.layout import arrange
from harness.designs.bitstream import Bitstream
from harness.designs.golden_side import GoldenSide
from harness.designs.handoff import Handoff
from harness.designs.hook_files import HookFiles
from harness.designs.packing import StreamFormat
from harness.designs.wiring import AxiDmaWiring, FinnWiring
from harness.golden.answers import Comparison
from harness.record.build import Build, BuildReports
from harness.xnor.network.cycles import Timing
from harness.xnor.rtl.folder import holds_sources, read_sources, sources_key


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    name: str
    config: DesignConfig
    golden: GoldenSide
    comparison: Comparison
    bitstream: Bitstream
    handoff: Handoff
    hooks: HookFiles
    wiring: FinnWiring | AxiDmaWiring | None
    """None where the user's driver talks to the hardware in some other way."""
    input: StreamFormat
    output: StreamFormat
    """Both as the agent gets and returns them."""
    reports: BuildReports
    timing: Timing | None

    def __repr__(self) -> str:
        return f"<Design {self.name}>"

    @property
    def preprocess(self) -> Preprocess:
        return self.golden.preprocess

    @property
    def clock_source(self) -> tuple[str, float] | None:
        """The processor's clock that drives the accelerator, and a clocking wizard's factor."""
        clocks = self.handoff.clocks_mhz
        ip = self.wiring.dmas[0] if self.wiring else next(iter(self.handoff.ips.values()), None)
        if ip is None or ip.clock_mhz is None or not clocks:
            return None
        source = self.handoff.clock_nets.get(ip.clock or "", min(clocks))
        return source, ip.clock_mhz / clocks[source]

    def clock_mhz(self, processor_clocks_mhz: dict[str, float]) -> float | None:
        source = self.clock_source
        return source and processor_clocks_mhz[source[0]] * source[1]

    def pack(self, pixels: NDArray[Any]) -> bytes:
        arranged = arrange(pixels, self.input.shape)
        assert arranged is not None, "the shapes were checked when the design was prepared"
        return self.input.pack(arranged)

    def build_record(self) -> Build:
        named = bool(self.config.package or self.config.bitstream)
        contents = {"hwh": self.handoff.content, **self.hooks.files}
        if isinstance(self.wiring, FinnWiring):
            contents |= {f"weights {w.name}": w.content for w in self.wiring.runtime_weights}
            contents |= {f"weights {w.dma.name}": w.content for w in self.wiring.weight_streams}
        hashes = {"bitstream": self.bitstream.sha256}
        hashes |= {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        if self.golden.model:
            hashes["model"] = self.golden.model.sha256
        if self.config.golden:
            hashes["golden"] = self.golden.reference.source.sha256
        if self.config.rtl and holds_sources(self.config.rtl):
            hashes["rtl"] = sources_key(read_sources(self.config.rtl))
        hashes["preprocess"] = hashlib.sha256(self.preprocess.key.encode()).hexdigest()
        return Build(
            kind=self.config.kind,
            bitstream=self.bitstream.label if named else None,
            stand_in=self.bitstream.is_stand_in,
            part=self.bitstream.part,
            built=self.bitstream.built if named else None,
            hashes=hashes,
            reports=self.reports,
        )
