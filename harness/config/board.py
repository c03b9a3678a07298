"""A [boards.NAME] table."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    model_validator,
)

from harness.config.instrument import InstrumentSource, Outlet
from harness.config.limits import Limits
from harness.config.recording import read_recording
from harness.config.values import LabPath, RegisterNumber, Table, from_lab_folder
from harness.errors import UsageError

Fault = Literal[
    "weight-bit-flip",
    "stuck-output-bit",
    "swapped-channels",
    "wrong-layout",
    "signed-input",
    "output-byte-order",
    "constant-output",
    "dropped-frame",
    "stale-state",
    "dma-hang",
    "slow-clock",
    "throttling",
    "high-power",
    "power-bursts",
    "flash-failure",
    "link-drop",
    "frozen",
    "boot-failure",
    "missing-sensor",
    "frozen-sensor",
    "zero-sensor",
    "disk-full",
]

FabricKind = Literal["engine", "rtl", "golden answers", "hook", "empty"]
"""What computes a simulated board's answers. It is "empty" after an unknown bitstream."""

RTL_FABRIC = "RTL under Verilator"
"""What a simulated board with `fabric = "rtl"` says computes its answers."""

_SIMULATOR_KEYS = ("faults", "fabric", "simulator")
_ADDRESS_KEYS = ("port", "user", "key_file", "jump", "host_key", "password_env", "console")


class SimulatorConfig(Table):
    kernel: Literal["vendor", "mainline"] = "vendor"
    """Their drivers lay the sensors out differently."""
    recording: LabPath | None = None
    """A file from `harness doctor --save`, whose sensors, versions and memory the board takes."""
    cma_mib: PositiveInt = 512
    cma_free_mib: PositiveInt | None = None
    """What /proc/meminfo shows as free at most, as when the page cache has borrowed the rest."""
    cma_address: RegisterNumber = 0x1000_0000  # low enough for the DDR of any PYNQ board
    link_mb_s: PositiveFloat | None = None
    """Each way, between the host and the agent. By default it is as fast as the host makes it."""

    @model_validator(mode="before")
    @classmethod
    def _takes_the_recorded_memory(cls, values: Any, info: ValidationInfo) -> Any:
        path = values.get("recording") if isinstance(values, dict) else None
        if not isinstance(path, str | Path):
            return values
        sizes = {}
        # A recording that is damaged, or yet to be made, stops only a run that uses this board.
        with suppress(UsageError):
            memory = read_recording(from_lab_folder(Path(path), info)).memory_bytes
            sizes = {"cma_mib": memory.get("CmaTotal"), "cma_free_mib": memory.get("CmaFree")}
        return {key: max(1, size >> 20) for key, size in sizes.items() if size is not None} | values

    @model_validator(mode="after")
    def _has_one_source_of_sensors(self) -> Self:
        if self.recording and "kernel" in self.model_fields_set:
            raise ValueError("gets its sensors from `recording`, and so takes no `kernel`")
        return self


class LabgridConfig(Table):
    coordinator: str
    place: str | None = None
    tags: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _names_a_place_or_tags(self) -> Self:
        if not (self.place or self.tags):
            raise ValueError("needs a `place` or `tags`")
        return self


class SwitchCommand(Table):
    command: Annotated[tuple[str, ...], Field(min_length=1)]
    """It switches the board off and on again."""


def _switch(value: Any) -> Outlet | SwitchCommand:
    is_command = isinstance(value, dict) and "command" in value
    return (SwitchCommand if is_command else Outlet).model_validate(value)


def _source(value: Any) -> str | InstrumentSource:
    if isinstance(value, dict):
        return InstrumentSource.model_validate(value)
    if value != "onboard":
        raise ValueError('should be "onboard", or { instrument = "NAME", channel = 1 }')
    return "onboard"


class BoardConfig(Table):
    simulated: bool = False
    """The run starts one, unless `host` says where `harness sim` serves it."""
    faults: tuple[Fault, ...] = ()
    fabric: Literal["engine", "rtl"] = "engine"
    """What computes a simulated board's answers: software at the design's pace, or its Verilog."""
    simulator: SimulatorConfig = SimulatorConfig()

    host: Annotated[str, Field(min_length=1)] | None = None
    labgrid: LabgridConfig | None = None
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    user: str | None = None
    key_file: LabPath | None = None
    jump: str | None = None
    host_key: str | None = None
    password_env: str | None = None

    console: Annotated[str, Field(min_length=1)] | None = None
    """The serial console, as a pyserial URL."""

    part: str | None = None
    designs: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    power: tuple[Annotated[str | InstrumentSource, PlainValidator(_source)], ...] = ("onboard",)
    rail_map: LabPath | None = None
    ignore_sensors: tuple[str, ...] = ()
    power_cycle: Annotated[Outlet | SwitchCommand, PlainValidator(_switch)] | None = None
    boot_timeout_s: PositiveFloat = 180
    limits: Limits = Limits()
    design_limits: dict[str, Limits] = Field(default_factory=dict)

    @property
    def is_remote(self) -> bool:
        """Else the run starts it, as a simulated board."""
        return bool(self.host or self.labgrid)

    @property
    def source_names(self) -> list[str]:
        return [source if isinstance(source, str) else source.source for source in self.power]

    @property
    def outlets(self) -> list[Outlet]:
        return [each for each in (*self.power, self.power_cycle) if isinstance(each, Outlet)]

    @model_validator(mode="after")
    def _names_each_source_once(self) -> Self:
        if len(set(self.source_names)) < len(self.power):
            raise ValueError("has two power sources of one name; give one of them a `name`")
        return self

    @model_validator(mode="after")
    def _is_simulated_or_has_a_host(self) -> Self:
        if self.host and self.labgrid:
            raise ValueError("gets its address from `labgrid`, and so takes no `host`")
        if not (self.simulated or self.is_remote):
            raise ValueError("needs a `host`, or `simulated = true`")
        foreign = _SIMULATOR_KEYS if self.is_remote else _ADDRESS_KEYS
        if given := [key for key in foreign if key in self.model_fields_set]:
            raise ValueError(
                f"has {'a' if self.is_remote else 'no'} `host`, and so takes no `{given[0]}`"
            )
        return self
