"""The paper's own figures."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

CLOCK_MHZ = 100
EXPERIMENTS = ("finn-e1", "finn-e2", "finn-e3", "finn-e4")
"""The shipped designs that have the foldings of its Table 4."""


@cache
def paper_figures() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("paper.toml").read_text("utf-8"))
