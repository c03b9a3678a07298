"""The forms in which exporters save a model, each against qonnx's executor."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.create_generic_partitions import PartitionFromDict
from qonnx.transformation.infer_shapes import InferShapes

from harness.errors import UsageError
from harness.golden.model import OnnxModel
from tests.golden.test_operators import SHAPE, assert_same, quarters
from tests.support.networks import QONNX, Builder, Typed, run_in_qonnx

CHANNELS_LAST = "qonnx.custom_op.channels_last"


def small_network(path, opset=13):
    random = np.random.RandomState(0)
    net = Builder(SHAPE).then("Quant", 0.5, 0.0, 5.0, signed=1, narrow=0)
    net.then("Conv", random.randint(-2, 3, (4, 3, 2, 2)).tolist())
    net.then("DebugMarker", export_debug_name="sums")
    net.then("MultiThreshold", np.sort(random.randn(4, 3) * 20), out_dtype="UINT2")
    net.then("Reshape", np.array([1, -1])).then("MatMul", random.randint(-2, 3, (48, 5)).tolist())
    return net.save(path, opset)


def in_domain(domain):
    def change(model):
        for node in model.graph.node:
            node.domain = node.domain and domain

    return change


def without_imports(model):
    del model.opset_import[:]


def with_stray_imports(model):
    for each in (("ai.onnx.ml", 99), ("ai.onnx", 1), ("someone.else", 3)):
        model.opset_import.append(helper.make_opsetid(*each))


def unsorted(model):
    model.graph.node.reverse()


def with_one_name_for_all_nodes(model):
    for node in model.graph.node:
        node.name = "node"


def with_spare_inputs(model):
    for tensor in model.graph.initializer:
        model.graph.input.insert(
            0, helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        )
    model.graph.input.append(helper.make_tensor_value_info("unused", onnx.TensorProto.FLOAT, [1]))


def with_constant_nodes(model):
    for tensor in model.graph.initializer:
        model.graph.node.insert(0, helper.make_node("Identity", [f"c{tensor.name}"], [tensor.name]))
        model.graph.node.insert(
            0, helper.make_node("Constant", [], [f"c{tensor.name}"], value=tensor)
        )
    del model.graph.initializer[:]


def with_stale_shapes(model):
    model.graph.value_info.append(
        helper.make_tensor_value_info("Conv_1", onnx.TensorProto.FLOAT, [7, 7, 7])
    )


def with_a_node_that_nothing_needs(model):
    model.graph.node.append(helper.make_node("Squash", ["x"], ["aside"], domain="someone.else"))


DIALECTS = {
    **{d or "no domain": in_domain(d) for d in ("", "finn", "finn.custom_op.general")},
    "onnx.brevitas": in_domain("onnx.brevitas"),
    **{
        change.__name__: change
        for change in (
            without_imports,
            with_stray_imports,
            unsorted,
            with_one_name_for_all_nodes,
            with_spare_inputs,
            with_constant_nodes,
            with_stale_shapes,
            with_a_node_that_nothing_needs,
        )
    },
}


def outputs(path, inputs):
    model = OnnxModel(path)
    return model.runner([model.graph.output])(inputs)[0]


def changed(path, change):
    model = onnx.load(path)
    change(model)
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def clean_answers(tmp_path_factory):
    return run_in_qonnx(small_network(tmp_path_factory.mktemp("clean") / "m.onnx"), quarters(SHAPE))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_gives_the_clean_files_answers(tmp_path, clean_answers, dialect):
    path = changed(small_network(tmp_path / "m.onnx"), DIALECTS[dialect])
    assert np.array_equal(outputs(path, quarters(SHAPE)), clean_answers)


@pytest.mark.parametrize("opset", [6, 7, 8, 9, 11, 18, 21])
def test_old_and_new_opsets(tmp_path, clean_answers, opset):
    path = small_network(tmp_path / "m.onnx", opset)
    assert np.array_equal(outputs(path, quarters(SHAPE)), clean_answers)


def test_an_operator_that_changed_since_its_opset(tmp_path):
    net = Builder(SHAPE).then("Upsample", scales=[1.0, 1.0, 2.0, 2.0]).then("BipolarQuant", 0.5)
    assert_same(net.save(tmp_path / "m.onnx", 7), quarters(SHAPE, 3))


def random_channels_last(path, seed):
    """Its arithmetic is exact, so that no order of summing can change an answer."""
    random = np.random.RandomState(seed)
    axes, channels = 1 + seed % 2, int(random.choice([2, 4]))
    net = Builder([1, *random.randint(13, 17, axes).tolist(), channels])
    for _ in range(2):
        group, kernel = int(random.choice([1, 2])), random.randint(1, 4, axes).tolist()
        filters = int(random.choice([2, 6]))
        weights = random.randn(filters, *kernel, channels // group)
        net.then(
            "Conv",
            net.node("Quant", weights, 0.25, 0.0, 4.0, signed=1, narrow=1),
            *([random.randint(-2, 3, filters).tolist()] if random.rand() < 0.5 else []),
            domain=CHANNELS_LAST,
            kernel_shape=kernel,
            strides=random.randint(1, 3, axes).tolist(),
            dilations=[1] * axes,
            pads=random.randint(1, 3, 2 * axes).tolist(),
            group=group,
        )
        gain, bias, mean = random.choice([-1, 0.5, 1], (3, filters))
        statistics = (gain, bias, mean, [4] * filters)
        net.then("BatchNormalization", *statistics, domain=CHANNELS_LAST, epsilon=0.0, momentum=0.9)
        pool = {"kernel_shape": [2] * axes, "strides": [1] * axes, "pads": [0] * 2 * axes}
        net.then("MaxPool", domain=CHANNELS_LAST, **pool)
        net.then("Quant", 0.25, 0.0, 8.0, signed=1, narrow=0)
        channels = filters
    return net.save(path), net.shape


@pytest.mark.parametrize("seed", range(8))
def test_channels_last(tmp_path, seed):
    path, shape = random_channels_last(tmp_path / "m.onnx", seed)
    # qonnx cannot infer these shapes. It needs them only to make room for its own results.
    declared, shapes = ModelWrapper(str(path)), OnnxModel(path).graph.shapes
    declared.set_opset_import(CHANNELS_LAST, 13)
    for node in declared.graph.node:
        declared.set_tensor_shape(node.output[0], shapes[node.output[0]])
    declared.save(tmp_path / "declared.onnx")
    inputs = quarters(shape, 3, reach=8)
    theirs = run_in_qonnx(tmp_path / "declared.onnx", inputs)
    assert len(np.unique(theirs)) > 2
    assert np.array_equal(outputs(path, inputs), theirs)


@pytest.mark.parametrize("opset", [9, 13])
def test_tensors_that_are_marked_as_integers_are_rounded(tmp_path, opset):
    net = Builder([1, 64]).then("Mul", 0.1).then("Mul", 9.9999).then("Add", [1.004])
    net.then("MultiThreshold", [list(range(1, 60))], out_dtype="UINT6")
    model = ModelWrapper(str(net.save(tmp_path / "m.onnx", opset)))
    for tensor in ("x", "Mul_1", "constant_2"):
        model.set_tensor_datatype(tensor, DataType["UINT8"])
    model.save(tmp_path / "marked.onnx")
    inputs = np.arange(64, dtype=np.float32)[None] + np.float32([[0], [-0.008], [0.008]])
    assert_same(tmp_path / "marked.onnx", inputs)
    ours = OnnxModel(tmp_path / "marked.onnx").runner(["x", "Add_2"])
    assert np.array_equal(ours(inputs), [inputs.round(), inputs.round() + 1])
    assert np.array_equal(ours(inputs[:1] + 0.5)[0], inputs[:1] + 0.5)


def test_partitions_are_read_from_where_they_were_copied_to(tmp_path, clean_answers):
    built, copied = tmp_path / "built", tmp_path / "copied"
    built.mkdir()
    model = ModelWrapper(str(small_network(tmp_path / "m.onnx"))).transform(InferShapes())
    parent = model.transform(PartitionFromDict({0: [0, 1], 1: [3, 4]}, str(built)))
    assert [node.op_type for node in parent.graph.node].count("GenericPartition") == 2
    parent.save(built / "parent.onnx")
    built.rename(copied)
    assert np.array_equal(outputs(copied / "parent.onnx", quarters(SHAPE)), clean_answers)

    before = OnnxModel(copied / "parent.onnx").sha256
    changed(copied / "partition_1.onnx", unsorted)
    assert OnnxModel(copied / "parent.onnx").sha256 != before
    (copied / "partition_1.onnx").unlink()
    with pytest.raises(UsageError, match=r"keeps a partition in .*partition_1"):
        OnnxModel(copied / "parent.onnx")


def test_a_cycle_is_named(tmp_path):
    path = Builder(SHAPE).then("Add", "Relu_1").then("Relu").save(tmp_path / "m.onnx")
    with pytest.raises(UsageError, match="form a cycle"):
        OnnxModel(path)


def test_a_tensor_that_nothing_gives_is_named(tmp_path):
    net = Builder(SHAPE).then("MultiThreshold", "lost", out_dtype="UINT2")
    with pytest.raises(UsageError, match="reads lost, which"):
        OnnxModel(net.save(tmp_path / "m.onnx"))


@pytest.mark.parametrize("dialect", ["int64-quant", "no-domain", "no-shapes", "channels-last"])
def test_evaluate_takes_each_dialect(lab, harness, dialect):
    weights = np.random.RandomState(0).randint(-1, 2, (3, 4, 4, 3)).astype(float)
    images = np.random.RandomState(1).randint(0, 8, (30, 4, 4, 3), np.uint8)
    if dialect == "channels-last":
        net = Builder([1, 4, 4, 3]).then("Conv", weights, domain=CHANNELS_LAST)
    else:
        net = Builder([1, 3, 4, 4]).then("Conv", weights.transpose(0, 3, 1, 2))
    if dialect == "no-shapes":
        thresholds = [list(range(-200, 200))] * 3
        net.then("MultiThreshold", thresholds, domain="finn.custom_op.general", out_dtype="UINT9")
    else:
        kind = np.int64 if dialect == "int64-quant" else np.float32
        domain = "" if dialect == "no-domain" else QONNX
        net.then("Quant", 1.0, Typed(kind(0)), Typed(kind(10)), domain=domain, signed=1, narrow=0)
    net.then("Flatten").save(lab.path / "m.onnx")
    labels = np.einsum("nhwc,khwc->nk", images, weights).argmax(1)
    np.savez(lab.path / "d.npz", images=images, labels=labels)
    lab.write("boards.toml", 'dataset = "d.npz"\n[designs.d]\nkind = "axi-dma"\nmodel = "m.onnx"')
    result = harness("evaluate", "d", "--boards-file", lab.path / "boards.toml", "--json")
    assert json.loads(result.out)["accuracy"] == 1


def test_a_model_in_float64(tmp_path):
    random = np.random.RandomState(0)
    net = Builder([1, 6]).then("Mul", Typed(random.rand(6)))
    net.then("Quant", 0.1, 0.0, 8.0, signed=1, narrow=0).then("Mul", [3.0])
    model = onnx.load(net.save(tmp_path / "m.onnx"))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    model.graph.value_info.append(
        helper.make_tensor_value_info("Quant_1", onnx.TensorProto.FLOAT, [1, 6])
    )
    onnx.save(model, tmp_path / "m.onnx")
    assert_same(tmp_path / "m.onnx", random.randn(5, 6))
