"""One module for each kind of design. `harness.config.design.KINDS` lists them."""

from pkgutil import resolve_name
from typing import Any

from harness.config.design import KINDS, DesignConfig
from harness.designs.kinds.base import Kind


def kind_of(config: DesignConfig) -> Kind[Any]:
    kind: Kind[Any] = resolve_name(f"{__name__}.{KINDS[config.kind].implementation}")(config)
    return kind
