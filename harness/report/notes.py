"""What a reader must know to take a run's figures for what they are."""

import math
from collections import Counter, defaultdict

from harness.board.batch_time import TOLERATED_FILL
from harness.judge.bottlenecks import describe_bottleneck
from harness.record.rehearsal import RehearsalGap
from harness.record.result import Result, Retry, ceiling
from harness.record.run import RunRecord
from harness.record.target import Target
from harness.record.text import marked

_MOST_NAMED = 5


def stand_in_notes(record: RunRecord, only_board: str | None = None) -> list[str]:
    notes = []
    boards = [
        name for name in record.boards if record.is_simulated(name) and only_board in (None, name)
    ]
    if boards:
        notes.append(
            f"SIMULATED: {', '.join(boards)} "
            f"{'is a stand-in' if len(boards) == 1 else 'are stand-ins'} "
            "for a real board. The fps and watts test the harness and say nothing about hardware."
        )
    if record.dataset and record.dataset.synthetic:
        notes.append(
            "SYNTHETIC: the data is a stand-in for GTSRB, so accuracy is not judged. "
            "`harness fetch` gets the real set."
        )
    if record.dataset and record.dataset.partial:
        has_accuracy = any(result.accuracy is not None for result in record.results)
        estimated = "accuracy is" if has_accuracy else "each figure is"
        notes.append(
            f"PARTIAL: only {record.dataset.images:,} images ran, so {estimated} only an "
            "estimate of the whole set's."
        )
    for result in record.results:
        if only_board not in (None, result.board):
            continue
        if result.rehearsal_gap:
            notes.append(f"{result.design}: {_describe_gap(result.rehearsal_gap)}")
        elif result.fabric_kind == "golden answers":
            notes.append(
                f"{result.design}: the simulated fabric used the {result.fabric}. Agreement there "
                "tests packing and transport only."
            )
        if result.fabric_kind == "rtl":
            notes.append(
                f"{result.design}: the answers came from its {result.fabric}. Timing and power "
                "there are not judged."
            )
        elif not result.uses_fpga:
            notes.append(f"{result.design}: {describe_processor(simulated=result.simulated)}")
        elif not result.has_a_pace:
            notes.append(
                f"{result.design}: no cycle count paces the simulated fabric, so its "
                "speed is arbitrary."
            )
        if result.is_overclocked:
            notes.append(_overclocking_note(record, result))
        if result.fps_includes_user_code and result.uses_fpga:
            notes.append(f"{result.design}: fps and latency include the code of its Python driver.")
    return list(dict.fromkeys(notes))


def describe_processor(*, simulated: bool) -> str:
    if simulated:
        return "it uses no FPGA, and a simulated processor's speed is a guess from the host's."
    return "it ran on the board's processor. The watts include whatever the FPGA held before."


def _describe_gap(gap: RehearsalGap) -> str:
    if gap.driver_replaced is None:
        return (
            "the rehearsal did not test the hardware. The simulated board has no model of its "
            "registers, and the driver answered without them."
        )
    return (
        "the rehearsal did not test the hardware or the driver. The simulated board has no model "
        f"of the registers, and answered in place of the driver, which {gap.driver_replaced}. "
        "`simulation.on_write` can describe them."
    )


def _overclocking_note(record: RunRecord, result: Result) -> str:
    """It is the same for all of a design's results on a board, so a sweep says it once."""
    target = Target(result.board, result.design)
    own = (each for each in record.results if each.target[:2] == target[:2])
    clocks = sorted({each.clock_mhz or 0 for each in own if each.is_overclocked})
    return (
        f"OVERCLOCKED: {marked(target, simulated=result.simulated)} ran at "
        f"{', '.join(f'{mhz:.5g}' for mhz in clocks)} MHz, and was built for "
        f"{result.built_for_mhz:.5g}."
    )


def shows_sustained(result: Result) -> bool:
    """The rate with the fill and the gaps stands beside fps, where the two differ."""
    fps, sustained = result.fps, result.fps_sustained
    return bool(result.has_a_pace and fps and sustained and sustained < fps * (1 - TOLERATED_FILL))


