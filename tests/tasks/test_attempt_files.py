"""Which files of a work tree make up an attempt."""

import subprocess

import pytest

from taskmine.core.tree import LINK, File, differing_paths
from taskmine.tasks.attempts import read_work_tree
from taskmine.tasks.rules.attempt_files import AttemptFilter
from tests.support.repos import write


def tree_of(texts):
    return {path: File.of(text.encode()) for path, text in texts.items()}


def counted(start, changes, fix_paths=(), **options):
    """Return the paths at which the attempt differs from the start, after the changes are made in the work tree."""
    start = tree_of(start)
    return differing_paths(start, AttemptFilter(start, fix_paths).select(start | tree_of(changes), **options))


def test_the_attempts_own_ignore_files_decide():
    start = {".gitignore": "*.json\n"}
    assert counted(start, {"a.json": ""}) == []
    changes = {".gitignore": "*.json\n!a.json\n*.log\n", "a.json": "", "b.json": "", "run.log": ""}
    assert counted(start, changes) == [".gitignore", "a.json"]
    assert counted(start, {"d/.gitignore": "!*.json\n", "d/a.json": ""}) == ["d/.gitignore", "d/a.json"]


def test_as_in_git_nothing_is_taken_back_in_below_an_ignored_folder():
    assert counted({".gitignore": "out/\n!out/keep\n"}, {"out/keep": "", "d/out": ""}) == ["d/out"]


@pytest.mark.parametrize("name", [":(top)a", ":!a", "-a", "a*", "a\nb", "caf\udce9", "a b"])
def test_any_name_can_be_asked_about(name):
    assert counted({".gitignore": "*.log\n"}, {f"{name}.log": "", f"{name}.py": ""}) == [f"{name}.py"]


def test_an_ignore_file_that_is_a_link_is_not_read():
    work_tree = {".gitignore": File.of(b"a", LINK), "a": File.of(b"")}
    assert AttemptFilter({}).select(work_tree) == work_tree


@pytest.mark.parametrize("path", ["a.json", ".hypothesis/examples", "template/pyvenv.cfg", "node_modules/.bin/tool"])
def test_a_path_of_the_start_or_the_fix_always_counts(path):
    ignore = {".gitignore": "*.json\n"}
    assert counted(ignore, {path: "new"}) == []
    assert counted(ignore | {path: "old"}, {path: "new"}) == [path]
    assert counted(ignore, {path: "new"}, fix_paths=[path]) == [path]


def test_scratch_folders_are_known_by_name_or_by_a_marker(tmp_path):
    scratch = ["env/pyvenv.cfg", "env/lib/a.py", "target/CACHEDIR.TAG", "target/a", "d/.tox/a", ".venv/a"]
    scratch += ["node_modules/.bin/a", "node_modules/a/index.js"]
    files = dict.fromkeys([*scratch, "fixture/node_modules/a/index.js"], "")
    assert counted({}, files) == list(read_work_tree(write(tmp_path, files))) == ["fixture/node_modules/a/index.js"]


def test_a_folder_is_read_if_the_start_has_a_file_in_it(tmp_path):
    write(tmp_path, {".hypothesis/kept": "", ".tox/a": ""})
    attempt_filter = AttemptFilter(tree_of({".hypothesis/kept": ""}))
    for name, skipped in ((".hypothesis", False), (".tox", True)):
        assert attempt_filter.may_skip_folder(str(tmp_path), str(tmp_path / name)) == skipped
        assert (name in attempt_filter.folder_names_to_skip()) == skipped


def test_what_the_build_did_is_no_part_of_an_attempt():
    start = tree_of({"stamped": "old", "cleaned": "", "deleted": ""})
    staged = tree_of({"stamped": "by the build", "deleted": "", "built": "1", "rebuilt": "1"})
    work_tree = tree_of({"stamped": "by the build", "built": "1", "rebuilt": "2", "new": ""})
    assert differing_paths(start, AttemptFilter(start).select(work_tree, staged)) == ["deleted", "new"]


def test_a_harness_can_name_its_own_scratch():
    changes = {".gitignore": "!*\n", ".acme/log": "", "a.py": ""}
    assert counted({}, changes, scratch_patterns=[".acme/"]) == [".gitignore", "a.py"]


def test_no_settings_but_the_ignore_files_play_a_part(tmp_path, monkeypatch):
    write(tmp_path, {".gitignore": "parent\n", "home/.config/git/ignore": "global\n"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home/.config"))
    folder = write(tmp_path / "work", dict.fromkeys(["parent", "global", "local", "own"], "") | {".gitignore": "own\n"})
    for place in (tmp_path, folder):
        subprocess.run(["git", "init", "-q", place], check=True)
    write(folder, {".git/info/exclude": "local\n", ".git/config": "[not valid"})
    assert sorted(read_work_tree(folder)) == [".gitignore", "global", "local", "parent"]
