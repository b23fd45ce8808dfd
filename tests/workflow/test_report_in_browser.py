import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.slow

FAULTS = """() => [
    ...[...document.images].filter(img => !img.naturalWidth).map(img => `broken ${img.alt}`),
    ...[...document.querySelectorAll('a[href^="#"]')]
        .filter(link => !document.querySelector(link.hash)).map(link => `dead ${link.hash}`),
    ...(document.documentElement.scrollWidth > innerWidth ? ["too wide"] : []),
]"""


@pytest.fixture(scope="module")
def faults_of(require):
    require(CHROMIUM, "Chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)

        def faults(file, width):
            page, found = (
                browser.new_page(viewport={"width": width, "height": 800}, offline=True),
                [],
            )
            page.on("pageerror", lambda error: found.append(f"script {error.message}"))
            page.on("request", lambda request: found.append(f"request {request.url}"))
            page.goto(file.as_uri())
            found.remove(f"request {file.as_uri()}")
            return found + page.evaluate(FAULTS)

        yield faults


@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_is_whole_at_laptop_and_phone_widths(faults_of, demo_results, width):
    report = demo_results / "report.html"
    assert report.read_text(encoding="utf-8").count("<img") >= 10
    assert faults_of(report, width) == []


def test_the_check_notices_each_kind_of_fault(faults_of, tmp_path):
    page = tmp_path / "page.html"
    page.write_text(
        '<img src="gone.png"><script>gone()</script><a href="#gone"></a><hr style="width: 999px">'
    )
    kinds = {fault.split()[0] for fault in faults_of(page, 375)}
    assert kinds == {"request", "script", "broken", "dead", "too"}
