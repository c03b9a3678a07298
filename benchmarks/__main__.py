"""python -m benchmarks [NAME ...] --dataset PATH"""

import argparse
import importlib
import sys
import traceback
from pathlib import Path

_USUAL = (
    "main_job",
    "rates",
    "one_pass",
    "streaming",
    "engines",
    "loading",
    "start_up",
    "stopping",
    "virtual_energy",
    "live_energy",
    "sampling",
    "rack",
    "regression",
    "stored_runs",
    "diagnosis",
    "ten_times",
    "sweeps",
)
_ON_REQUEST = ("busy_host", "busy_rack", "soak")


def _report(name: str, dataset: str) -> bool:
    """Whether it ran to its end and met its targets. Whatever happens, the next one runs."""
    is_met = True
    print(f"\n{name}", end="", flush=True)
    try:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f": {module.__doc__}", flush=True)
        for figure in module.run(dataset):
            verdict = (
                figure.target and f"  ({'met' if figure.is_met else 'MISSED'}: {figure.target})"
            )
            print(f"  {figure.what}: {figure.measured}{verdict}", flush=True)
            is_met &= figure.is_met
    except Exception as error:
        traceback.print_exc()
        first_line = str(error).partition("\n")[0]
        print(f"  FAILED: {type(error).__name__}: {first_line}", flush=True)
        return False
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=", ".join((*_USUAL, *_ON_REQUEST)))
    parser.add_argument(
        "--dataset", required=True, help="GTSRB's test set, as a zip in Kaggle's layout"
    )
    given = parser.parse_args()
    if unknown := set(given.names) - {*_USUAL, *_ON_REQUEST}:
        parser.error(f"there is no benchmark {unknown.pop()}")
    dataset = str(Path(given.dataset).absolute())
    missed = [name for name in given.names or _USUAL if not _report(name, dataset)]
    if missed:
        print(f"\nFailed, or missed a target: {', '.join(missed)}")
    return int(bool(missed))


sys.exit(main())
