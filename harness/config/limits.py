"""A table of limits, whose keys are those of the figures; and one limit, with where it was set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainValidator,
    TypeAdapter,
    create_model,
)

from harness.config.values import Table
from harness.judge.figures import LIMITS, Figure, figure_limited_by
from harness.record.result import Judgement

_Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _fraction(value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError("should be a fraction from 0 to 1, such as 0.963 for 96.3%")
    return value


def _one_or_per_source(value: Any) -> Any:
    if value == {}:
        raise ValueError("is an empty table, which would limit nothing")
    kind: Any = dict[str, _Amount] if isinstance(value, dict) else _Amount
    return TypeAdapter(kind).validate_python(value)


def _type_of(figure: Figure) -> Any:
    if figure.domain == "amount" and figure.is_per_source:
        return Annotated[float | dict[str, float], PlainValidator(_one_or_per_source)]
    fraction = Annotated[float, AfterValidator(_fraction)]
    return {"fraction": fraction, "count": NonNegativeInt, "amount": _Amount}.get(
        figure.domain, float
    )


_FIELDS: Any = {key: (_type_of(figure) | None, None) for key, figure in LIMITS.items()}


class Limits(create_model("_Declared", __base__=Table, **_FIELDS)):  # type: ignore[misc]
    """Any other key has to be a limit on one of the design's own `metrics`."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, float] = Field(init=False)


@dataclass(frozen=True)
class Limit:
    key: str
    value: float
    set_in: str
    is_implied: bool = False
    """Nobody set it. It only catches what is surely broken, so to meet it is not to pass."""

    @property
    def figure(self) -> Figure:
        return figure_limited_by(self.key)

    def is_met_by(self, measured: float) -> bool:
        """Written so that NaN meets no limit."""
        return measured >= self.value if self.figure.more_is_better else measured <= self.value

    def describe_miss(self, measured: float) -> str:
        actual, limit = self.figure.texts(measured, self.value)
        side = "below" if self.figure.more_is_better else "above"
        return f"{self.figure.title} is {actual}, {side} the limit of {limit} ({self.set_in})"

    def judgement(self, measured: float, misses: Sequence[str]) -> Judgement:
        if self.is_implied and not misses:
            return Judgement(verdict="not judged", measured=measured, note=f"no {self.key} is set")
        return Judgement(
            verdict="failed" if misses else "passed",
            limit=self.value,
            set_in=self.set_in,
            measured=measured,
            missed=bool(misses),
            note="\n".join(misses),
        )


class Waiver(NamedTuple):
    """It stands in a limit's place where that cannot be applied."""

    why: str
