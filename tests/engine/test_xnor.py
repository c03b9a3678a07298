import numpy as np
import pytest

from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.data.layout import InputScale
from harness.designs.host_side import host_side
from harness.errors import UsageError
from harness.golden.last_layer import find_last_layer
from harness.golden.model import OnnxModel
from harness.xnor.engine.xnor import XnorEngine
from harness.xnor.network.cycles import finn_timing
from harness.xnor.network.from_graph import NotBinaryError, binary_network
from tests.golden.test_models import RANGES
from tests.support.labs import run_pytest
from tests.support.networks import Builder, random_binary_network
from tests.support.paths import GTSRB_TEST, MODELS, ROOT, needs_shared

RAW = InputScale((0, 255), (0, 255))


def assert_equal_to_golden(path, scale):
    model = OnnxModel(path)
    pixels = np.random.RandomState(0).randint(0, 256, (70, *model.input_shape), np.uint8)
    pixels[:2] = np.reshape([0, 255], (2, *[1] * (pixels.ndim - 1)))  # the largest sums
    last = find_last_layer(model.graph)
    (sums,) = model.runner([last.sums])(scale(pixels))
    dot_products = XnorEngine(binary_network(model.graph, scale)).dot_products(pixels, threads=2)
    assert len(np.unique(sums, axis=0)) > 1
    assert np.array_equal(last.dot_to_sums(dot_products), sums)


@pytest.mark.parametrize("seed", range(40))
def test_random_networks(tmp_path, seed):
    assert_equal_to_golden(random_binary_network(tmp_path / "m.onnx", seed), RAW)


@pytest.mark.parametrize(
    "path", [path for path in RANGES if "2W2A" not in path.name], ids=lambda path: path.name
)
def test_shipped_and_sample_models(path):
    assert_equal_to_golden(path, InputScale((0, 255), RANGES[path]))


def test_a_streamlined_convolutional_network(tmp_path):
    random, bit = np.random.RandomState(0), {"out_dtype": "BINARY", "data_layout": "NHWC"}
    net = Builder([1, 2, 9, 9]).then("Transpose", perm=[0, 2, 3, 1])
    net.then("Im2Col", input_shape="(1,9,9,2)", kernel_size=[2, 2], stride=[1, 1])
    net.then("MatMul", random.choice([-1.0, 1.0], (8, 20)))
    net.then("MultiThreshold", random.randint(-50, 200, (20, 1)).tolist(), **bit)
    net.then("MaxPoolNHWC", kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)
    net.then("Im2Col", input_shape="(1,4,4,20)", kernel_size=[3, 3], stride=[1, 1])
    net.then("XnorPopcountMatMul", random.randint(0, 2, (180, 9)).tolist())
    net.then("MultiThreshold", random.randint(86, 95, (9, 1)).tolist(), **bit)
    net.then("Reshape", np.array([1, -1])).then(
        "XnorPopcountMatMul", random.randint(0, 2, (36, 4)).tolist()
    )
    assert_equal_to_golden(net.save(tmp_path / "m.onnx"), RAW)


def test_a_padded_convolution_is_left_to_the_golden_model(tmp_path):
    net = Builder([1, 1, 4, 4]).then("Conv", np.ones((2, 1, 3, 3)), pads=[1] * 4)
    net.then("BipolarQuant", 1.0).then("Flatten").then("MatMul", np.ones((32, 2)))
    with pytest.raises(NotBinaryError, match="Conv_0 is padded"):
        binary_network(OnnxModel(net.save(tmp_path / "m.onnx")).graph, RAW)


def shipped(name):
    return binary_network(
        OnnxModel(MODELS / name).graph, InputScale((0, 255), RANGES[MODELS / name])
    )


def test_finns_cycles():
    network = shipped("xnor-f.onnx")
    foldings = {
        64.57: [(4, 1), (4, 4), (4, 4), (1, 1)],
        212.59: [(8, 1), (8, 8), (8, 8), (1, 1)],
        425.17: [(16, 1), (16, 16), (4, 16), (1, 1)],
        637.76: [(8, 3), (16, 16), (4, 16), (1, 1)],
    }
    for fps, folding in foldings.items():
        assert round(1e8 / finn_timing(network, folding).interval, 2) == fps
    assert finn_timing(network, foldings[637.76]).latency == 156800 + 80000 + 25600 + 22016
    with pytest.raises(
        UsageError, match=r"layer 4's PE of 2 does not divide 43.\nFix: Use one of 1, 43"
    ):
        finn_timing(network, [(8, 3), (16, 16), (4, 16), (2, 1)])


@pytest.mark.long
@pytest.mark.parametrize("processor", ["haswell", "generic"])
def test_without_avx_512(tmp_path, processor):
    chosen = {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_CACHE_DIR": str(tmp_path),
    }
    run = run_pytest(ROOT, __file__, "-k", "random_networks or shipped", env=chosen)
    assert (run.status, len(list(tmp_path.rglob("*.nbc"))) > 0) == (0, True)


@needs_shared
@pytest.mark.long
@pytest.mark.parametrize("design", ["custom", "finn"])
def test_all_of_gtsrb(design):
    dataset = open_dataset(str(GTSRB_TEST), synthetic_by_default=False)
    golden = host_side(LabConfig(ROOT / "boards.toml").design(design), dataset)
    pixels = golden.pixels(dataset)
    expected = golden.reference.answers(dataset, pixels)
    dot_products = XnorEngine(golden.network).dot_products(pixels.transpose(0, 3, 1, 2), threads=2)
    as_sent = dot_products if design == "custom" else (dot_products + 512) // 2
    assert np.array_equal(as_sent, expected.scores)
    assert dataset.accuracy_of(expected.classes) >= 0.982
