"""Which commits become candidates."""

import os
from contextlib import closing
from datetime import date

import pytest

import taskmine
from taskmine.mining.history import scan_range
from taskmine.mining.repository import Repository
from tests.support.repos import BUGGY, FIXED, NEW_TEST, OLD_TEST, Repo, write


def codes(repo, **options):
    return {commit: listing.reason.partition(":")[0] for commit, listing in repo.listings(**options).items()}


def change(name, lines=1):
    return {f"{name}.py": "x = 1\n" * lines, f"tests/test_{name}.py": "def test_it():\n    pass\n"}


def test_filters_read_content_and_not_messages(calc):
    expected = {
        calc.commit({"README.md": "a"}, "Fix a crash"): "docs_only",
        calc.commit({"pyproject.toml": "", "uv.lock": "a"}, "Fix a crash"): "config_only",
        calc.commit({"other.py": "a"}, "Fix a crash"): "no_tests",
        calc.commit({}, "Fix a crash"): "no_change",
        calc.commit(change("big", 501)): "too_large",
        calc.commit(change("edge", 500), "docs: typo [skip ci]"): "",
        calc.commit({**change("a"), "poetry.lock": "l\n" * 900, "locale/de.po": "m\n" * 900}): "",
        calc.commit({"templates/page.html": "<p>", "tests/test_page.py": "def test_it(): pass"}): "",
        calc.commit({"logo.png": b"\0\1", "tests/test_logo.py": "def test_it(): pass"}): "too_small",
        calc.commit({"tests/test_more.py": "def test_it(): pass"}): "tests_only",
    }
    assert codes(calc) == {**expected, calc.git("rev-list", "--max-parents=0", "HEAD"): "no_parent"}


def test_a_named_commit_skips_the_size_filters(calc):
    big = calc.commit(change("big", 900))
    assert codes(calc, commits=[big[:8]]) == {big: ""}


def test_moving_a_file_does_not_count_its_lines(calc):
    calc.commit({"long.py": "".join(f"x{n} = {n}\n" for n in range(900))})
    calc.git("mv", "long.py", "moved.py")
    moved = calc.fix()
    assert calc.listings()[moved].lines == 2


def test_ranges_and_folders(calc):
    calc.day = "2025-04-01"
    first = calc.commit({"api/a.py": "1", "tests/test_a.py": "def test_it(): pass"})
    calc.day = "2025-05-01"
    second = calc.commit({"web/b.py": "1", "tests/test_b.py": "def test_it(): pass"})
    assert list(calc.listings(last=1)) == [second]
    assert list(calc.listings(since=date(2025, 4, 1))) == [second, first]
    assert list(calc.listings(since=date(2025, 6, 1))) == []
    assert list(calc.listings(paths=["./api/"])) == [first]


def test_a_branch_with_the_test_and_then_the_fix_is_one_candidate(calc):
    calc.git("switch", "-c", "topic")
    calc.commit({"tests/test_calc.py": NEW_TEST})
    calc.commit({"calc.py": FIXED})
    merge = calc.merge("topic")
    assert [commit for commit, code in codes(calc).items() if not code] == [merge]
    assert calc.listings()[merge].files == {"calc.py": "source", "tests/test_calc.py": "test"}


def test_a_topic_branch_that_took_in_the_mainline_stays_one_candidate(calc):
    calc.git("switch", "-c", "topic")
    calc.commit(change("a"))
    calc.git("switch", "main")
    other = calc.commit(change("b"))
    calc.git("switch", "topic")
    calc.git("merge", "main", "-m", "Sync")
    calc.commit({"a.py": "x = 2\n", "tests/test_a.py": "def test_more():\n    pass\n"})
    merge = calc.merge("topic")
    assert [commit for commit, code in codes(calc).items() if not code] == [merge, other]


@pytest.mark.parametrize("kind", ["too large", "unrelated fixes", "tagged", "merged before", "has merges"])
def test_the_commits_inside_a_release_merge_are_mined_and_the_merge_is_not(calc, kind):
    calc.git("switch", "-c", "release")
    if kind == "merged before":
        calc.commit({"README.md": "1"})
        calc.merge("release")
        calc.git("switch", "release")
    if kind == "has merges":
        calc.git("switch", "-c", "topic")
        calc.commit(change("a"))
        calc.git("switch", "release")
        calc.git("merge", "--no-ff", "topic", "-m", "Merge topic")
        inside = [calc.git("rev-parse", "HEAD")]
    else:
        inside = [calc.commit(change("a"))]
    if kind == "too large":
        calc.commit({"vendored.py": "x\n" * 600})
    if kind == "unrelated fixes":
        inside.append(calc.commit(change("b")))
    if kind == "tagged":
        calc.git("tag", "-a", "1.0.1", "-m", "1.0.1")
    merge = calc.merge("release")
    found = codes(calc)
    assert found[merge] == "split_merge"
    assert {commit for commit, code in found.items() if not code} == set(inside)


