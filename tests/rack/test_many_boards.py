"""Several boards in one run, on xdist's workers."""

import pytest

from tests.support.labs import LabFolder

MORE = "".join(f"[boards.{name}]\nsimulated = true\npower = []\n" for name in ("b", "c"))
QUICK = ["--seconds", "0", "--design", "finn"]
WHERE = """
import os, pytest

@pytest.mark.xdist_group("the user's")
def test_where(board, accelerator):
    print(os.environ.get("PYTEST_XDIST_WORKER", "main"), end="")

def test_again(board):
    print(os.environ.get("PYTEST_XDIST_WORKER", "main"), end="")
"""


@pytest.fixture
def rack(tmp_path):
    lab = LabFolder(tmp_path)
    lab.add(MORE)
    return lab


def workers_by_board(run):
    workers = {}
    for test in run.record["tests"]:
        workers.setdefault(test["board"], set()).update(test["output"].split())
    return workers


def test_one_record_one_summary_and_a_worker_for_each_board(rack):
    rack.write("suites/test_where.py", WHERE)
    rack.write(
        "ref.py",
        "import numpy as np\n\ndef infer(images):\n"
        f"    open({str(rack.path / 'calls')!r}, 'a').write(f'{{len(images)}} ')\n"
        "    return images.reshape(len(images), -1)[:, :5].astype(np.int16)\n",
    )
    rack.add('[designs.own]\nkind = "axi-dma"\ngolden = "ref.py:infer"\ncache_inputs = []\n')
    suites = ("suites/test_agreement.py", "suites/test_where.py")
    broken = '--set=boards.b.faults=["disk-full"]'
    run = rack.pytest(*suites, "--board", "all", "--design", "own", "--seconds", "0", broken)

    verdicts = {board: run.outcomes[f"test_agreement[{board}/own]"] for board in ("sim", "b", "c")}
    assert (run.status, verdicts) == (1, {"sim": "passed", "b": "error", "c": "passed"})
    assert sorted(map(sorted, workers_by_board(run).values())) == [["gw0"], ["gw1"], ["gw2"]]
    assert (run.output.count("hardware in the loop"), len(list(rack.path.glob("results/2*")))) == (
        1,
        1,
    )
    assert {"sim/own (simulated)", "c/own (simulated)"} < {suite.get("name") for suite in run.junit}
    whole_batches = [int(n) for n in (rack.path / "calls").read_text().split() if int(n) > 16]
    assert sum(whole_batches) == 300  # once for all three, beside a few probes
    assert not [path for path in run.folder.iterdir() if path.name.startswith(".")]
    progress = [line for line in run.output.splitlines() if "(simulated): " in line]
    assert {line.partition("/")[0].partition(" ")[0] for line in progress} == {"sim", "b", "c"}


@pytest.mark.long
@pytest.mark.parametrize(("options", "workers"), [("-n0", 1), ("-n3 --dist=load", 2)])
def test_a_board_stays_with_one_worker_whatever_n_says(rack, options, workers):
    rack.write("suites/test_where.py", WHERE)
    run = rack.pytest("suites/test_where.py", "--board", "b,c", *QUICK, *options.split())
    found = workers_by_board(run).values()
    assert (run.status, list(map(len, found)), len(set.union(*found))) == (0, [1, 1], workers)


@pytest.mark.long
def test_x_stops_the_other_boards_and_lf_runs_only_what_failed(rack):
    rack.write(
        "suites/test_own.py",
        "import os, time, pytest\n\n@pytest.mark.parametrize('n', range(15))\n"
        "def test_it(board, n):\n    time.sleep(0.2)\n"
        "    assert board.name == 'b' or n or os.path.exists('mended')\n",
    )
    arguments = ("suites/test_own.py", "--board", "b,c")
    stopped = rack.pytest(*arguments, "-x")
    assert (stopped.status, stopped.record["status"]) == (1, "failed")
    assert (stopped.outcomes["test_it[c-0]"], len(stopped.outcomes) < 15) == ("failed", True)
    rack.write("mended", "")
    again = rack.pytest(*arguments, "--lf")
    assert (again.status, again.outcomes) == (0, {"test_it[c-0]": "passed"})


@pytest.mark.long
def test_a_crashed_workers_tests_are_errors_and_the_other_board_goes_on(rack):
    rack.write(
        "suites/test_own.py",
        "import os, time, pytest\n\ndef test_crash(board):\n"
        "    if board.name == 'b':\n        os._exit(9)\n    time.sleep(2)\n\n"
        "@pytest.mark.parametrize('n', range(4))\n"
        "def test_later(board, n):\n    assert board.name\n",
    )
    run = rack.pytest("suites/test_own.py", "--board", "b,c")
    by_board = {b: [t["outcome"] for t in run.record["tests"] if t["board"] == b] for b in "bc"}
    assert (run.status, by_board) == (1, {"b": ["error"] * 5, "c": ["passed"] * 5})
    assert run.junit.get("errors") == "5"


@pytest.mark.long
def test_two_runs_at_once_keep_to_their_own_files(rack):
    arguments = ("suites/test_agreement.py", *QUICK, "--board")
    with rack.start(*arguments, "b") as first, rack.start(*arguments, "c") as second:
        assert (first.finish(), second.finish()) == (0, 0)
    boards = sorted(path.parent.parent.name for path in rack.path.glob("results/2*/*/*/images.csv"))
    assert (boards, len(list(rack.path.glob("results/2*")))) == (["b", "c"], 2)
