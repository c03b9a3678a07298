"""The Verilog under Verilator: clean, exact under stress, and as quick as the generator says."""

import json

import pytest

from tests.rtl import designs
from tests.rtl.designs import edit, flip_a_weight, settings, write_noise
from tests.support.designs import Prepared
from tests.support.networks import random_binary_network
from tests.support.paths import MODELS, ROOT

pytestmark = pytest.mark.usefixtures("tools")

STYLES = ["paper", "fast"]
SHIPPED = ["--boards-file", ROOT / "boards.toml", "--dataset", "synthetic"]
NETWORK_F = [f"model={MODELS / 'xnor-f.onnx'}", "input_range=[0, 1]"]


@pytest.fixture
def proven(figures, tmp_path):
    def prove(design, *arguments, images=24):
        found = figures("verify", design, "--images", images, "--stress", *arguments)
        assert (found["mismatches"], found["lint_warnings"]) == (0, 0)
        assert found["answers_checked"] == 2 * images + found["resets"] and found["resets"] >= 4
        planned = figures("generate", design, "--out", tmp_path / "out", *arguments)
        for count in ("cycles_per_image", "latency_cycles"):
            assert found[count] == planned[count]
        return found

    return prove


@pytest.mark.parametrize("network", [[], NETWORK_F], ids=["C", "F"])
def test_the_papers_style_takes_the_papers_cycles(proven, network):
    found = proven("custom", *SHIPPED, *settings("custom", *network), images=3)
    assert found["cycles_per_image"] == pytest.approx(222_593, rel=0.01)
    assert found["fps"] == pytest.approx(449.25, rel=0.01)


@pytest.mark.parametrize("network", [[], NETWORK_F], ids=["C", "F"])
def test_the_fast_style_sustains_its_target(proven, network):
    found = proven("custom-fast", *SHIPPED, *settings("custom-fast", *network), images=86)
    assert found["fps"] >= 20_000


@pytest.mark.parametrize(("design", "images"), [("custom", 2), ("custom-fast", 8)])
def test_the_simulated_board_is_paced_by_verilators_count(figures, lab, design, images):
    shipped = (ROOT / "boards.toml").read_text().replace('"fixtures/', f'"{ROOT}/fixtures/')
    lab.write("boards.toml", shipped)
    found = figures("verify", design, "--images", images)
    assert Prepared(lab, design).design.timing == (
        found["cycles_per_image"],
        found["latency_cycles"],
    )


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("seed", [0, 2, 3, 5])
def test_random_networks(proven, lab, style, seed):
    side = 9 + seed
    random_binary_network(lab.path / "small.onnx", seed, side=side, classes=3 + seed)
    write_noise(lab, (side, side, 3))
    proven(style)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    ("network", "target_fps", "highest", "keys"),
    [
        (designs.oblong_with_two_pools, 100_000, 255, ["stream.layout=chw", "stream.tlast=image"]),
        (designs.dense_on_planes, 900_000, 255, ["stream.input_per_beat=3", "scores=popcount"]),
        (
            designs.transposed_with_quantised_input,
            300_000,
            255,
            ["stream.output=INT11", "stream.outputs=10", "stream.output_per_beat=5"],
        ),
        (
            designs.binarised_input_and_many_classes,
            1_300_000,
            15,
            ["stream.input=UINT4", "stream.output=INT64", "stream.output_per_beat=2"],
        ),
        (designs.one_filter_and_one_score, 1_000, 255, ["stream.output=INT8"]),
    ],
)
def test_awkward_shapes_and_streams(proven, lab, style, network, target_fps, highest, keys):
    net, shape = network()
    net.save(lab.path / "small.onnx")
    write_noise(lab, shape, highest=highest)
    scores = Prepared(lab, style, *keys).expected.scores
    assert len({row.tobytes() for row in scores}) > 3, "else little would be tested"
    target = [f"target_fps={target_fps}"] * (style == "fast")
    found = proven(style, *settings(style, *keys, *target))
    assert style == "paper" or found["fps"] >= target_fps


def test_signed_input(proven, lab):
    designs.Chain(1, 4, 4).conv(4, 1, (2, 2)).sign(4).dense(36, 5).save(lab.path / "small.onnx")
    write_noise(lab, (4, 4, 1))
    lab.write("prep.py", "def centre(image, roi):\n    return image.astype('int16') - 128\n")
    proven("fast", *settings("fast", "stream.input=INT9", "preprocess=prep.py:centre"))


def test_the_figures_for_people(harness, lab):
    printed = harness("rtl", "verify", "fast", "--images", "1")
    assert printed.status == 0 and "simulated by Verilator" in printed.out
    names = {line.split()[0] for line in printed.out.splitlines()}
    assert {"mismatches", "cycles_per_image", "fps"} <= names


@pytest.fixture
def folder(harness, lab):
    assert harness("rtl", "generate", "fast", "--out", "out").status == 0
    return lab.path / "out"


def verify_folder(harness, *arguments):
    return harness(
        "rtl", "verify", "fast", "--images", 24, *settings("fast", "rtl=out"), *arguments
    )


def test_a_flipped_weight_is_a_mismatch(harness, folder):
    flip_a_weight(folder)
    printed = verify_folder(harness, "--json", *settings("fast", "compare.tolerance_lsb=100"))
    assert printed.status == 1 and json.loads(printed.out)["mismatches"] > 0
    assert "outputs differ" in printed.err


@pytest.mark.parametrize(
    ("module", "old", "new", "complaint"),
    [
        ("sender", "!tvalid || tready;", "1'b1;", "waiting for TREADY"),
        ("receiver", "running && tvalid;", "running;", "Fix:"),
        ("store", "is_full <= reset ?", "is_full <= reset && !has_started ?", ""),
    ],
    ids=["ignores-tready", "ignores-tvalid", "resets-only-once"],
)
def test_stress_finds_what_a_calm_stream_does_not(harness, folder, module, old, new, complaint):
    path = folder / f"xnor_{module}.v"
    edit(path, old, new)
    if "has_started" in new:
        started = (
            "reg has_started = 0;\n  always @(posedge clk) has_started <= 1;\n  reg write_bank"
        )
        edit(path, "reg write_bank", started)
    assert verify_folder(harness).status == 0
    printed = verify_folder(harness, "--stress")
    assert printed.status == 1 and complaint in printed.err
    assert "the first difference" not in printed.err, "no layer is wrong for an image alone"


def test_a_wrong_tlast_and_a_lint_warning_are_reported(harness, folder):
    edit(folder / "xnor_sender.v", "is_last_beat && ends_packet;", "is_last_beat;")
    printed = verify_folder(harness)
    assert printed.status == 1 and "TLAST is 1 on output beat 5" in printed.err
    printed = verify_folder(harness, *settings("fast", "stream.tlast=image"), "--json")
    assert json.loads(printed.out)["lint_warnings"] == 1 and "ends_packet" in printed.err


def test_a_folder_that_does_not_fit(harness, folder):
    printed = verify_folder(harness, *settings("fast", "stream.output=INT32"))
    assert printed.status == 4 and "beats of 1 and 2 bytes" in printed.err
    (folder / "input_levels.mem").unlink()
    printed = verify_folder(harness)
    assert printed.status == 4 and "input_levels.mem" in printed.err
    edit(folder / "xnor_turn.v", "endmodule", "end")
    printed = verify_folder(harness)
    assert printed.status == 1 and "xnor_turn.v" in printed.err
