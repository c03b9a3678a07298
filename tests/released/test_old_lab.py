"""A lab that the released version made runs as it is. Its files come from the git history."""

import io
import re
import subprocess
import sys
import tarfile

import pytest

from harness.history.frame import load_history
from tests.support.labs import run_pytest, user_environment
from tests.support.paths import ROOT

pytestmark = pytest.mark.long

RELEASE = "e72df33"
QUICK = ("--board=zcu104-01", "--seconds=0", "--images=200", "--set=boards.zcu104-01.power=[]")


@pytest.fixture
def old_lab(tmp_path):
    files = ("boards.toml", "suites", "fixtures", "examples", "docs")
    done = subprocess.run(["git", "archive", RELEASE, *files], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"this checkout's history does not have the release {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(done.stdout)) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def example_in(page):
    return re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1]


def python(folder, *arguments, env=None):
    command = [sys.executable, *arguments]
    subprocess.run(command, cwd=folder, env=user_environment(env), check=True, timeout=240)


def test_its_suites_and_the_examples_of_its_manual(old_lab, monkeypatch):
    (old_lab / "suites/test_own.py").write_text(example_in(old_lab / "docs/own-tests.md"))
    run = run_pytest(old_lab, "suites/", "--board=zcu104-02", "--seconds=1", "--images=215")
    assert (run.status, len(run.record["results"])) == (0, 2)
    skipped = {name.partition("[")[0] for name, got in run.outcomes.items() if got != "passed"}
    regression = {f"test_{name}_regression" for name in ("accuracy", "fps", "energy")}
    assert skipped == {"test_accuracy", "test_timing", *regression}  # the data is synthetic
    assert run.outcomes["test_extreme_pixels[zcu104-02/finn]"] == "passed"

    monkeypatch.chdir(old_lab)
    exec(example_in(old_lab / "docs/history.md"), names := {})
    columns = ["board", "design", "passed", "simulated", "mismatches"]
    rows = [["zcu104-02", design, True, True, 0] for design in ("custom", "finn")]
    assert names["frame"][columns].values.tolist() == rows
    assert names["frame"][["fps", "p50_ms", "load_w.psu"]].notna().all(axis=None)


@pytest.mark.parametrize("name", ["fixed_point", "python_driver"])
def test_its_examples(old_lab, name):
    example, env = old_lab / "examples" / name, {"BUILD_DIR": str(old_lab / "build")}
    if name == "fixed_point":
        python(old_lab, example / "make_weights.py")
        python(old_lab, example / "build.py", env=env)
    options = ("--boards-file", example / "boards.toml", *QUICK)
    run = run_pytest(old_lab, "suites/", *options, env=env, results=example / "results")
    assert (run.status, list(load_history(example / "results")["mismatches"])) == (0, [0])
