"""A design from a model alone, which is rehearsed on a stand-in bitstream."""

import numpy as np

from harness.data.dataset import Dataset
from harness.designs.input_range import marked_type
from harness.designs.new_lab.draft import Draft, Key
from harness.golden.grids import sums_grid
from harness.golden.last_layer import find_last_layer
from harness.golden.model import OnnxModel

REHEARSAL = (
    "There is no .bit yet, so this lab rehearses on a stand-in, which only a simulated board "
    "takes. That tests the model, the data and the lab, and nothing of the hardware. Once the "
    "build has finished, run `harness init` on it."
)

_FINN_STAND_IN_TYPES = ("UINT8", "INT16")


def draft_rehearsal(
    model: OnnxModel, dataset: Dataset | None, input_type: str | None = None
) -> Draft:
    types = (input_type or _input_type(model, dataset), _output_type(model))
    if types == _FINN_STAND_IN_TYPES:
        keys = {"kind": Key("finn", REHEARSAL)}
    else:  # A `finn` design takes other types only from a package's driver.
        keys = {"kind": Key("axi-dma", REHEARSAL)}
        keys |= {"stream.input": Key(types[0]), "stream.output": Key(types[1])}
        keys["stream.input_per_beat"] = Key(1)
    return Draft("rehearsal", keys | {"model": Key(model.path)})


def likely_stream_types(model: OnnxModel | None, dataset: Dataset | None) -> tuple[str, str]:
    """An input type that holds the data, and an output type that holds the model's scores."""
    if model:
        return _input_type(model, dataset), _output_type(model)
    sent = _stored_type(dataset) if dataset else "UINT8"
    return sent, "FLOAT32" if sent == "FLOAT32" else "INT16"


def _input_type(model: OnnxModel, dataset: Dataset | None) -> str:
    if marked := marked_type(model):
        return marked.name
    if dataset is None:
        return "UINT8" if len(model.input_shape) == 3 else "FLOAT32"
    return _stored_type(dataset)


def _stored_type(dataset: Dataset) -> str:
    stored = dataset.original(0).image.dtype
    return stored.name.upper() if np.issubdtype(stored, np.integer) else "FLOAT32"


def _output_type(model: OnnxModel) -> str:
    if (last := find_last_layer(model.graph)) is None:
        return "FLOAT32"
    layer = model.graph.producer(last.sums)
    sums = sums_grid(model.graph, layer) if layer else None
    return "INT16" if sums and sums.largest < 2**15 else "INT32"
