"""report.html in Chromium, after a green run and after a red one."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.labs import run_pytest
from tests.support.paths import ROOT

SCRIPT = "<script>document.title='ran'</script><img src=x.example>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.mark.parametrize("faults", ["[]", '["swapped-channels"]'])
def test_it_shows_everything_from_one_file(browser, tmp_path, faults):
    arguments = [f"suites/test_{name}.py" for name in ("agreement", "accuracy")]
    arguments += ["--board=zcu104-02", "--design=finn", "--seconds=0", f"--label=note={SCRIPT}"]
    for _ in range(2):
        run = run_pytest(
            ROOT, *arguments, f"--set=boards.zcu104-02.faults={faults}", results=tmp_path
        )
    alone = shutil.copy(run.folder / "report.html", tmp_path / "artifact.html")

    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(alone.as_uri())
    text, is_green = page.inner_text("body"), faults == "[]"
    assert ([url for url in requests if not url.startswith("data:")], complaints) == (
        [alone.as_uri()],
        [],
    )
    assert page.title().startswith("PASSED" if is_green else "FAILED") and SCRIPT in text
    assert "zcu104-02 (simulated)" in page.inner_text("#verdicts")
    assert page.locator("#verdicts").bounding_box()["y"] < 150
    assert "582.22" in page.inner_text("#figures")
    for caption in (
        "Watts at the 12 V input",
        "Latency of 200",
        "Accuracy per class",
        "Throughput (fps) of finn",
    ):
        assert page.locator(".chart", has_text=caption).locator("svg").is_visible()
    assert "SIMULATED" in page.locator(".chart", has_text="Watts").text_content()
    assert ("Cause: swapped-channels" in text) != is_green
    widths = page.eval_on_selector_all(".gallery img", "all => all.map(img => img.naturalWidth)")
    assert set(widths) <= {48} and (is_green or (len(widths) >= 24 and "speed limit" in text))
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
