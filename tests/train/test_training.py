import json

import numpy as np
import pytest

from harness.data.choose import open_training_set
from harness.data.layout import InputScale
from harness.data.preprocess import BuiltIn
from harness.data.synthetic import synthetic_set
from harness.golden.model import OnnxModel
from harness.golden.rounding import threshold_margins
from harness.xnor.train.tracks import held_out_for_validation
from tests.support.gtsrb import encoded, write_zip

torch = pytest.importorskip("torch", reason="PyTorch, the `train` extra, is not installed")


@pytest.fixture
def training_set(tmp_path):
    data, files, rows = synthetic_set(), {}, ["ClassId,Path"]
    for index in range(43 * 3):
        label = data.labels[index]
        name = f"Train/{label}/{label:05}_{index // 86:05}_{index:05}.png"
        files[name] = encoded(data.original(index).image, ".png")
        rows.append(f"{label},{name}")
    return write_zip(tmp_path / "train.zip", files | {"Train.csv": "\n".join(rows)})


def test_whole_tracks_are_held_out(training_set):
    dataset = open_training_set(str(training_set))
    held_out = held_out_for_validation(dataset)
    tracks = np.array([name[:11] for name in dataset.names])
    assert not set(tracks[held_out]) & set(tracks[~held_out])
    assert set(dataset.labels[held_out]) == set(dataset.labels[~held_out]) == set(range(43))


def test_the_papers_recipe_fills_each_class_up_and_keeps_the_originals():
    from harness.xnor.train.recipes import PapersLessons, unit_range

    pixels, labels = torch.randint(256, (7, 32, 32, 3)).byte(), torch.tensor([0, 1, 1, 2, 2, 2, 2])
    lessons = PapersLessons(pixels, labels, 100)
    images, shown = map(torch.cat, zip(*lessons.epoch(), strict=True))
    assert shown.bincount().tolist() == [100] * 3
    distances = torch.cdist(images.flatten(1).double(), unit_range(pixels).flatten(1).double())
    assert (distances < 0.01).sum(0).tolist() == [1] * 7
    assert lessons.loss(torch.tensor([[2.0, 0.0, -0.5]]), torch.tensor([0])) == pytest.approx(
        1.25 / 3
    )


@pytest.mark.parametrize(
    ("network", "input_range", "options"),
    [("c", (-1, 1), "--recipe=paper --images-per-class=3"), ("f", (0, 1), "--all-tracks")],
)
def test_the_exported_file_computes_what_was_trained(
    harness, training_set, tmp_path, network, input_range, options
):
    from harness.xnor.train.model import XnorNet

    out = tmp_path / "model.onnx"
    printed = harness(
        "train",
        network,
        "--dataset",
        training_set,
        "--out",
        out,
        "--epochs=2",
        "--json",
        *options.split(),
    )
    assert (printed.status, json.loads(printed.out)["epochs"]) == (0, 2)

    trained = XnorNet(network).double().eval()
    trained.load_state_dict(torch.load(out.with_suffix(".checkpoint"))["model"])
    pixels = synthetic_set().pixels(BuiltIn((32, 32), clahe=True))[:32].transpose(0, 3, 1, 2)
    model, scale = OnnxModel(out), InputScale((0, 255), input_range)
    expected = trained(torch.from_numpy(pixels / 127.5 - 1)).detach().numpy()
    assert np.allclose(model.runner([model.graph.output])(scale(pixels))[0], expected, atol=1e-4)
    assert min(layer.steps.min() for layer in threshold_margins(model.graph, scale)) > 0.499


def test_a_stopped_training_resumes_to_the_same_weights(training_set, tmp_path):
    from harness.errors import UsageError
    from harness.xnor.train.fit import Recipe, fit

    def train(checkpoint, on_epoch=lambda _epoch: None, seed=3):
        dataset = open_training_set(str(training_set))
        recipe, cpu = Recipe("c", 2, seed), torch.device("cpu")
        return fit(recipe, dataset, tmp_path / checkpoint, cpu, lambda *_: None, on_epoch)

    def stop(_epoch):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        train("stopped", stop)
    assert torch.equal(train("stopped").model.weight, train("whole").model.weight)
    with pytest.raises(UsageError, match="another seed"):
        train("whole", seed=4)
