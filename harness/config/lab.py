"""The whole boards file, checked."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field, ValidationError

from harness.config.board import BoardConfig
from harness.config.design import DesignConfig
from harness.config.document import Document, Key, read_document
from harness.config.explain import explain, nearest
from harness.config.instrument import InstrumentConfig, Outlet
from harness.config.limits import Limit, Limits
from harness.config.values import LabPath, Table
from harness.errors import Problems, UsageError
from harness.judge.figures import LIMITS
from harness.record.result import Settings

_T = TypeVar("_T", bound=Table)

# Names become folders, test ids and patterns on the command line.
_NAME = re.compile(r"(?!all$)\w[\w.-]{0,63}")


class _TopLevel(Table):
    dataset: str | None = None
    history: LabPath | None = None
    require_hardware: bool = False
    boards: dict[str, dict[str, Any]] = Field(default_factory=dict)
    designs: dict[str, dict[str, Any]] = Field(default_factory=dict)
    instruments: dict[str, dict[str, Any]] = Field(default_factory=dict)


class LabConfig:
    """Every key is checked at once. An unset ${VAR} matters only to a table that gets used."""

    def __init__(self, path: Path, settings: Sequence[str] = ()) -> None:
        self._document = read_document(path, settings)
        self.path = path
        problems = Problems()
        top = _validate(self._document, (), _TopLevel, self._document.values, problems)
        problems.raise_any()
        if top is None:
            raise next(self._unset_variables(("require_hardware",)))
        self._top = top
        self.require_hardware = top.require_hardware
        self._boards = self._tables("boards", BoardConfig, problems)
        self._designs = self._tables("designs", DesignConfig, problems)
        self._instruments = self._tables("instruments", InstrumentConfig, problems)
        for name, board in self._boards.items():
            if board is not None:
                self._check_references(name, board, problems)
        self._check_limits(problems)
        problems.raise_any()

    @property
    def board_names(self) -> list[str]:
        return list(self._boards)

    @property
    def design_names(self) -> list[str]:
        return list(self._designs)

    @property
    def dataset(self) -> str | None:
        Problems(self._unset_variables(("dataset",))).raise_any()
        if self._top.dataset in (None, "gtsrb", "synthetic"):
            return self._top.dataset
        return str(self.path.parent / Path(self._top.dataset).expanduser())

    def dataset_name(self, given: str | os.PathLike[str] | None) -> str | None:
        return os.fspath(given) if given else os.environ.get("HARNESS_DATASET") or self.dataset

    @property
    def history(self) -> Path | None:
        """Where runs are kept for their history, if not only among the results."""
        Problems(self._unset_variables(("history",))).raise_any()
        return self._top.history

    def is_simulated(self, name: str) -> bool:
        board = self._boards[name]
        return board.simulated if board else not {"host", "labgrid"} & self._top.boards[name].keys()

    def board(self, name: str) -> BoardConfig:
        return self._usable("boards", name, self._boards)

    def design(self, name: str) -> DesignConfig:
        return self._usable("designs", name, self._designs)

    def instrument(self, name: str) -> InstrumentConfig:
        return self._usable("instruments", name, self._instruments)

    def outlets(self, board: str) -> list[Outlet]:
        return self._wiring(board).outlets

    def is_shared(self, instrument: str) -> bool:
        """Whether more than one power source of the lab reads it."""
        sources = (source for board in self._boards.values() if board for source in board.power)
        return sum(getattr(source, "instrument", None) == instrument for source in sources) > 1

    def settings(self, design: str) -> Settings:
        config = self.design(design)
        return Settings(clock_mhz=config.clock_mhz, batch=config.batch)

    def limits(self, board_name: str, design_name: str) -> dict[str, Limit]:
        """The design's limits, overridden by the board's, and then by the board's for it.

        One for a single power source has the key "max_watts.SOURCE".
        """
        board = self.board(board_name)
        layers = {
            ("designs", design_name, "limits"): self.design(design_name).limits,
            ("boards", board_name, "limits"): board.limits,
            ("boards", board_name, "design_limits", design_name): board.design_limits.get(
                design_name, Limits()
            ),
        }
        limits = {
            key: Limit(key, figure.default_limit, f"the default of {key}")
            for key, figure in LIMITS.items()
            if figure.default_limit is not None
        }
        for table, layer in layers.items():
            for key, value in layer:
                if isinstance(value, dict):
                    for source, number in value.items():
                        where = self._document.where((*table, key, source))
                        limits[f"{key}.{source}"] = Limit(key, number, where)
                elif value is not None:
                    limits = {name: limit for name, limit in limits.items() if limit.key != key}
                    limits[key] = Limit(key, value, self._document.where((*table, key)))
        return limits

    def unknown(self, kind: str, name: str, names: list[str]) -> UsageError:
        cause = f"{self.path} has no {kind} {name!r}."
        if not names:
            return UsageError(cause, f"Add a [{kind}s.NAME] table to it.")
        return UsageError(
            cause, f"The nearest is {nearest(name, names)}; it has {', '.join(names)}."
        )

    def _wiring(self, board: str) -> BoardConfig:
        """Its power keys, also where the table awaits a variable: another job may be using it."""
        table = self._top.boards[board]
        wiring = {key: table[key] for key in ("power", "power_cycle") if key in table}
        try:
            return BoardConfig.model_validate({"simulated": True, **wiring})
        except ValidationError:
            return BoardConfig(simulated=True)

    def _tables(self, section: str, table: type[_T], problems: Problems) -> dict[str, _T | None]:
        tables: dict[str, dict[str, Any]] = getattr(self._top, section)
        for name in tables:
            if not _NAME.fullmatch(name):
                problems.add(
                    f"{self._document.where((section, name))} has a name that cannot be used.",
                    "Use up to 64 letters, digits, dots, dashes and underscores, and not `all`.",
                )
        return {
            name: _validate(self._document, (section, name), table, values, problems)
            for name, values in tables.items()
        }

    def _check_references(self, name: str, board: BoardConfig, problems: Problems) -> None:
        references = [
            ("design", design) for design in (*(board.designs or ()), *board.design_limits)
        ]
        references += [("instrument", outlet.instrument) for outlet in board.outlets]
        for kind, other in references:
            known = list(getattr(self._top, f"{kind}s"))
            if other not in known and "${" not in other:
                cause = (
                    f"{self._document.where(('boards', name))} names the unknown {kind} {other!r}."
                )
                problems.add(cause, self.unknown(kind, other, known).fix)

    def _check_limits(self, problems: Problems) -> None:
        """A limit that no run of this lab could ever apply would pass for one that holds."""
        everywhere, every_design = self.board_names, self.design_names
        for name, design in self._designs.items():
            if design:
                self._check_table(
                    ("designs", name, "limits"), design.limits, everywhere, [name], problems
                )
        for name, board in self._boards.items():
            if board:
                self._check_table(
                    ("boards", name, "limits"), board.limits, [name], every_design, problems
                )
                for other, limits in board.design_limits.items():
                    self._check_table(
                        ("boards", name, "design_limits", other), limits, [name], [other], problems
                    )

    def _check_table(
        self, table: Key, limits: Limits, boards: list[str], designs: list[str], problems: Problems
    ) -> None:
        has_metrics = any("metrics" in self._top.designs.get(name, ()) for name in designs)
        for key in limits.model_extra or ():
            if not (has_metrics and key.startswith(("min_", "max_"))):
                problems.add(
                    f"{self._document.where((*table, key))} is an unknown key.",
                    f"The nearest key is `{nearest(key, LIMITS)}`.",
                )
        sources = {source for board in boards for source in self._wiring(board).source_names}
        for key, value in limits:
            where = self._document.where((*table, key))
            if value is None or key not in LIMITS or not boards:
                continue
            for source in set(value if isinstance(value, dict) and sources else ()) - sources:
                problems.add(
                    f"{where} is set for the unknown power source {source!r}.",
                    f"The nearest is {nearest(source, sources)}; a source goes by its `name`.",
                )
            # --set may take a board's sources away for one run, and leave the file's limits idle.
            is_set = self._document.is_overridden
            is_idle = any(is_set(("boards", board, "power")) for board in boards)
            if (is_set((*table, key)) or not is_idle) and (lacking := _lacking_for(key, sources)):
                problems.add(
                    f"{where} can never apply, since no board that it is for has {lacking}.",
                    "Add that to a board's `power`, or remove the limit.",
                )

    def _usable(self, section: str, name: str, tables: dict[str, _T | None]) -> _T:
        if name not in tables:
            raise self.unknown(section.removesuffix("s"), name, list(tables))
        Problems(self._unset_variables((section, name))).raise_any()
        table = tables[name]
        assert table is not None, "only an unset variable leaves a table unchecked"
        return table

    def _unset_variables(self, table: Key) -> Iterator[UsageError]:
        for key, variable in self._document.unset_variables.items():
            if key[: len(table)] == table:
                yield UsageError(
                    f"{self._document.where(key)} uses ${{{variable}}}, which is not set.",
                    f"Export {variable}, or give that key with --set.",
                )


def _lacking_for(limit: str, sources: set[str]) -> str | None:
    figure = LIMITS[limit]
    if figure.rests_on == "temperature" and "onboard" not in sources:
        return "the source onboard, which reads the thermometer"
    if figure.key == "source_difference" and len(sources) < 2:
        return "two power sources"
    return "a power source" if figure.is_per_source and not sources else None


def _validate(
    document: Document, key: Key, table: type[_T], values: dict[str, Any], problems: Problems
) -> _T | None:
    try:
        return table.model_validate(values, context={"folder": document.path.parent})
    except ValidationError as error:
        for finding in error.errors():
            awaits_variable = (*key, *finding["loc"]) in document.unset_variables
            if finding["type"] == "extra_forbidden" or not awaits_variable:
                problems.append(explain(document, key, table, finding))
        return None
