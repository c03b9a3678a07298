"""A design that is ready to run: its files read, and checked against each other and the data."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.cache import files_key
from harness.config.design import DesignConfig
from harness.data.dataset import Preprocess
from harness.data.layout import arrange
from harness.designs.bitstream import Bitstream
from harness.designs.clocking import why_not_following
from harness.designs.handoff import Handoff, Ip
from harness.designs.hook_files import HookFiles
from harness.designs.host_side import HostSide
from harness.designs.kinds.base import DmaInterface, Formats, Kind
from harness.designs.metrics import Metrics
from harness.designs.packing import StreamFormat
from harness.errors import UsageError
from harness.golden.answers import Comparison
from harness.record.build import Build, BuildReports
from harness.record.result import Settings
from harness.timing import Timing


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    name: str
    config: DesignConfig
    kind: Kind[Any]
    golden: HostSide
    comparison: Comparison
    bitstream: Bitstream | None
    """None for a design with `fpga = false`, whose `handoff` is empty."""
    handoff: Handoff
    hooks: HookFiles
    interface: DmaInterface | None
    """None where the user's driver talks to the hardware in some other way."""
    input: StreamFormat
    output: StreamFormat
    """Both as the agent gets and returns them."""
    reports: BuildReports
    timing: Timing | None
    rtl: dict[str, bytes] | None
    """The files in the design's `rtl` folder, as they were when the design was prepared."""
    metrics: Metrics | None = None

    def __repr__(self) -> str:
        return f"<Design {self.name}>"

    @property
    def preprocess(self) -> Preprocess:
        return self.golden.preprocess

    @property
    def formats(self) -> Formats:
        return Formats(self.input, self.output)

    @property
    def runs_user_code(self) -> bool:
        return self.kind.runs_user_code

    @property
    def needs_flush_after_flash(self) -> bool:
        """Weight streamers read ahead, so the first image after a flash meets the old weights."""
        return bool(self.interface and self.interface.runtime_weights)

    @property
    def weights(self) -> dict[str, bytes]:
        return self.interface.weights if self.interface else {}

    @property
    def dmas(self) -> tuple[Ip, ...]:
        return self.interface.dmas if self.interface else ()

    @property
    def clock_source(self) -> tuple[str, float] | None:
        """The processor's clock that drives the accelerator, and a clocking wizard's factor."""
        clocks = self.handoff.clocks_mhz
        ip = next(iter(self.dmas or self.handoff.ips.values()), None)
        if ip is None or ip.clock_mhz is None or not clocks:
            return None
        source = self.handoff.clock_nets.get(ip.clock or "", min(clocks))
        return source, ip.clock_mhz / clocks[source]

    def clock_mhz(self, processor_clocks_mhz: dict[str, float]) -> float | None:
        source = self.clock_source
        return source and processor_clocks_mhz[source[0]] * source[1]

    @property
    def built_for_mhz(self) -> float | None:
        return self.clock_mhz(self.handoff.clocks_mhz)

    def check_settings(self, settings: Settings) -> None:
        if settings.clock_mhz is None:
            return
        if not self.config.fpga:
            raise UsageError(
                f"Design {self.name} has `fpga = false`, and so no clock to set.",
                "Leave `clock_mhz` out for this design.",
            )
        why: str | None = "its .hwh names none"
        if source := self.clock_source:
            why = why_not_following(self.handoff, source[0], has_dma=bool(self.dmas))
        if why:
            raise UsageError(
                f"Design {self.name}: `clock_mhz` sets the processor's clock, and {why}.",
                "Leave `clock_mhz` out, and build the design for the clock that you want.",
            )

    def pack(self, pixels: NDArray[Any]) -> bytes:
        arranged = arrange(pixels, self.input.shape)
        assert arranged is not None, "the shapes were checked when the design was prepared"
        return self.input.pack(arranged)

    @property
    def skipped_outputs(self) -> int:
        """The values before each answer. They are dropped as soon as they reach the host."""
        return self.config.stream.skip_outputs

    def pack_outputs(self, outputs: NDArray[Any]) -> bytes:
        """The stream's words for these answers, with zeros for the skipped values."""
        return self.output.pack(np.pad(outputs, ((0, 0), (self.skipped_outputs, 0))))

    def unpack_outputs(self, words: bytes) -> NDArray[Any]:
        return self.output.unpack(words)[:, self.skipped_outputs :]

    def build_record(self) -> Build:
        bitstream = self.bitstream
        named = bitstream if self.kind.build_path else None
        contents = ({"hwh": self.handoff.content} if bitstream else {}) | self.hooks.files
        contents |= {f"weights {name}": content for name, content in self.weights.items()}
        if self.hooks.xclbin:
            contents["xclbin"] = self.hooks.xclbin
        hashes = {"bitstream": bitstream.sha256} if bitstream else {}
        hashes |= {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        if self.golden.model:
            hashes["model"] = self.golden.model.sha256
        if self.config.golden:
            hashes["golden"] = self.golden.reference.sha256
        if self.metrics:
            hashes["metrics"] = self.metrics.sha256
        if self.rtl:
            hashes["rtl"] = files_key(self.rtl)
        hashes["preprocess"] = self.preprocess.sha256
        hashes |= self.golden.sample_hashes
        return Build(
            kind=self.config.kind,
            bitstream=named.label if named else None,
            uses_fpga=self.config.fpga,
            stand_in=bitstream is not None and bitstream.is_stand_in,
            part=bitstream.part if bitstream else None,
            built=named.built if named else None,
            hashes=hashes,
            reports=self.reports,
        )
