"""The Verilog through Yosys."""

import subprocess

import pytest

from harness import Lab
from harness.history.frame import load_history
from tests.rtl import designs
from tests.rtl.designs import settings, write_noise

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def small(lab):
    net, shape = designs.oblong_with_two_pools()
    net.save(lab.path / "small.onnx")
    write_noise(lab, shape)


def test_the_estimate_stands_beside_the_papers_table(harness, small):
    printed = harness("rtl", "estimate", "paper")
    assert printed.status == 0 and "an estimate by Yosys" in printed.out
    rows = {line[:18].strip(): line[18:].split() for line in printed.out.splitlines()}
    assert rows["LUT"][1:] == ["79,302", "230,400"] and rows["DSP"] == ["0", "902", "1,728"]
    assert float(rows["BRAM tiles"][0]) >= 0.5, "the dense weights"
    assert "Longest logic path" in printed.out


def test_an_estimate_reaches_the_runs_of_the_same_verilog_only(figures, harness, lab, small):
    def measure(**changes):
        with Lab("boards.toml", images=8, set=changes).connect("sim") as board:
            board.flash("fast").measure(seconds=0)

    measure(**{"designs.fast.target_fps": 12345})
    measure(**{"designs.fast.target_fps": 100000})
    luts = figures("estimate", "fast", *settings("fast", "target_fps=12345"))["lut"]
    frame = load_history(lab.path / "results")
    assert (frame.lut[0], frame.resources[0], frame.lut.count()) == (luts, "estimated", 1)
    assert f"| {luts}\\* |" in harness("table", frame.run[0], "--columns=lut").out


def test_known_logic_is_counted_exactly(figures, lab):
    lab.write(
        "known/xnor_accelerator.v",
        """
        module xnor_accelerator(input clk, input [35:0] a, input [15:0] b, c, output [31:0] p,
                                output reg odd);
          assign p = b * c;
          wire [5:0] parities;
          parity first[5:0](a, parities);
          always @(posedge clk) odd <= ^parities;
        endmodule
        module parity(input [5:0] bits, output odd);
          assign odd = ^bits;
        endmodule
        """,
    )
    found = figures("estimate", "fast", *settings("fast", "rtl=known"))
    assert [found[key] for key in ("lut", "ff", "bram_tiles", "dsp")] == [7, 1, 0, 1]
    assert (found["longest_path"]["levels"], found["longest_path"]["cells"]) == (2, {"LUT": 2})


def test_what_synthesis_makes_of_it_is_still_exact(figures, lab, small):
    keys = settings("fast", "stream.layout=chw", "target_fps=100000")
    planned = figures("generate", "fast", "--out", "out", *keys)
    (lab.path / "gates").mkdir()
    script = (
        "read_verilog -defer *.v; hierarchy -top xnor_accelerator; proc; flatten; check -assert; "
        "select -assert-none t:$dlatch; synth -noalumacc -run :fine; "
        "write_verilog -noattr ../gates/xnor_accelerator.v"
    )
    subprocess.run(["yosys", "-q", "-p", script], cwd="out", check=True, timeout=120)
    found = figures("verify", "fast", "--stress", *keys, *settings("fast", "rtl=gates"))
    assert (found["mismatches"], found["cycles_per_image"]) == (0, planned["cycles_per_image"])
