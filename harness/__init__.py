"""Hardware-in-the-loop tests and benchmarks for neural accelerators on PYNQ boards.

Start from `Lab`; docs/library.md shows how.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.errors import DesignError, HarnessError, RigError, UsageError
    from harness.session.accelerator import Accelerator
    from harness.session.board import Board
    from harness.session.golden import Golden
    from harness.session.lab import Lab
    from harness.session.measurement import Measurement
    from harness.session.sweep.sweep import Sweep

__version__ = "0.3.0"
__all__ = [
    "Accelerator", "Board", "DesignError", "Golden", "HarnessError", "Lab", "Measurement",
    "RigError", "Sweep", "UsageError",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name):
        """Imports on first use, because pytest loads this file in every project that it runs."""
        if name not in __all__:
            raise AttributeError(f"module 'harness' has no attribute {name!r}")
        module = "errors" if name.endswith("Error") else f"session.{name.lower()}"
        module += ".sweep" if name == "Sweep" else ""
        return getattr(importlib.import_module(f"harness.{module}"), name)

    def __dir__():
        return sorted({*globals(), *__all__})
