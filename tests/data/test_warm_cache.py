"""A warm cache gives a cold cache's verdict, and no wait for it or for a function is endless."""

import json

import numpy as np
import onnx
import pytest
from filelock import FileLock
from onnx import numpy_helper

from harness import cache
from tests.support.designs import Prepared

BY_RUNTIME = """
import onnxruntime
SESSION = onnxruntime.InferenceSession(__file__.replace("ref.py", "weights/table.onnx"))
def infer(images):
    return SESSION.run(None, {"x": images[:, 0, 0, 0].astype("int64")})[0]
"""
# Only image 1 needs the file, and it is none of the images that a design is tried out on.
READS_FOR_ONE_IMAGE = """
from pathlib import Path
def prepare(image, roi):
    if image[0, 0, 0] == 1:
        image[0, 0, 0] = int(Path(__file__).with_name("value.txt").read_text())
    return image
"""
COUNTS_CALLS = """
def infer(images):
    with open(__file__ + ".calls", "a") as file:
        file.write("x" * len(images))
    return images[:, 0, 0, 0]
"""


@pytest.fixture
def own(lab, monkeypatch):
    """Each of its 100 images holds its own number, which is also its label."""
    monkeypatch.chdir(lab.path)
    monkeypatch.setenv("HARNESS_CACHE", str(lab.path / "cache"))
    numbers = np.arange(100, dtype=np.uint8)
    np.savez(lab.path / "data.npz", images=np.tile(numbers, (3, 2, 2, 1)).T, labels=numbers)
    lab.add('[designs.own]\nkind = "axi-dma"\ngolden = "ref.py:infer"\nstream.answer = "class"\n')
    lab.write("ref.py", COUNTS_CALLS)
    return lab


def correct(harness, *settings):
    options = [part for text in settings for part in ("--set", f"designs.own.{text}")]
    printed = harness("evaluate", "own", "--json", *options)
    return json.loads(printed.out)["correct"] if printed.status == 0 else printed.err


def save_table(lab, table):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 13]>'
        "g (int64[N] x) => (int64[N] y) { y = Gather(table, x) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(table, "table"))
    (lab.path / "weights").mkdir(exist_ok=True)
    onnx.save(model, lab.path / "weights/table.onnx")


@pytest.mark.parametrize(
    "settings", [[], ['cache_inputs=["weights/table.onnx"]'], ['cache_inputs=["weights"]']], ids=str
)
def test_new_weights_that_onnx_runtime_opens_count_and_are_recorded(own, harness, settings):
    own.write("ref.py", BY_RUNTIME)
    table, hashes = np.arange(100), []
    for wrong in ([], [1], [0, 1]):
        table[wrong] = 50
        save_table(own, table)
        assert correct(harness, *settings) == 100 - len(wrong)
        hashes.append(Prepared(own, "own", *settings).design.build_record().hashes)
    assert hashes[1] != hashes[2]
    assert not settings or hashes[0] != hashes[1]


@pytest.mark.parametrize("settings", [[], ['cache_inputs=["value.txt"]']], ids=str)
def test_a_file_that_preprocess_reads_for_one_image_counts(own, harness, settings):
    own.write("prep.py", READS_FOR_ONE_IMAGE)
    for value, expected in (("1", 100), ("7", 99)):
        own.write("value.txt", value)
        assert correct(harness, "preprocess=prep.py:prepare", *settings) == expected


def test_a_function_is_cached_only_where_its_inputs_are_named(own, harness):
    def images_in_a_second_run(*settings):
        assert len(Prepared(own, "own", *settings).expected.classes) == 100
        prepared, calls = Prepared(own, "own", *settings), own.write("ref.py.calls", "")
        assert prepared.expected.classes.tolist() == list(range(100))
        return len(calls.read_text())

    assert (images_in_a_second_run(), images_in_a_second_run("cache_inputs=[]")) == (100, 0)
    assert "gone.onnx, which cannot be read" in correct(harness, 'cache_inputs=["gone.onnx"]')


def test_copies_of_a_function_each_use_the_files_beside_them(own):
    found = []
    for value in (3, 44):
        own.write(f"{value}/prep.py", READS_FOR_ONE_IMAGE)
        own.write(f"{value}/value.txt", str(value))
        own.write(f"{value}/ref.py", "from own_rule import infer\n")
        own.write(f"{value}/own_rule.py", f"def infer(x):\n    return x[:, 0, 0, 0] + {value}\n")
        settings = (f"preprocess={value}/prep.py:prepare", f"golden={value}/ref.py:infer")
        found.append(Prepared(own, "own", *settings))
    assert [prepared.expected.classes[1] for prepared in found] == [6, 88]
    # Designs share their pixels by this key.
    assert Prepared(own, "own", "preprocess=3/prep.py:prepare").design.preprocess.key != (
        Prepared(own, "own", "preprocess=44/prep.py:prepare").design.preprocess.key
    )


def test_the_wait_for_the_caches_lock_is_announced_and_ends(own, harness, monkeypatch, caplog):
    monkeypatch.setattr(cache, "LOCK_WARNING_S", 0.01)
    monkeypatch.setattr(cache, "LOCK_TIMEOUT_S", 0.1)
    assert correct(harness) == 100
    (entry,) = (own.path / "cache/pixels").glob("*.npy")
    entry.unlink()
    with FileLock(entry.with_suffix(".lock")):
        assert f"has held the cache's lock {entry.with_suffix('.lock')}" in correct(harness)
    assert "Waiting up to 0.1 s for another process" in caplog.text
    assert correct(harness) == 100


HANGS_ON_ONE_IMAGE = """import threading
def hang(images, *_):
    if (images == 1).any():
        threading.Event().wait()
    return images.max(axis=(-3, -2, -1), keepdims=images.ndim == 3)
"""


@pytest.mark.parametrize(
    ("source", "key", "line"),
    [
        (HANGS_ON_ONE_IMAGE, "golden", 4),
        (HANGS_ON_ONE_IMAGE, "preprocess", 4),
        ("import threading\nthreading.Event().wait()\n", "golden", 2),
    ],
    ids=["golden", "preprocess", "import"],
)
def test_a_hung_function_is_announced_and_named(own, harness, caplog, source, key, line):
    own.write("ref.py", "def infer(images):\n    return [0] * len(images)\n")
    own.write("stuck.py", source)
    error = correct(harness, f"{key}=stuck.py:hang", "function_timeout_s=1")
    assert f"stuck.py:hang did not return within 1 s, and is at stuck.py:{line}" in error
    assert "stuck.py:hang has been running for 0.5 s" in caplog.text


@pytest.mark.long
def test_a_run_with_a_hung_golden_function_ends_red(own):
    own.write("ref.py", HANGS_ON_ONE_IMAGE.replace("def hang", "def infer"))
    run = own.agreement("--design", "own", "--set", "designs.own.function_timeout_s=2")
    assert run.status in (1, 4) and "did not return within 2 s" in run.text


@pytest.mark.long
def test_a_second_run_is_judged_by_the_new_weights(own):
    own.write("ref.py", BY_RUNTIME)
    own.write("board.py", "def compute(images, memory):\n    return images[:, 0, 0, :1]\n")
    table = np.arange(100)
    for wrong in ([], [1]):
        table[wrong] = 50
        save_table(own, table)
        run = own.agreement(
            "--design", "own", "--set", "designs.own.simulation.compute=board.py:compute"
        )
        assert (run.status, run.result("own")["mismatches"]) == (len(wrong), len(wrong))
