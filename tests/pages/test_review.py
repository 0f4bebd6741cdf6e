"""The review page, driven in a real browser."""

import shutil

import taskmine
from tests.curation.two_tasks import HOSTILE, mine_two_tasks, row_of
from tests.support.repos import cli
from tests.support.requirements import unavailable


def test_the_review_page_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("Chromium is not installed")
    repo = mine_two_tasks(tmp_path)
    with sync_playwright() as driver:
        page, requests, errors = driver.chromium.launch(executable_path=program).new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address := taskmine.review(repo.taskset).as_uri())
        assert (page.inner_text("h2"), page.locator("img, main b").count()) == (HOSTILE, 0)
        assert "+    return a / 2" in page.locator(".added").all_inner_texts()
        assert "has no attribute 'half'" in page.inner_text(".why")
        for key in ("c", *'="x"', "Enter", "n", "y"):
            page.keyboard.press(key)
        page.reload()
        page.click("th[data-key=title]")
        page.click("th[data-key=title]")
        assert page.locator("tbody td:first-child").all_inner_texts() == ["keep", "drop"]
        page.fill("#search", "halving")
        assert page.locator("tbody tr").count() == 1
        page.keyboard.press("Escape")
        with page.expect_download() as download:
            page.keyboard.press("s")
        download.value.save_as(tmp_path / "decisions.tsv")
    assert (set(requests), errors) == ({address}, [])
    assert cli("curate", "--from", tmp_path / "decisions.tsv", "--taskset", repo.taskset).returncode == 0
    assert [(row_of(repo, name)["decision"], row_of(repo, name)["note"]) for name in (repo.old, repo.new)] == [
        ("keep", ""),
        ("drop", '\'="x"'),
    ]
