"""The reports in a run's folder."""

from harness.history.entries import History
from harness.record.folder import RunFolder
from harness.record.run import RunRecord
from harness.report.junit import junit_xml
from harness.report.metrics import open_metrics
from harness.report.page import report_html


def write_reports(folder: RunFolder, record: RunRecord, history: History) -> None:
    folder.write("junit.xml", junit_xml(record))
    folder.write("metrics.txt", open_metrics(record))
    folder.write("report.html", report_html(folder, record, history))
