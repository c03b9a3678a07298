"""`finn build`, with mocks for Vivado and Vitis HLS, and the C++ that it generates."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.labs import user_environment
from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples/finn_build"
_HERE = Path(__file__).parent

# Even when it is told not to update them, finn-plus asks the internet about its dependencies.
_NO_DEPENDENCIES = "{git_deps: {}, boardfile_deps: {}, direct_download_deps: {}}"


@dataclass
class MatrixLayer:
    inputs: int
    counts_matches: bool
    accumulator: range


def run_in_finn(script, *arguments, folder):
    """What a script of in_finn/ prints."""
    if not (environment := os.environ.get("FINN_ENVIRONMENT")):
        pytest.skip("needs finn-plus: run `make finn-check`")
    mocked = {
        "PATH": f"{_HERE / 'mock_tools'}{os.pathsep}{os.environ['PATH']}",
        # finn-plus reads Vivado's version from this path, and restarts to load its libraries.
        "XILINX_VIVADO": str(folder / "Vivado/2024.2"),
    }
    done = subprocess.run(
        [Path(environment, "bin/python"), _HERE / "in_finn" / script, *arguments],
        cwd=EXAMPLE,
        env=user_environment(mocked),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class FinnBuild:
    def __init__(self, config, folder):
        self._folder, self.output = folder, folder / "output"
        (folder / "dependencies.yaml").write_text(_NO_DEPENDENCIES)
        self.run(
            "without_vivado.py",
            *("build", config, "--batch", "--skip-dep-update", "--num-default-workers=1"),
            f"--dependency-definitions={folder / 'dependencies.yaml'}",
            f"--dependency-path={folder / 'dependencies'}",
            f"--build-path={folder / 'generated'}",
            f"--output={self.output}",
        )

    def run(self, script, *arguments):
        return run_in_finn(script, *arguments, folder=self._folder)

    def matrix_layers(self):
        """finn-hlslib accumulates in the type of the layer's activation."""
        layers = []
        for top in sorted(self._folder.glob("generated/*/top_MVAU_hls_*.cpp")):
            code = "".join(file.read_text() for file in (top, *top.parent.glob("thresh.h")))
            kind, bits = re.search(r"Activation<[\d,]*ap_(u?int)<(\d+)>", code).groups()
            lowest = -(2 ** (int(bits) - 1)) if kind == "int" else 0
            layers.append(
                MatrixLayer(
                    inputs=int(re.search(r"#define MW1 (\d+)", code)[1]),
                    counts_matches="Recast<XnorMul>" in code,
                    accumulator=range(lowest, lowest + 2 ** int(bits)),
                )
            )
        return layers
