"""A [designs.NAME] table."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationInfo,
    model_validator,
)
from pydantic.functional_validators import PlainValidator

from harness.config.limits import Limits
from harness.config.values import (
    Duration,
    Hook,
    LabHook,
    LabPath,
    RegisterNumber,
    Table,
    parse_hook,
)


class KindEntry(NamedTuple):
    """What the boards file needs to know of a kind of design, without loading its module."""

    implementation: str
    """Its class in harness.designs.kinds, as "module:Class"."""
    keys: tuple[str, ...]
    """A key that any kind lists here is refused for the kinds that do not."""
    required: tuple[str, ...] = ()


KINDS = {
    "finn": KindEntry("finn:Finn", ("package", "bitstream", "folding")),
    "axi-dma": KindEntry("axi_dma:AxiDma", ("bitstream", "stream", "style")),
    "python": KindEntry(
        "python:Python",
        ("bitstream", "stream", "driver", "fpga", "network_file"),
        required=("driver",),
    ),
}
_KEYS_OF_HARDWARE = (
    *("bitstream", "sha256", "max_age", "id_register", "setup", "clock_mhz"),
    *("reports", "cycles_per_image", "simulation"),
)

Style = Literal["paper", "fast"]
OutputOrder = Literal["model", "channels-last", "channels-first"]
_Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


class StreamConfig(Table):
    dma: Annotated[tuple[str, ...], BeforeValidator(_one_or_more), Field(max_length=2)] = ()
    """One DMA, or the sending and then the receiving one. It is needed where there is a choice."""
    layout: Literal["hwc", "chw"] = "hwc"
    input: str = "UINT8"
    output: str = "INT16"
    answer: Literal["scores", "class"] = "scores"
    outputs: PositiveInt | None = None
    """Scores per image, where the hardware emits more than the reference has."""
    skip_outputs: NonNegativeInt = 0
    """Values before each image's scores, such as a header or a counter, which are dropped."""
    input_per_beat: PositiveInt | None = None
    output_per_beat: PositiveInt | None = None
    """By default a beat holds as many values as fit."""
    tlast: Literal["batch", "image"] = "batch"


class CompareConfig(Table):
    by: Literal["scores", "class"] | None = None
    """By default, the scores where both sides have them."""
    fraction_bits: Annotated[int, Field(ge=0, le=52)] | None = None
    tolerance_lsb: NonNegativeInt = 0
    atol: _Tolerance = 0
    rtol: _Tolerance = 0
    """A score may be off by atol + rtol * |golden|, in the model's units."""
    ties: Literal["lowest", "any"] = "lowest"
    top_k: PositiveInt | None = None
    """The board names that many classes, the best first. By default a model's TopK says so."""
    order: OutputOrder | None = None
    """In which the board sends a feature map. By default FINN's driver says, else the model."""


class IdRegister(Table):
    ip: str
    offset: Annotated[RegisterNumber, Field(ge=0, multiple_of=4)] = 0
    value: Annotated[RegisterNumber, Field(ge=0, lt=2**32)]


class SimulationConfig(Table):
    """What only the design's author can tell a simulated board about the hardware."""

    compute: LabHook | None = None
    on_write: LabHook | None = None
    blocks: tuple[str, ...] = ()
    """The IP of the stand-in for a design that names no build, beside its DMA."""
    id_value: RegisterNumber | None = None
    latency_cycles: PositiveInt | None = None
    """The pipeline's depth: from an image's first value to its answer, at least one interval."""
    fails_above_mhz: PositiveFloat | None = None
    """Above this clock some answers are wrong, and far above it the design hangs."""
    tlast: Literal["batch", "image"] | None = None


def _known_kind(name: str) -> str:
    if name not in KINDS:
        *others, last = map(repr, KINDS)
        raise ValueError(f"should be {', '.join(others)} or {last}")
    return name


def _preprocess(text: Any, info: ValidationInfo) -> str | Hook:
    if text in ("none", "clahe-y"):
        return str(text)
    if hook := parse_hook(text, info):
        return hook
    raise ValueError('should be "none", "clahe-y" or "file.py:function"')


def _golden(text: Any, info: ValidationInfo) -> Hook | Path:
    if isinstance(text, str) and text.lower().endswith((".npy", ".csv")):
        folder: Path = (info.context or {}).get("folder", Path())
        return folder / Path(text).expanduser()
    if hook := parse_hook(text, info):
        return hook
    raise ValueError('should be "file.py:function", or a .npy or .csv of expected outputs')


