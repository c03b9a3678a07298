"""examples/finn_build through finn-plus's own builder. `make finn-check` runs this."""

import json
import shutil

import numpy as np
import pytest

from harness.config.lab import LabConfig
from harness.data.synthetic import synthetic_set
from harness.designs.finn_package import FinnPackage
from harness.designs.host_side import host_side
from harness.designs.stand_in import finn_dmas, stand_in_bitstream, stand_in_handoff
from tests.finn.builds import EXAMPLE, FinnBuild
from tests.support.labs import run_pytest
from tests.support.paths import GTSRB_TEST, ROOT, needs_shared

FOLDINGS = [
    ["finn-e1"],
    ["finn-e2"],
    ["finn-e3"],
    ["finn-e4"],
    ["finn"],
    ["finn", "--target-fps=9000"],
]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return FinnBuild("build.yaml", tmp_path_factory.mktemp("build"))


@pytest.fixture
def examine(build, tmp_path):
    def run(pixels=(), foldings=()):
        images = np.reshape(pixels, (-1, 32, 32, 3)).transpose(0, 3, 1, 2)
        np.save(tmp_path / "images.npy", images.astype(np.float32))
        models = build.output / "intermediate_models"
        printed = build.run("examine.py", models, tmp_path / "images.npy", *foldings)
        return json.loads(printed.splitlines()[-1])

    return run


def test_the_hardware_layers_give_the_golden_models_scores(examine):
    images = synthetic_set().subset(43)
    golden = host_side(LabConfig(ROOT / "boards.toml").design("finn"), images)
    pixels = golden.pixels(images)
    theirs = examine(pixels)
    assert theirs["outside"] == ["Transpose"], "only the input's layout"
    assert np.array_equal(theirs["scores"], golden.reference.infer(pixels).scores)


def test_the_accumulators_hold_every_sum_that_can_occur(build):
    first, *others = build.matrix_layers()
    assert (first.inputs, first.counts_matches) == (75, False)
    assert -75 * 255 in first.accumulator and 75 * 255 in first.accumulator
    assert [layer.inputs for layer in others] == [1600, 3200, 512]
    for layer in others:
        assert layer.counts_matches and 0 in layer.accumulator and layer.inputs in layer.accumulator


def test_finn_counts_the_cycles_that_fold_does(examine, harness, tmp_path):
    files = [tmp_path / f"{number}.json" for number in range(len(FOLDINGS))]
    options = ["--boards-file", ROOT / "boards.toml", "--json", "--out"]
    ours = [
        json.loads(harness("fold", *words, *options, file).out)
        for words, file in zip(FOLDINGS, files, strict=True)
    ]
    for estimate, cycles in zip(ours, examine(foldings=files)["cycles"], strict=True):
        assert estimate["cycles"] == [cycles[f"MVAU_hls_{layer}"] for layer in range(4)]
        assert estimate["bound_fps"] == 1e8 / max(cycles.values())
    assert files[4].read_text() == (EXAMPLE / "folding.json").read_text()


def test_the_harness_runs_the_package_and_reads_the_reports(build, examine, tmp_path):
    deploy = shutil.copytree(build.output / "deploy", tmp_path / "deploy")
    assert FinnPackage(deploy).shapes.output.type.name == "INT16"
    (deploy / "bitfile/finn-accel.bit").write_bytes(stand_in_bitstream(b"network F"))
    dmas = finn_dmas(*examine()["stream_bits"])
    (deploy / "bitfile/finn-accel.hwh").write_bytes(stand_in_handoff(dmas))
    run = run_pytest(
        ROOT,
        *("suites/test_agreement.py", "--board=zcu104-01", "--design=finn"),
        *("--dataset=synthetic", "--images=86", "--seconds=0", "--set=boards.zcu104-01.power=[]"),
        f"--set=designs.finn.package={deploy}",
        f"--set=designs.finn.reports={build.output / 'report'}",
        results=tmp_path / "results",
    )
    assert run.status == 0 and set(run.outcomes.values()) == {"passed"}
    reports = run.record["designs"]["finn"]["reports"]
    assert reports["cycles"]["interval"] == 156_800
    assert reports["resources"]["source"].endswith("post_synth_resources.json")
    (simulated,) = json.loads((build.output / "report/rtlsim_performance.json").read_text())
    assert reports["rtlsim_fps"] == simulated["throughput_fps"]


@pytest.fixture(scope="module")
def plain_build(tmp_path_factory):
    tmp_path = tmp_path_factory.mktemp("plain")
    plain = shutil.copytree(
        EXAMPLE, tmp_path / "plain", ignore=shutil.ignore_patterns("output", "FINN_TMP")
    )
    mending = ("minimize_bit_width", "step_send_counts")
    lines = (EXAMPLE / "build.yaml").read_text().splitlines()
    kept = [line for line in lines if not any(word in line for word in mending)]
    (plain / "build.yaml").write_text("\n".join(kept))
    return FinnBuild(plain / "build.yaml", tmp_path)


def test_the_builders_own_steps_alone_send_floats_and_overflow(plain_build):
    """So the example needs its steps, and the tests above can fail."""
    assert FinnPackage(plain_build.output / "deploy").shapes.output.type.name == "FLOAT32"
    second = plain_build.matrix_layers()[1]
    assert second.inputs not in second.accumulator


@needs_shared
def test_stages_finds_that_overflow_in_gtsrb(build, plain_build, harness):
    def check(built, *options):
        folder = f"--set=designs.finn.stages={built.output / 'intermediate_models'}"
        lab = ["--boards-file", ROOT / "boards.toml", "--dataset", GTSRB_TEST]
        return json.loads(harness("stages", "finn", *lab, folder, "--json", *options).out)

    found = check(plain_build)
    ((step, change),) = [(s["name"], s["change"]) for s in found["stages"] if s["change"]]
    assert (step, change["node"], change["layer"]) == (
        "step_minimize_bit_width",
        "MVAU_hls_1",
        "Conv-2",
    )
    assert change["images"] == ["06632.png", "06966.png", "10961.png", "11661.png"]
    assert [stage["mismatches"] for stage in check(build)["stages"]] == [0] * 24
