"""The golden engine's hardware layers against finn-plus's own Python, where nothing overflows."""

import numpy as np

from harness.golden.model import OnnxModel
from tests.finn.builds import run_in_finn


def test_seeded_layers_give_finns_outputs(tmp_path):
    run_in_finn("execute_layers.py", tmp_path, folder=tmp_path)
    paths, wrong = sorted(tmp_path.glob("*.onnx")), []
    for path in paths:
        theirs, model = np.load(path.with_suffix("").with_suffix(".npz")), OnnxModel(path)
        (ours,) = model.runner([model.graph.output], threads=1)(theirs["inputs"])
        if not np.array_equal(ours, theirs["outputs"]):
            wrong.append(path.name)
    assert len(paths) == 288 and not wrong
