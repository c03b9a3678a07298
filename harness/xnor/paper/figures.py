"""The paper's own figures."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def paper_figures() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("paper.toml").read_text("utf-8"))
