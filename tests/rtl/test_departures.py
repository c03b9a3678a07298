"""`harness rtl verify` says where the Verilog first differs from the network."""

import json
import re

import numpy as np
import pytest

from harness.golden.model import OnnxModel
from tests.rtl.designs import oblong_with_two_pools, settings, write_noise

pytestmark = pytest.mark.usefixtures("tools")

IMAGES = 200
SHAPE = (17, 14, 3)


@pytest.fixture
def verify(harness, lab):
    """Generates a network with two pools and a reordered input, and returns its check."""

    def generate(style):
        oblong_with_two_pools()[0].save(lab.path / "small.onnx")
        write_noise(lab, SHAPE, count=IMAGES)
        speed = ["target_fps=60000"] if style == "fast" else []
        keys = settings(style, "stream.layout=chw", *speed)
        assert harness("rtl", "generate", style, "--out", "out", *keys).status == 0
        keys += settings(style, "rtl=out")
        return lambda *more: harness("rtl", "verify", style, *keys, *more)

    return generate


def flip(path, line, bit):
    words = path.read_text().splitlines()
    words[line] = f"{int(words[line], 16) ^ 1 << bit:0{len(words[line])}x}"
    path.write_text("\n".join(words) + "\n")


def neurons_of(lab, layer):
    top = (lab.path / "out/xnor_accelerator.v").read_text()
    found = re.search(rf"\.NEURONS\((\d+)\),\s+\.LANES\((\d+)\)[^;]*\) {layer}_neurons", top)
    return int(found[1]), int(found[2])


def second_layers_bits(lab, images):
    """By the golden engine, which shares nothing with the probes' own arithmetic."""
    model = OnnxModel(lab.path / "small.onnx")
    *_, signs, _ = (node.outputs[0] for node in model.graph.nodes if node.op == "BipolarQuant")
    (rows,) = model.runner([signs])(images.transpose(0, 3, 1, 2))
    return (rows > 0).reshape(-1, *model.graph.shapes[signs][1:])


@pytest.mark.parametrize("style", ["paper", "fast"])
def test_a_bit_flipped_in_each_table_is_traced_to_its_layer(verify, lab, style):
    run = verify(style)
    assert json.loads(run("--json").out)["first_difference"] is None
    flips = [
        ("input_levels", 100, 7, "input", None),
        ("input_places", 200, 6, "reorder", None),
        ("conv1_thresholds", 0, 9, "conv1", 0),
        ("conv1_pool1_needs_all", 0, 0, "conv1_pool1", 0),
        ("conv1_pool2_needs_all", 0, 0, "conv1_pool2", 0),
    ]
    for layer, filters in {"conv1": 5, "conv2": 9, "dense3": 7}.items():
        neurons, lanes = neurons_of(lab, layer)
        # The last line belongs to the last pass, which ends with the last filter.
        flips.append((f"{layer}_weights", -1, (filters - 1) % neurons * lanes, layer, filters - 1))
    for table, line, bit, layer, channel in flips:
        flip(lab.path / f"out/{table}.mem", line, bit)
        printed = run("--json")
        flip(lab.path / f"out/{table}.mem", line, bit)
        first = json.loads(printed.out)["first_difference"]
        assert printed.status == 1 and (first["layer"], first["channel"]) == (layer, channel), table
        assert first["actual"] != first["expected"] and f"is in {layer}, at" in printed.err
        if layer == "reorder":
            assert first["position"] == [line]
        if layer == "conv2":
            image = np.load(lab.path / "data.npz")["images"][[int(first["image"])]]
            assert (
                second_layers_bits(lab, image)[0, channel, *first["position"]] == first["expected"]
            )


def test_the_waveform_holds_the_wrong_word(verify, lab):
    run = verify("fast")
    flip(lab.path / "out/dense3_weights.mem", 0, 0)
    printed = run("--json", "--images=2", "--waveform=wrong.vcd")
    first, text = json.loads(printed.out)["first_difference"], (lab.path / "wrong.vcd").read_text()
    code = re.search(rf"\$var wire +\d+ (\S+) {first['signal']} ", text)[1]
    words = [int(bits, 2) for bits in re.findall(rf"^b([01]+) {re.escape(code)}$", text, re.M)]
    passes = -(-7 // neurons_of(lab, "dense3")[0])
    assert first["word"] == 0 and words[-passes] % 2**6 == first["actual"]
    assert "wrong.vcd" in printed.err
    for name in ("nowhere/wrong.vcd", "boards.toml"):
        assert run(f"--waveform={name}").status == 4


def test_a_fault_behind_the_layers_is_not_put_into_one(verify, lab):
    run = verify("fast")
    printed = run("--json", "--images=2", *settings("fast", "scores=popcount"))
    assert json.loads(printed.out)["first_difference"]["layer"] is None and "sender" in printed.err
