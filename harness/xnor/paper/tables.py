"""The paper's Tables 3 to 6 beside our figures. Each figure says where it is from."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from harness.history.entries import entry_of
from harness.record.build import BuildReports
from harness.record.estimates import resources_of
from harness.record.result import Result
from harness.record.run import RunRecord
from harness.report.tables import TextTable
from harness.xnor.network.cycles import layer_cycles
from harness.xnor.network.layers import Layer
from harness.xnor.paper.figures import CLOCK_MHZ, EXPERIMENTS, paper_figures

_CLOCK_HZ = CLOCK_MHZ * 1e6
_GTSRB = ("GTSRB test set", 12_630)
_RESOURCES = {"lut": "LUT", "lutram": "LUTRAM", "ff": "FF", "bram_tiles": "BRAM", "dsp": "DSP"}
_NETWORK_F = [
    Layer((side, side, channels), np.ones((filters, kernel, kernel, channels), np.int8))
    for side, channels, filters, kernel in (
        (32, 3, 64, 5),
        (14, 64, 128, 5),
        (5, 128, 512, 5),
        (1, 512, 43, 1),
    )
]


class _Ours(NamedTuple):
    rank: tuple[Any, ...]
    caveats: list[str]
    run: str
    result: Result
    reports: BuildReports

    def marked(self, figure: str) -> str:
        origin = "simulated" if self.result.simulated else "measured on hardware"
        return f"{figure} ({', '.join([origin, *self.caveats])})"


def paper_tables(records: Iterable[RunRecord]) -> list[TextTable]:
    """Of each design the newest result without mismatches; hardware and sound runs go first."""
    speed: dict[str, _Ours] = {}
    accuracy: dict[str, _Ours] = {}
    for record in records:
        data = record.dataset
        is_whole = data is not None and (data.name, data.images) == _GTSRB
        for result in (result for result in record.results if not result.mismatches):
            if record.is_unfit_point(result.target):
                continue
            build = record.designs.get(result.design)
            entry = entry_of(record, result)
            marks = {"a brief run": entry.lineage.is_brief, "did not pass": not entry.passed}
            marks[f"batches of {result.settings.batch}"] = bool(result.settings.batch)
            marks["overclocked"] = result.is_overclocked
            caveats = [mark for mark, applies in marks.items() if applies]
            ours = _Ours(
                (not result.simulated, _is_at_its_clock(result), -len(caveats), record.started),
                caveats,
                record.id,
                result,
                build.reports if build else BuildReports(),
            )
            for best in [speed] * ("fps" in entry.figures) + [accuracy] * is_whole:
                best[result.design] = max(ours, best.get(result.design, ours), key=lambda o: o.rank)
    return [
        _custom(speed.get("custom")),
        _foldings(speed),
        _finn_resources(speed),
        _accuracies(accuracy),
    ]


def _is_at_its_clock(result: Result) -> bool:
    return round(result.clock_mhz or CLOCK_MHZ) == CLOCK_MHZ


def _runs(*sources: _Ours | None) -> list[str]:
    found = [f"{each.result.design} in {each.run}" for each in sources if each]
    return [
        f"From the runs: {'; '.join(found)}." if found else "No stored run has such figures yet."
    ]


def _fps(ours: _Ours | None) -> str:
    if ours is None:
        return "-"
    other_clock = "" if _is_at_its_clock(ours.result) else f" at {ours.result.clock_mhz:.4g} MHz"
    bound = "at least " if ours.result.fps_is_lower_bound else ""
    return ours.marked(f"{bound}{ours.result.fps:,.2f}{other_clock}")


def _chip_watts(ours: _Ours | None) -> str:
    return f"{ours.reports.power.on_chip_w:g} (estimated)" if ours and ours.reports.power else "-"


def _used(ours: _Ours | None, resource: str, *, in_percent: bool) -> str:
    used = resources_of(ours.reports) if ours else None
    if used is None or (count := getattr(used, resource)) is None:
        return "-"
    text = (
        f"{100 * count / paper_figures()['available'][resource]:.2f}"
        if in_percent
        else f"{count:,g}"
    )
    return f"{text} ({'estimated' if used.estimated else 'Vivado, implemented'})"


def _custom(ours: _Ours | None) -> TextTable:
    theirs = paper_figures()["custom"]
    rows = [
        [title, f"{theirs['used'][key]:,}", _used(ours, key, in_percent=False)]
        for key, title in _RESOURCES.items()
    ]
    rows.append(["fps", str(theirs["fps"]), _fps(ours)])
    rows.append(["W on chip", f"{theirs['watts']} (estimated)", _chip_watts(ours)])
    for source, power in ours.result.power.items() if ours else ():
        assert ours
        watts = ours.marked(f"{power.load_w:.2f}, {power.rise_w:.2f} above idle")
        rows.append([f"W at the {power.point}, {source}", "-", watts])
    notes = [
        "Resources and watts on chip come from the design's `reports`, or else the resources from "
        "`harness rtl estimate`.",
        *_runs(ours),
    ]
    return TextTable(("", "the paper's", "ours"), rows, "Table 3: the custom accelerator", notes)


def _foldings(speed: dict[str, _Ours]) -> TextTable:
    experiments = paper_figures()["finn"]["experiments"]
    cycles = [layer_cycles(_NETWORK_F, each["folding"]) for each in experiments]
    bounds = [_CLOCK_HZ / max(layer.busy for layer in each) for each in cycles]
    estimates = [_CLOCK_HZ / max(layer.interval for layer in each) for each in cycles]
    ours = [speed.get(name) for name in EXPERIMENTS]
    rows = [
        *(
            [name, *("{}, {}".format(*each["folding"][at]) for each in experiments)]
            for at, name in enumerate(("Conv-1 PE, SIMD", "Conv-2", "Conv-3", "FC-1"))
        ),
        ["FIFO depth", *(str(each["fifo_depth"]) for each in experiments)],
        ["fps, the paper's", *(str(each["fps"]) for each in experiments)],
        ["fps, FINN's bound (estimated)", *(f"{fps:.2f}" for fps in bounds)],
        ["fps, our formula (estimated)", *(f"{fps:.2f}" for fps in estimates)],
        [
            "our formula against the paper",
            *(
                f"{fps / each['fps'] - 1:+.1%}"
                for fps, each in zip(estimates, experiments, strict=True)
            ),
        ],
        ["for that row it is", "fitted", "fitted", "independent", "independent"],
        ["fps, our run", *map(_fps, ours)],
        ["W on chip, the paper's (estimated)", *(str(each["watts"]) for each in experiments)],
        ["W on chip, ours", *map(_chip_watts, ours)],
    ]
    notes = [
        "Our formula adds a stall term to FINN's bound. It was chosen after seeing E1, and E2 has "
        "the same folding, so only E3 confirms it.",
        f"E4's {experiments[3]['fps']} fps is above the bound of the folding printed for it: "
        "Conv-1 "
        f"at (16, 1) alone needs {cycles[3][0].busy:,} cycles. With Conv-1 at (8, 3), as in the "
        "design `finn`, that rate can be reached.",
        "A simulated board is paced by our formula, so its fps confirms nothing.",
        *_runs(*ours),
    ]
    return TextTable(
        ("", "E1", "E2", "E3", "E4"), rows, "Table 4: FINN's folding, at 100 MHz", notes
    )


def _finn_resources(speed: dict[str, _Ours]) -> TextTable:
    experiments, ours = paper_figures()["finn"]["experiments"], [speed.get(n) for n in EXPERIMENTS]
    rows = []
    for key, title in _RESOURCES.items():
        rows.append(
            [f"{title}, the paper's", *(f"{each['percent'][key]:.2f}" for each in experiments)]
        )
        rows.append([f"{title}, ours", *(_used(each, key, in_percent=True) for each in ours)])
    title = "Table 5: FINN's resources, in % of the ZCU104's"
    return TextTable(
        ("", "E1", "E2", "E3", "E4"), rows, title, ["Ours come from each design's `reports`."]
    )


def _accuracies(accuracy: dict[str, _Ours]) -> TextTable:
    paper = paper_figures()
    theirs = paper["others"] | {
        "XNOR net C": paper["custom"]["accuracy"],
        "XNOR net F": paper["finn"]["accuracy"],
    }
    rows = [(value, name, f"{value:.2%} (the paper's)") for name, value in theirs.items()]
    ours = {f"The design {name}": accuracy.get(name) for name in ("custom", "finn")}
    for name, each in ours.items():
        value = each.result.accuracy if each else None
        rows.append((value or 0, name, each.marked(f"{value:.2%}") if each and value else "-"))
    notes = ["Only runs of the whole GTSRB test set count.", *_runs(*ours.values())]
    return TextTable(
        ("network", "accuracy"),
        [row[1:] for row in sorted(rows, reverse=True)],
        "Table 6: accuracy on GTSRB",
        notes,
    )
