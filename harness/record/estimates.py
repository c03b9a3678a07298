"""The resources that `harness rtl estimate` found, kept under the hash of the Verilog it read."""

from pathlib import Path

from harness.cache import cache_folder, content_key, writing_entry
from harness.record.build import BuildReports, Resources


def store_estimate(rtl_sha256: str, estimate: Resources) -> None:
    path = _path(rtl_sha256)
    with writing_entry(path):
        path.write_text(estimate.model_dump_json(), "utf-8")


def resources_of(reports: BuildReports) -> Resources | None:
    """Those of the build's own reports, or else an estimate, even one made after the run."""
    if reports.resources or not reports.rtl_sha256:
        return reports.resources
    try:
        return Resources.model_validate_json(_path(reports.rtl_sha256).read_bytes())
    except (OSError, ValueError):
        return None


def _path(rtl_sha256: str) -> Path:
    # The hash may come from a stored run, and hashing it again makes any text a safe file name.
    return cache_folder() / "estimates" / f"{content_key(rtl_sha256)}.json"
