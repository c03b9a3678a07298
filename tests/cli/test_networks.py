"""`harness fold`, `classify` and `paper`."""

import itertools
import json

import cv2
import pytest

from harness.data.synthetic import synthetic_set
from harness.xnor.network.cycles import layer_cycles, legal_lanes
from harness.xnor.network.folding import fewest_lanes
from tests.support.designs import Prepared
from tests.support.labs import run_pytest
from tests.support.paths import MODELS, ROOT, SAMPLES, needs_shared


@pytest.fixture(autouse=True)
def _in_the_shipped_lab(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_fold_gives_cycles_bound_and_estimate(harness):
    found = json.loads(harness("fold", "finn-e1", "--json").out)
    assert (found["cycles"], found["slowest_layer"]) == ([940800, 1280000, 102400, 22016], 2)
    assert (round(found["bound_fps"], 1), round(found["estimated_fps"], 2)) == (78.1, 64.57)
    shown = harness(
        "fold", MODELS / "xnor-f.onnx", "--folding", "[[16, 1], [16,16], (4,16), 1x1]"
    ).out
    assert "Estimated at 100 MHz: FINN's bound is 425.17 fps" in shown


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (
            "--folding=8x4,16x16,4x16,1x1",
            "SIMD of 4 does not divide 75.\nFix: Use one of 1, 3, 5, 15, 25, 75.",
        ),
        (
            "--folding=8x3,16x16,4x2,1x1",
            "is below FINN's least, 3200 / 1024.\nFix: Use one of 4, 5, 8,",
        ),
        ("--folding=0x3,16x16,4x16,1x1", "PE of 0 does not divide 64"),
        ("--folding=8x3,16x16", "has 2 pairs, and the model has 4 layers"),
        ("--folding=8x-3", "no list of pairs"),
        ("--target-fps=1e6", "with every lane it is 1,026"),
        ("--target-fps=0", "above 0"),
    ],
)
def test_fold_refuses(harness, arguments, phrase):
    refused = harness("fold", "finn", arguments)
    assert (refused.status, phrase in refused.err) == (4, True)


def test_fold_writes_finns_json_for_a_target(harness, tmp_path):
    found = json.loads(
        harness("fold", "finn", "--target-fps=582.22", "--out", tmp_path / "f.json", "--json").out
    )
    assert found["estimated_fps"] >= 582.22 and found["lanes"] < 8 * 3 + 16 * 16 + 4 * 16 + 1
    config = json.loads((tmp_path / "f.json").read_text())
    assert [[config[f"MVAU_hls_{n}"][key] for key in ("PE", "SIMD")] for n in range(4)] == found[
        "folding"
    ]


@pytest.mark.parametrize("most_cycles", [pytest.param(12000, marks=pytest.mark.long), 30000])
def test_no_folding_has_fewer_lanes(lab, most_cycles):
    layers = Prepared(lab, "finn").design.golden.network.layers

    def is_fast(folding):
        return all(each.interval <= most_cycles for each in layer_cycles(layers, folding))

    by_lanes = [
        {pe * simd: (pe, simd) for pe, simd in itertools.product(*legal_lanes(each))}
        for each in layers
    ]
    found = fewest_lanes(layers, most_cycles)
    lanes = sum(pe * simd for pe, simd in found)
    fewer = (c for c in itertools.product(*by_lanes) if sum(c) < lanes)
    assert is_fast(found)
    assert not any(is_fast([pairs[n] for pairs, n in zip(by_lanes, c, strict=True)]) for c in fewer)


@pytest.mark.parametrize("where", [[], ["--board", "zcu104-01", "--design", "finn"]])
def test_classify_names_signs(harness, tmp_path, monkeypatch, where):
    monkeypatch.chdir(tmp_path)  # with no lab here, the shipped one is used
    for name, label, size in (("stop.jpg", 14, (200, 180)), ("[b].png", 13, (32, 32))):
        cv2.imwrite(name, cv2.resize(synthetic_set().original(label).image, size)[..., ::-1])
    mark = " [simulated board]" * bool(where)
    shown = harness("classify", "stop.jpg", "[b].png", *where).out
    assert shown == f"stop.jpg: stop (class 14){mark}\n[b].png: give way (class 13){mark}\n"


def test_classify_names_a_file_that_is_no_image(harness):
    for name, phrase in (("absent.png", "is no file"), ("Makefile", "is damaged or is no image")):
        refused = harness("classify", name)
        assert (refused.status, f"{name} {phrase}" in refused.err) == (4, True)


def test_paper_without_runs(harness, tmp_path):
    shown = harness("paper", "--results-dir", tmp_path, "--format", "markdown").out
    for line in (
        "| fps, our formula (estimated) | 64.57 | 64.57 | 212.59 | 425.17 |",
        "| for that row it is | fitted | fitted | independent | independent |",
        "| +0.1% | +0.1% | +0.1% | -27.0% |",
        "needs 235,200 cycles",
        "| Human performance | 98.84% (the paper's) |",
        "| The design finn | - |",
    ):
        assert line in shown


@needs_shared
def test_paper_marks_each_figure_of_a_run(harness, tmp_path):
    reports = [SAMPLES / f"vivado/{file.name}" for file in (SAMPLES / "vivado").glob("zcu104*")]
    run = run_pytest(
        ROOT,
        *(
            "suites/test_agreement.py",
            "--board=zcu104-01",
            "--design=finn-e4",
            "--seconds=0",
            "--images=200",
        ),
        *(
            "--set=boards.zcu104-01.power=[]",
            f"--set=designs.finn-e4.reports={json.dumps(list(map(str, reports)))}",
        ),
        results=tmp_path,
    )

    def rows():
        tables = json.loads(harness("paper", "--results-dir", tmp_path, "--json").out)["tables"]
        return {row[0]: row[-1] for table in tables for row in table["rows"]}

    record = run.record
    record["results"][0]["fps"] = 420
    (run.folder / "run.json").write_text(json.dumps(record))
    assert (rows()["fps, our run"], rows()["The design finn"]) == (
        "420.00 (simulated, a brief run)",
        "-",
    )
    assert rows()["LUT, ours"].endswith("(Vivado, implemented)")
    assert rows()["W on chip, ours"].endswith("(estimated)")
    record["results"][0] |= {"simulated": False, "accuracy": 0.99, "design": "finn"}
    record["seconds"] = 25
    record["dataset"] |= {"name": "GTSRB test set", "images": 12630}
    (run.folder / "run.json").write_text(json.dumps(record))
    assert rows()["The design finn"] == "99.00% (measured on hardware)"