def _rising(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("should be [lowest, highest]")
    return bounds


def _time_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError('should be a time zone, such as "UTC" or "Europe/Berlin"') from error


class DesignConfig(Table):
    kind: Annotated[str, AfterValidator(_known_kind)]

    package: LabPath | None = None
    bitstream: LabPath | None = None
    stream: StreamConfig = StreamConfig()
    driver: LabHook | None = None
    fpga: bool = True
    """If it is false, nothing is flashed, and the driver computes on the board's processor."""
    network_file: Annotated[str, StringConstraints(pattern=r"^[\w-]+\.npz$")] | None = None
    """The name under which the driver finds a binary `model` beside itself, as numpy arrays."""
    setup: LabHook | None = None
    files: tuple[LabPath, ...] = ()
    timeout_s: PositiveFloat = 10
    clock_mhz: PositiveFloat | None = None
    """The accelerator's clock. By default it is the one in the .hwh."""
    batch: PositiveInt | None = None
    """Images in each transfer. By default the harness chooses it from the design's speed."""

    style: Style | None = None
    """Of the accelerator that `harness rtl` generates for the model."""
    target_fps: Annotated[float, Field(ge=1)] | None = None
    rtl: LabPath | None = None
    """Generated files to simulate and estimate as they are. By default they are made anew."""

    model: LabPath | None = None
    stages: LabPath | None = None
    """FINN's intermediate_models folder."""
    golden: Annotated[Hook | Path, PlainValidator(_golden)] | None = None
    preprocess: Annotated[str | Hook, PlainValidator(_preprocess)] = "none"
    cache_inputs: Annotated[tuple[LabPath, ...], BeforeValidator(_one_or_more)] | None = None
    """All that the `golden` and `preprocess` functions read. Without it they run every time."""
    function_timeout_s: Annotated[float, Field(gt=0, le=1e6)] = 600
    """The deadline for each call of those functions."""
    image_size: tuple[PositiveInt, PositiveInt] | None = None
    input_range: Annotated[tuple[float, float], AfterValidator(_rising)] | None = None
    scores: Literal["dot", "popcount"] | None = None
    compare: CompareConfig = CompareConfig()
    classifies: bool | None = None
    """Whether the highest output is a class. By default the labels and the reference tell."""
    metrics: LabHook | None = None

    sha256: Annotated[str, StringConstraints(pattern="^[0-9a-fA-F]{64}$")] | None = None
    max_age: Duration | None = None
    build_timezone: Annotated[str, AfterValidator(_time_zone)] | None = None
    """Of the build machine, whose local time is the .bit's date. By default this host's."""
    id_register: IdRegister | None = None

    reports: Annotated[tuple[LabPath, ...], BeforeValidator(_one_or_more)] = ()
    folding: tuple[tuple[PositiveInt, PositiveInt], ...] | None = None
    cycles_per_image: PositiveInt | None = None
    simulation: SimulationConfig = SimulationConfig()
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        own = KINDS[self.kind]
        for key in (key for kind in KINDS.values() for key in kind.keys):
            if key in self.model_fields_set and key not in own.keys:
                raise ValueError(f'is of the kind "{self.kind}", which takes no `{key}`')
        for key in own.required:
            if getattr(self, key) is None:
                raise ValueError(f'is of the kind "{self.kind}", which needs a `{key}`')
        for key in () if self.fpga else _KEYS_OF_HARDWARE:
            if key in self.model_fields_set:
                raise ValueError(f"has `fpga = false`, and so takes no `{key}`")
        if "package" in own.keys and self.bitstream and not self.package:
            raise ValueError("has a `bitstream`, which needs the `package` that it is one of")
        if self.model is None and self.golden is None:
            raise ValueError("needs a `model` or a `golden` to compare the board's answers with")
        names_classes = self.compare.top_k or "class" in (self.compare.by, self.stream.answer)
        if self.classifies is False and (names_classes or self.limits.min_accuracy is not None):
            raise ValueError(
                "has `classifies = false`, and yet compares classes or limits accuracy"
            )
        if self.style and self.model is None:
            raise ValueError("has a `style`, which needs a `model` to generate from")
        if self.style == "fast" and self.target_fps is None:
            raise ValueError('has `style = "fast"`, which needs a `target_fps`')
        if self.target_fps and self.style != "fast":
            raise ValueError('has a `target_fps`, which needs `style = "fast"`')
        if self.rtl and self.style is None:
            raise ValueError("has an `rtl` folder, which needs the `style` it was generated in")
        return self
