"""report.html: one file that uses no network and runs no script."""

from pathlib import Path

import jinja2

from harness.history.entries import History, entry_of
from harness.judge.figures import COLUMNS
from harness.record.folder import RunFolder
from harness.record.run import RunRecord
from harness.record.text import printable
from harness.report import charts, notes, sweep
from harness.report.sections import section_of
from harness.report.summary import describe_build, problems_of, verdict_of
from harness.xnor.paper.figures import paper_figures

_MOST_PICTURES = 360  # of about 8 kB each
_GTSRB_CLASSES = 43


def report_html(folder: RunFolder, record: RunRecord, history: History) -> bytes:
    class_names = record.dataset.class_names if record.dataset else []
    sections = []
    for result in record.results:
        current = entry_of(record, result)
        entries = [*history.of(current.lineage, current.started), current]
        share = _MOST_PICTURES // (2 * len(record.results))
        sections.append(section_of(folder, result, class_names, entries, share))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = lambda value, form: "-" if value is None else form.format(value)
    environment.globals |= {
        "frame": charts,
        "verdict_of": verdict_of,
        "describe_build": describe_build,
    }
    page = environment.get_template("report.html").render(
        record=record,
        sections=sections,
        problems=problems_of(record),
        across_boards=notes.across_boards(record),
        notes=[*notes.warnings_of(record), *notes.speed_notes(record)],
        sweep=sweep,
        columns=COLUMNS,
        paper=paper_figures() if len(class_names) == _GTSRB_CLASSES else None,
    )
    return page.encode()