def speed_notes(record: RunRecord, only_board: str | None = None) -> list[str]:
    results = (result for result in record.results if only_board in (None, result.board))
    if record.points:  # A line for each point would bury a sweep's table.
        results = (result for result in results if result.fps_is_lower_bound)
    return list(dict.fromkeys(filter(None, map(_speed_note, results))))


def _speed_note(result: Result) -> str | None:
    if not (result.fps and result.has_a_pace):
        return None
    parts = []
    if result.fps_is_lower_bound:
        most = ceiling(result.fps, result.harness_share)
        bound = f", and the design may reach {most:,.1f}" if math.isfinite(most) else ""
        parts.append(f"fps is a lower bound{bound}.")
    if shows_sustained(result):
        parts.append(
            f"Batches of {result.batch:,} sustain {result.fps_sustained:,.1f} fps, with the "
            "pipeline's fill and the gaps between them."
        )
    if result.bottleneck:
        parts.append(describe_bottleneck(result))
    return f"{result.place}: {' '.join(parts)}" if parts else None


def sensor_notes(record: RunRecord, only_board: str | None = None) -> list[str]:
    """Each said once for a board, with the designs that it was seen under."""
    designs = defaultdict[tuple[str, str], list[str]](list)
    for result in record.results:
        if only_board in (None, result.board):
            for sensor, note in result.sensor_notes.items():
                designs[result.board, f"{sensor} {note}"].append(result.design)
    lines = []
    for (board, note), names in designs.items():
        place = marked(board, simulated=record.is_simulated(board))
        lines.append(f"SENSOR: {place}, under {', '.join(dict.fromkeys(names))}: {note}.")
    return lines


def unjudged_misses(record: RunRecord, only_board: str | None = None) -> list[str]:
    return [
        f"MISSED, and not judged since {judgement.note}"
        for result in record.results
        for judgement in result.limits.values()
        if judgement.missed
        and judgement.verdict == "not judged"
        and only_board in (None, result.board)
    ]


def warnings_of(record: RunRecord, only_board: str | None = None) -> list[str]:
    """All that every report has to show beside its figures."""
    retries = Counter(describe_retry(r) for r in record.retries if only_board in (None, r.board))
    return [
        *unjudged_misses(record, only_board),
        *(text if times == 1 else f"{text} ({times} times)" for text, times in retries.items()),
        *sensor_notes(record, only_board),
        *stand_in_notes(record, only_board),
        *_left_out(record),
    ]


def describe_retry(retry: Retry) -> str:
    place = "/".join(filter(None, (retry.board, retry.design)))
    return f"RETRY: {place} needed a {retry.remedy}. {retry.trouble}"


def _left_out(record: RunRecord) -> list[str]:
    named, others = record.damaged_runs[:_MOST_NAMED], record.damaged_runs[_MOST_NAMED:]
    more = f", and {len(others)} more" if others else ""
    return [f"Left out of the history: {'; '.join(named)}{more}."] if named else []


def across_boards(record: RunRecord, only_design: str | None = None) -> list[str]:
    """Whether mismatches follow the design or a board."""
    lines: list[str] = []
    if record.searches:  # Each board is driven to its own limit.
        return lines
    for design in dict.fromkeys(
        r.target.name for r in record.results if only_design in (None, r.target.name)
    ):
        results = [result for result in record.results if result.target.name == design]
        bad = [result for result in results if result.mismatches]
        if any(result.hashes != results[0].hashes for result in results):
            lines.append(
                f"The files of {design} changed during the run, so its boards ran different builds."
            )
            continue
        if len(results) < 2 or not bad:
            continue
        boards = ", ".join(result.board for result in bad)
        if len(bad) == 1:
            lines.append(
                f"{design} mismatches on {boards} alone, of {len(results)} boards: suspect that "
                "board."
            )
        elif len({result.mismatching_sha256 for result in bad}) > 1:
            lines.append(
                f"{design} mismatches on other images on each of {boards}: suspect timing or power."
            )
        elif len(bad) == len(results):
            lines.append(
                f"{design} mismatches on the same {bad[0].mismatches:,} images on all {len(bad)} "
                "boards: suspect the design."
            )
        else:
            lines.append(
                f"{design} mismatches on the same images on {boards}, and on no other board: look "
                "for what they share."
            )
    return lines
