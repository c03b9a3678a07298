"""FINN's io_shape_dict, in each dialect from v0.3 to finn-plus. No code of the package is run."""

import ast
import json
import math
import re
from dataclasses import dataclass
from typing import Any

from harness.designs.packing import DataType, StreamFormat
from harness.errors import UsageError

_AS_WRITTEN = "Use the driver as FINN wrote it, with io_shape_dict made of plain values."


@dataclass(frozen=True)
class IoShapes:
    input: StreamFormat
    output: StreamFormat
    input_dma: str
    output_dma: str
    external_weights: int | None
    """None where the dialect does not say."""
    external_weight_shapes: dict[str, list[int]]
    has_runtime_weights: bool
    """Only finn-plus says so."""


def from_python(label: str, source: bytes) -> list[IoShapes]:
    """Every dictionary with io_shape_dict's keys, whatever it is called, and any early driver."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise UsageError(f"{label} is not valid Python: {error}", _AS_WRITTEN) from error
    found = []
    for node in ast.walk(tree):
        entries = _entries(node)
        if {"idt", "ishape_packed"} <= entries.keys():
            found.append(_interpret(label, {k: _value(v) for k, v in entries.items()}))
    return found


def _entries(node: ast.AST) -> dict[str, ast.expr]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return {str(key.value): value for key, value in pairs if isinstance(key, ast.Constant)}
    if isinstance(node, ast.ClassDef) and node.name == "FINNAccelDriver":
        # Up to v0.4 there is no dictionary, and the driver has attributes of the same names.
        attributes = {
            target.attr: each.value
            for each in ast.walk(node)
            if isinstance(each, ast.Assign)
            for target in each.targets
            if isinstance(target, ast.Attribute)
        }
        if isinstance(attributes.get("ishape_packed"), ast.Tuple):
            return attributes
    return {}


def from_settings(label: str, source: bytes) -> list[IoShapes]:
    try:
        information = json.loads(source).get("driver_information")
    except (ValueError, AttributeError) as error:
        raise UsageError(
            f"{label} is not valid JSON: {error}", "Copy the package again."
        ) from error
    if not isinstance(information, dict):
        return []
    if not isinstance(shapes := information.get("io_shape_dict"), dict):
        raise UsageError(
            f"{label} is for a {information.get('driver_type')} driver, which streams no data.",
            "Build the accelerator with its DMAs, not for instrumentation or live FIFO sizing.",
        )
    if "alveo" in str(information.get("platform")):
        raise UsageError(f"{label} is for an Alveo card.", "Build for a Zynq board.")
    return [_interpret(label, shapes | {"runtime_weights": information.get("runtime_weights")})]


def _value(node: ast.expr) -> Any:
    """Whatever is no literal, such as DataType['UINT8'], stays as its source text."""
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item) for item in node.elts]
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)


def _interpret(label: str, entries: dict[str, Any]) -> IoShapes:
    def only(key: str, *, nested: bool = False) -> Any:
        """Since v0.7 each value is a list with an item per stream."""
        value = entries[key]
        items = (
            value
            if isinstance(value, list) and (not nested or isinstance(value[0], list))
            else [value]
        )
        if len(items) != 1:
            raise UsageError(
                f"{label} describes {len(items)} streams in `{key}`, and the `finn` "
                "kind takes one.",
                'Drive this accelerator with a class of your own: kind = "python".',
            )
        return items[0]

    def stream(side: str) -> StreamFormat:
        type_name = re.sub(r"""^.*DataType(\.|\[['"])|['"]\]$""", "", only(f"{side}dt"))
        normal, folded, packed = (
            tuple(int(n) for n in only(f"{side}shape_{form}", nested=True)[1:])
            for form in ("normal", "folded", "packed")
        )
        if min(*normal, *folded) < 1:
            raise ValueError("a shape has an empty axis")
        found = StreamFormat.tight(DataType.named(type_name), normal, folded[-1])
        if math.prod(folded) != found.values or packed != (*folded[:-1], found.word_bytes):
            raise UsageError(
                f"In {label}, {side}shape_normal {normal}, _folded {folded} and _packed {packed} "
                f"do not fit each other and the type {found.type.name}.",
                _AS_WRITTEN,
            )
        return found

    def dma(default: str, *keys: str) -> str:
        return next((str(only(key)) for key in keys if key in entries), default)

    if entries.get("mlo_weight_config"):
        raise UsageError(
            f"{label} describes a multi-layer offload design, which the `finn` kind cannot load.",
            'Drive this accelerator with a class of your own: kind = "python".',
        )
    try:
        count = entries.get("number_of_external_weights")
        weight_shapes = entries.get("external_weights_input_shapes") or {}
        return IoShapes(
            stream("i"),
            stream("o"),
            dma("idma0", "input_dma_name", "idma_names"),
            dma("odma0", "output_dma_name", "odma_names"),
            None if count is None else int(count),
            {name: [int(n) for n in shape] for name, shape in weight_shapes.items()},
            bool(entries.get("runtime_weights")),
        )
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise UsageError(
            f"The io_shape_dict in {label} cannot be read ({type(error).__name__}: {error}).",
            _AS_WRITTEN,
        ) from error
