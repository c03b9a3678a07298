"""What differs between the kinds of design. The defaults suit a plain .bit with its .hwh."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from harness.config.design import DesignConfig
from harness.designs.build import BuildFiles, read_bitstream_and_handoff
from harness.designs.handoff import AddressRange, Handoff, Ip
from harness.designs.packing import StreamFormat
from harness.designs.stand_in import Block, axi_dma
from harness.errors import Problems
from harness.golden.answers import ScoreForm


class Formats(NamedTuple):
    input: StreamFormat
    output: StreamFormat


class RuntimeWeights(NamedTuple):
    """Weights that the agent writes into an IP's address range after each flash."""

    name: str
    window: AddressRange
    content: bytes


@dataclass(frozen=True)
class DmaInterface:
    """The DMAs that carry a design's streams, as its .hwh describes them."""

    dmas: tuple[Ip, ...]
    """The first one sends the images."""
    runtime_weights: tuple[RuntimeWeights, ...] = ()

    @property
    def weights(self) -> dict[str, bytes]:
        """All weights that are not in the bitstream, by name."""
        return {each.name: each.content for each in self.runtime_weights}


def weights_file(name: str) -> str:
    return f"weights/{name}.bin"


Interface = TypeVar("Interface", bound=DmaInterface | None)


class Kind(ABC, Generic[Interface]):
    """One design's table, interpreted as its `kind` demands."""

    agent_driver: ClassVar[str]
    """Its class in harness.agent.drivers, as "module:Class"."""
    runs_user_code: ClassVar[bool] = False
    """The time of a batch includes the user's Python."""
    binary_scores: ClassVar[ScoreForm] = "dot"
    """What a binary last layer sends, unless the design's `scores` says otherwise."""

    def __init__(self, config: DesignConfig) -> None:
        self.config = config

    @property
    def build_path(self) -> Path | None:
        """None where the design names no build, and so gets a stand-in."""
        return self.config.bitstream

    @property
    def is_generated(self) -> bool:
        """Whether a binary network runs at the pace of the accelerator from `harness rtl`."""
        return False

    def read_build(self, path: Path, problems: Problems) -> BuildFiles:
        return read_bitstream_and_handoff(path, problems)

    def declared_formats(self) -> Formats | None:
        """The stream formats, if the build states them. Otherwise the `stream` table does."""
        return None

    def stream_formats(self, interface: Interface, plain: Formats, problems: Problems) -> Formats:
        """How the agent gets images and returns answers. `plain` has one value in each word."""
        return plain

    def dma_formats(self, interface: Interface, formats: Formats) -> Formats:
        """How the data passes the DMAs, which only a simulated board needs to know."""
        return formats

    def stand_in_dmas(self, input_bits: int, output_bits: int) -> list[Block]:
        """The DMAs in the .hwh of a design that names no build."""
        names = self.config.stream.dma
        if len(set(names)) == 2:
            return [
                axi_dma(input_bits, None, name=names[0]),
                axi_dma(None, output_bits, name=names[1]),
            ]
        return [axi_dma(input_bits, output_bits, name=next(iter(names), None))]

    @abstractmethod
    def find_interface(self, handoff: Handoff, problems: Problems) -> Interface:
        """Finds the DMAs in the .hwh, and checks that they fit the rest of the build."""

    @abstractmethod
    def driver_plan(self, interface: Interface, formats: Formats) -> dict[str, Any]:
        """What the agent's driver needs beyond the sizes of the frames."""
