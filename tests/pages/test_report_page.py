"""The report as an HTML page."""

import re
import shutil

from taskmine.pages.report import write_report_page
from taskmine.runs.report import build_report
from taskmine.tasks.records.episodes import Usage
from tests.support.episodes import results
from tests.support.requirements import unavailable


def test_the_page_stands_alone_and_its_summary_names_no_task(tmp_path):
    chromium = shutil.which("chromium")
    if not chromium:
        unavailable("Chromium is not installed.")
    from playwright.sync_api import sync_playwright

    name = "<img src=x>"
    write_report_page(build_report(results(name, "11 01 " * 6) + results("b", "00 01 " * 6)), tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page()
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        summary = page.inner_text("#summary")
        assert f"{name} beats b by 50 points" in summary and "task-" not in summary and "not collected" in summary
        assert (len(asked), page.locator("#grid .warning").count(), page.locator("svg circle").count()) == (1, 6, 3)


def test_each_column_of_the_page_has_its_heading_above_its_cell(tmp_path):
    usage = Usage(input_tokens=1234, output_tokens=56, cost=0.5)
    write_report_page(build_report(results("a", "10", usage=usage, seconds=7.0)), tmp_path / "report.html")
    summary, episodes, _tasks = map(cells_by_heading, (tmp_path / "report.html").read_text().split("<table")[1:])
    assert (summary["Cost for each solved task"], summary["Seconds an attempt"]) == ("1", "7")
    assert (episodes["Tokens in"], episodes["Tokens out"], episodes["Cost"]) == ("1,234", "56", "0.5")


def cells_by_heading(table):
    """Return the cells of an HTML table that has one row under its headings."""
    headings = re.findall(r"<th\b[^>]*>(.*?)</th>", table, re.DOTALL)
    cells = re.findall(r"<td\b[^>]*>(.*?)</td>", table, re.DOTALL)
    return dict(zip(headings, cells, strict=True))
