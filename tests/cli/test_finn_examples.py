"""The shapes of AMD's finn-examples, from `harness init` to a green measurement.

The types and shapes are those in its finn_examples/models.py. Each model is one layer, and the
simulated board computes that layer in NumPy, from the integers that it was sent.
"""

from typing import NamedTuple

import numpy as np
import pytest

from tests.support.builds import write_deploy
from tests.support.networks import Builder
from tests.support.new_labs import initialised, marked


class Stream(NamedTuple):
    type: str
    normal: tuple
    folded: tuple
    word_bytes: int

    def entries(self, side):
        return {
            f"{side}dt": self.type,
            f"{side}shape_normal": (1, *self.normal),
            f"{side}shape_folded": (1, *self.folded),
            f"{side}shape_packed": (1, *self.folded[:-1], self.word_bytes),
        }


class Example(NamedTuple):
    input: Stream
    output: Stream
    model_shape: tuple
    data_shape: tuple
    classes: int
    scale: float = 1
    """What one step of the board's input is to the model."""
    is_marked: bool = False


CLASS = Stream("UINT8", (1,), (1, 1), 1)
RGB = Stream("UINT8", (32, 32, 3), (32, 32, 3, 1), 1)
EXAMPLES = {
    "tfc": Example(
        Stream("UINT8", (784,), (16, 49), 49), CLASS, (1, 28, 28), (28, 28), 10, is_marked=True
    ),
    "cnv": Example(RGB, CLASS, (3, 32, 32), (32, 32, 3), 10, scale=1 / 255),
    "gtsrb": Example(
        RGB, Stream("INT16", (44,), (11, 4), 8), (3, 32, 32), (32, 32, 3), 43, is_marked=True
    ),
    "kws": Example(Stream("INT8", (490,), (49, 10), 10), CLASS, (1, 10, 49), (490,), 12, 0.83),
    "cybersecurity": Example(
        Stream("BIPOLAR", (600,), (15, 40), 5),
        Stream("BIPOLAR", (1,), (1, 1), 1),
        (600,),
        (600,),
        1,
    ),
    "radioml": Example(
        Stream("INT8", (1024, 1, 2), (1024, 1, 1, 2), 2), CLASS, (2, 1024), (1024, 2), 24, 1 / 64
    ),
    "mobilenet": Example(
        Stream("UINT8", (224, 224, 3), (224, 224, 3, 1), 1),
        Stream("UINT16", (1, 1, 5), (1, 1, 5, 1), 2),
        (3, 224, 224),
        (224, 224, 3),
        1000,
        scale=1 / 255,
    ),
}
INPUTS, USED_VALUES = 24, 99
HARDWARE = """
from pathlib import Path
import numpy as np

def scores(images):
    layer = np.load(Path(__file__).with_name("layer.npz"))
    channels_first = np.moveaxis(images, -1, 1) if images.ndim == 4 else images
    return channels_first.reshape(len(images), -1)[:, layer["used"]].astype(int) @ layer["weights"]

def INT16(images, memory): return scores(images)
def BIPOLAR(images, memory): return np.sign(scores(images))
def UINT8(images, memory): return scores(images).argmax(1)
def UINT16(images, memory): return np.argsort(-scores(images), kind="stable")[:, :5]
"""


def write_model(path, example, used, weights):
    net = Builder([1, *example.model_shape])
    signed = int(example.input.type == "INT8")

    def quantise():
        if example.input.type == "BIPOLAR":
            return net.then("BipolarQuant", 1.0)
        return net.then("Quant", example.scale, 0.0, 8.0, signed=signed, narrow=0)

    quantise().then("Flatten").then("Gather", used, axis=1)
    # An odd number of odd weights never sums to 0, which would be neither of the two signs.
    quantised = net.node("Quant", weights, 1.0, 0.0, 3.0, signed=1, narrow=0)
    quantise().then("MatMul", quantised)
    if example.output.type == "BIPOLAR":
        net.then("BipolarQuant", 1.0)
    elif example.output.type.startswith("UINT"):
        net.then("TopK", np.array([example.output.normal[-1]]))
        net.nodes[-1].output.insert(0, "best_scores")
    return marked(net.save(path), example.input.type if example.is_marked else None)


@pytest.mark.long
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_examples_shapes(harness, tmp_path, name):
    example, random = EXAMPLES[name], np.random.RandomState(0)
    used = random.choice(np.prod(example.model_shape), USED_VALUES, replace=False)
    weights = random.choice([-3, -1, 1, 3], (USED_VALUES, example.classes))
    np.savez(tmp_path / "layer.npz", used=used, weights=weights)
    (tmp_path / "hardware.py").write_text(HARDWARE)

    size = (INPUTS, *example.data_shape)
    if example.input.type == "BIPOLAR":  # Its dataset is kept as 0 and 1.
        data = random.randint(0, 2, size, np.uint8)
        codes = 2 * data.astype(int) - 1
    else:
        data = codes = random.randint(0, 256, size, np.uint8).view(example.input.type.lower())
    channels_first = np.moveaxis(codes, -1, 1) if len(example.input.normal) == 3 else codes
    scores = channels_first.reshape(INPUTS, -1)[:, used].astype(int) @ weights
    labels = scores.argmax(1) if example.classes > 1 else (scores[:, 0] > 0).astype(int)
    np.savez(tmp_path / "data.npz", x=data, y=labels)

    entries = example.input.entries("i") | example.output.entries("o")
    lab = initialised(
        harness,
        tmp_path / "lab",
        *("--package", write_deploy(tmp_path / "deploy", entries)),
        *("--model", write_model(tmp_path / "m.onnx", example, used, weights)),
        *("--dataset", tmp_path / "data.npz"),
    )
    result = lab.measure(f"designs.finn.simulation.compute=../hardware.py:{example.output.type}")
    assert (result.passed, result.mismatches, result.accuracy) == (True, 0, 1)
