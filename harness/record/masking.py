"""A record as it may be stored: with no hidden value in any of its texts."""

from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel

from harness.hidden import masked

_Model = TypeVar("_Model", bound=BaseModel)


def masked_copy(model: _Model) -> _Model:
    """A field with fixed choices stays as it is, or the record could not be read again."""
    fields = type(model).model_fields
    free = (name for name, field in fields.items() if not _has_choices(field.annotation))
    return model.model_copy(update={name: _masked(getattr(model, name)) for name in free})


def _masked(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return masked_copy(value)
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    return masked(value) if isinstance(value, str) else value


def _has_choices(annotation: Any) -> bool:
    return get_origin(annotation) is Literal or any(map(_has_choices, get_args(annotation)))