def test_a_sync_merge_inside_a_split_branch_is_no_candidate(calc):
    calc.git("switch", "-c", "release")
    inside = [calc.commit(change("a")), calc.commit(change("b"))]
    calc.git("switch", "main")
    others = [calc.commit(change("c")), calc.commit(change("d"))]
    calc.git("switch", "release")
    calc.git("merge", "main", "-m", "Sync")
    sync = calc.git("rev-parse", "HEAD")
    calc.commit({"vendored.py": "x\n" * 600})
    calc.merge("release")
    assert codes(calc)[sync] == "duplicate"
    assert {commit for commit, code in codes(calc).items() if not code} == {*inside, *others}


def test_a_merge_of_a_branch_that_the_mainline_took_in_before_the_range_only_syncs(calc):
    calc.git("branch", "topic")
    calc.git("switch", "-c", "earlier")
    calc.commit(change("a"))
    calc.merge("earlier")
    calc.git("switch", "topic")
    calc.commit(change("b"))
    calc.git("merge", "earlier", "-m", "Sync")
    sync = calc.git("rev-parse", "HEAD")
    calc.commit(change("b", 2) | {"tests/test_b.py": "def test_more():\n    pass\n"})
    merge = calc.merge("topic")
    with closing(Repository.open(str(calc.path))) as repository:
        assert scan_range(repository, last=1, since=None).sync_merges == {sync}
    assert codes(calc, last=1) == {merge: ""}


def test_a_dry_run_and_a_harvest_agree_that_a_fix_reapplied_with_other_tests_is_a_duplicate(calc):
    first = calc.fix()
    calc.commit({"calc.py": BUGGY})
    again = calc.fix({"tests/test_calc.py": NEW_TEST + "    assert add(1, 1) == 2\n"})
    reason = f"duplicate: It is the same change as {calc.listings()[first].id}."
    assert calc.listings()[again].reason == reason
    assert calc.verdict()["reason"] == reason


def test_a_reapplied_change_is_mined_once(calc):
    first = calc.fix()
    calc.git("revert", "--no-edit", "HEAD")
    calc.commit({"calc.py": "# moved down\n" + (calc.path / "calc.py").read_text()})
    calc.git("cherry-pick", first)
    write(calc.path, {"calc.py": (calc.path / "calc.py").read_text() + "# backported\n"})
    calc.git("commit", "--all", "--amend", "--no-edit")
    again = calc.git("rev-parse", "HEAD")
    assert (codes(calc)[first], codes(calc)[again]) == ("", "duplicate")
    assert calc.verdict()["reason"] == f"duplicate: It is the same change as {calc.rows()[first]['id']}."


def test_a_cherry_pick_is_tried_when_its_original_is_no_task(calc):
    first = calc.fix({"tests/test_calc.py": OLD_TEST + "# nothing new\n"})
    calc.commit({"calc.py": BUGGY})
    calc.fix()
    assert calc.verdict()["status"] == "ready"
    assert calc.rows()[first]["reason"].startswith("already_green")


def test_the_edge_of_a_shallow_clone_is_skipped_and_the_cure_is_named(calc, tmp_path, caplog):
    edge, newest = calc.fix(), calc.commit(change("a"))
    calc.git("clone", "--depth=2", f"file://{calc.path}", tmp_path / "shallow")
    with caplog.at_level("INFO", "taskmine"):
        listings = taskmine.list_candidates(tmp_path / "shallow", calc.taskset)
    assert {item.commit: item.candidate for item in listings} == {newest: True, edge: False}
    assert "git fetch --unshallow" in caplog.text


def test_the_id_is_the_same_in_every_clone(calc, tmp_path):
    fix = calc.fix(message="Fix: don't subtract (#12)")
    calc.git("clone", "--bare", ".", tmp_path / "elsewhere.git")
    for location in (calc.path, tmp_path / "elsewhere.git", f"file://{calc.path}"):
        assert taskmine.list_candidates(location, calc.taskset)[0].id == f"fix-dont-subtract-{fix[:10]}"


def test_inherited_git_variables_and_settings_change_nothing(calc, tmp_path, monkeypatch):
    fix = calc.fix()
    for setting in ("diff.noprefix=true", "log.showSignature=true", "color.ui=always", "diff.external=false"):
        calc.git("config", *setting.split("="))
    monkeypatch.setenv("GIT_DIR", str(Repo(tmp_path, "other").path / ".git"))
    assert codes(calc)[fix] == ""
    assert "GIT_DIR" not in os.environ


def test_settings_override_a_class(calc):
    commit = calc.commit({"prompts/system.md": "Be brief", "checks/run.sh": "true"})
    calc.settings("files:\n  source: prompts/\n  test: ['checks/*.sh']\n")
    assert calc.listings()[commit].files == {"prompts/system.md": "source", "checks/run.sh": "test"}
