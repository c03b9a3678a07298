"""Our fixed-point codes beside those of Vitis HLS's own ap_fixed.h, which hls4ml carries."""

import itertools
import subprocess

import numpy as np

from harness.designs.packing import DataType
from harness.golden.fixed_point import ROUNDINGS

PROGRAM = """
#include <iostream>
#include "ap_fixed.h"
template <class T> void show(double x) {{ std::cout << T(x).to_double() << ' '; }}
int main() {{
    std::cout.precision(17);
    for (double x; std::cin >> x;) {{ {calls} }}
}}
"""


def test_every_rounding_and_saturation(environments, tmp_path):
    forms = ("ap_fixed<6,3", "ap_ufixed<5,2", "ap_fixed<4,6", "ap_fixed<4,-1")
    modes = itertools.product(forms, ROUNDINGS, ("AP_SAT", "AP_SAT_ZERO", "AP_SAT_SYM"))
    names = [",".join(each) + ">" for each in modes]
    source, program = tmp_path / "show.cpp", tmp_path / "show"
    source.write_text(PROGRAM.format(calls=" ".join(f"show<{name}>(x);" for name in names)))
    headers = environments / "hls4ml/hls4ml/templates/vivado/ap_types"
    subprocess.run(["g++", "-w", "-std=c++14", "-I", headers, source, "-o", program], check=True)

    # These hold every tie between two codes, and go beyond both ends of each type.
    values = np.concatenate([np.arange(-400, 400) / 64, np.arange(-80, 80) / 2])
    given = " ".join(map(str, values))
    shown = subprocess.run([program], input=given, capture_output=True, text=True, check=True)
    theirs = np.array(shown.stdout.split(), float).reshape(len(values), len(names))
    for name, wanted in zip(names, theirs.T, strict=True):
        kind = DataType.named(name)
        assert np.array_equal(kind.encode(values) * kind.fixed.step, wanted), name
