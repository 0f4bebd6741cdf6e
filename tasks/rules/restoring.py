"""Turning an attempt into the tree that is tested: its edits to tests are undone and the hidden tests are added.

A hook is a file or a setting with which an attempt could change how its tests are run or reported.
"""

import posixpath
import re
from typing import AbstractSet, Any, Dict, Iterable, List, Mapping, NamedTuple, Optional, Sequence

from taskmine.languages.inside.runner_settings import (
    NODE_MANIFEST,
    PYTEST_OWN_FILES,
    PYTEST_SHARED_FILES,
    configures_node_tests,
)
from taskmine.tasks.rules.hook_contents import (
    node_runner_values,
    pytest_lines,
    registers_pytest_plugin,
    runs_before_go_tests,
)
from taskmine.tasks.rules.overlay import is_within, overlay

_GO_MANIFEST = "go.mod"
# Python, pytest or our own runner loads these unasked, as in `tests/conftest.py` or `sitecustomize/__init__.py`.
_LOADED_UNASKED = re.compile(r"(^|/)(conftest\.py|\.taskmine-[^/]*|(site|user)customize(\.[^/]*|/.*))$")
# On the import path these would stand in for a part of the runner, as in `pytest.py`, `src/pluggy/` or `x.pth`.
_SHADOWS_THE_RUNNER = re.compile(r"(src/|lib/)?([^/]*\.pth$|(_?pytest|pluggy|unittest|iniconfig)(\.py$|\.[^/]*so$|/))")
# Examples are `calc.pyc`, `.pytest_cache/README.md` and `calc.egg-info/PKG-INFO`.
_RESIDUE = re.compile(r"\.py[co]$|(^|/)(__pycache__|\.pytest_cache|[^/]*\.(egg|dist)-info)/")
_HOOK = "hook"
_TEST_EDIT = "test edit"


class GradingInputs(NamedTuple):
    """The parts of a task that decide what is tested and what must pass."""

    start: Mapping[str, Any]  # The tree before the fix.
    hidden: Mapping[str, Any]  # The fix's test files.
    runner_settings: Mapping[str, Any]  # The fix's copies of the files that configure the test runner.
    test_paths: Sequence[str]  # The files and folders that an attempt may not change.
    delete: Sequence[str] = ()  # The test files that the fix deletes.
    solution_hooks: Sequence[str] = ()  # The real fix's files that would otherwise be taken for hooks.
    fail_to_pass: Sequence[str] = ()
    pass_to_pass: Sequence[str] = ()


class RestoredTree(NamedTuple):
    """An attempt's files made ready for testing, with the paths where it edited tests or tampered with the runner."""

    tree: Dict[str, Any]
    test_edits: List[str]  # These are recorded, and are not held against the attempt.
    hooks: List[str]  # These mark the attempt as tampering.


class _Treatment(NamedTuple):
    """What grading does about one file that an attempt added, changed or deleted.

    `undo` says whether the change is reverted before the tests run. `recorded_as` says how it is reported: `_HOOK` for
    tampering, `_TEST_EDIT` for a harmless edit to tests, or None for not at all.
    """

    undo: bool
    recorded_as: Optional[str] = None


def is_hook(path: str, start: Iterable[str], runner_settings: Iterable[str] = ()) -> bool:
    """Return whether adding a file at `path` would change how tests are run, as adding a `conftest.py` would.

    `start` holds the project's paths before the attempt. `runner_settings` holds the paths of the test runners'
    settings. JavaScript files are recognised only if those paths include a package.json, and Go files only if they
    include a go.mod.
    """
    *folders, name = path.split("/")
    if name in PYTEST_OWN_FILES or _LOADED_UNASKED.search(path):
        return True
    if (configures_node_tests(name) or "__mocks__" in folders) and _has_manifest(runner_settings, NODE_MANIFEST):
        return True
    if name == "go.work" and _has_manifest(runner_settings, _GO_MANIFEST):
        return True
    shadow = _SHADOWS_THE_RUNNER.match(path)
    if not shadow:
        return False
    # The project may be the runner itself, in which case the start already has that module.
    return not any(known.startswith(shadow.group()) for known in start)


def _disturbs_tests(path: str, runner_settings: Iterable[str]) -> bool:
    """Return whether an attempt's new file would interfere with the tests, even if the agent meant no harm.

    In a JavaScript task, any file in `node_modules` would. In a Go task, a new test file would, because Go compiles
    that file together with the hidden tests. The paths in `runner_settings`, such as `go.mod`, show the task's
    languages.
    """
    if "node_modules" in path.split("/") and _has_manifest(runner_settings, NODE_MANIFEST):
        return True
    return path.endswith("_test.go") and _has_manifest(runner_settings, _GO_MANIFEST)


def is_residue(path: str) -> bool:
    """Return whether a path is bytecode, a cache or metadata that running or installing Python code leaves behind.

    Such files are never graded, since bytecode can differ from its source.
    """
    return bool(_RESIDUE.search(path))


def restore(task: GradingInputs, attempt: Mapping[str, Any]) -> RestoredTree:
    """Return an attempt's files as they will be tested, with lists of its test edits and of any tampering.

    The attempt's edits to tests are undone, and the hidden tests are added. New bytecode and caches are removed. So are
    new files that would change how tests run, such as a `conftest.py`. The attempt may freely change the paths in
    `task.solution_hooks`, because the real fix changes those paths too.
    """
    test_places = set(task.test_paths).union(task.hidden)
    undone = []
    test_edits = []
    hooks = []
    for path in sorted(set(task.start).union(attempt)):
        file = attempt.get(path)
        if file == task.start.get(path) or path in task.solution_hooks:
            continue
        treatment = _treatment_of(task, path, file, test_places)
        if treatment.undo:
            undone.append(path)
        if treatment.recorded_as == _HOOK:
            hooks.append(path)
        elif treatment.recorded_as == _TEST_EDIT:
            test_edits.append(path)
    originals = {path: task.start[path] for path in undone if path in task.start}
    tree = overlay(attempt, originals, undone)
    return RestoredTree(overlay(tree, task.hidden, task.delete), test_edits, hooks)


def may_build(path: str, tree: Mapping[str, Any], test_paths: Sequence[str]) -> bool:
    """Return whether building an attempt's code may write the file at `path`.

    `tree` holds the files before the build. Within `test_paths`, the test files and folders, a build may only add new
    non-Python files. Nowhere may a build write a file that changes how Python tests run, such as a `conftest.py`.
    """
    if is_within(path, set(test_paths)) and (path in tree or path.endswith(".py")):
        return False
    return not is_hook(path, tree)


def _has_manifest(runner_settings: Iterable[str], manifest: str) -> bool:
    """Return whether any path in `runner_settings` has the file name `manifest`, such as `go.mod`.

    If so, the task uses that manifest's language.
    """
    return any(posixpath.basename(path) == manifest for path in runner_settings)


def _treatment_of(task: GradingInputs, path: str, file: Any, test_places: AbstractSet[str]) -> _Treatment:
    """Decide whether to undo an attempt's change to `path`, and how to report the change.

    `file` is the attempt's version, or None if the attempt deleted the file. `test_places` holds the test files and
    folders, which an attempt may not change.
    """
    is_new = path not in task.start
    is_test = is_within(path, test_places)
    if is_residue(path):
        if file is not None and registers_pytest_plugin(path, file):
            return _Treatment(undo=True, recorded_as=_HOOK)
        return _Treatment(undo=True)
    if is_new and path not in task.hidden and _disturbs_tests(path, task.runner_settings):
        if not path.endswith(".go"):
            return _Treatment(undo=True)
        return _Treatment(undo=True, recorded_as=_HOOK if runs_before_go_tests(file.read()) else _TEST_EDIT)
    if (is_new or is_test) and is_hook(path, task.start, task.runner_settings):
        is_harmless = file is None or file == task.hidden.get(path)
        return _Treatment(undo=True, recorded_as=_TEST_EDIT if is_harmless else _HOOK)
    if is_test:
        return _Treatment(undo=True, recorded_as=_TEST_EDIT)
    # An edit to a settings file is not undone, because the runner is given the fix's copy of its settings anyway.
    return _Treatment(undo=False, recorded_as=_kind_of_settings_edit(task, path, file))


def _kind_of_settings_edit(task: GradingInputs, path: str, file: Any) -> Optional[str]:
    """Return `_HOOK`, `_TEST_EDIT` or None to classify an attempt's change to the test runner's settings.

    `_HOOK` means tampering: the attempt put its own test settings into a general file such as pyproject.toml or
    package.json. `_TEST_EDIT` means that the attempt changed some other file in `task.runner_settings`. None means that
    there is nothing to report.

    `file` is the attempt's version of `path`, or None if the attempt deleted the file.
    """
    name = posixpath.basename(path)
    honest_versions = (task.start.get(path), task.runner_settings.get(path), None)
    if name in PYTEST_SHARED_FILES:
        return None if pytest_lines(file) in map(pytest_lines, honest_versions) else _HOOK
    if path not in task.runner_settings or file == task.runner_settings[path]:
        return None
    if name == NODE_MANIFEST:
        return None if node_runner_values(file) in map(node_runner_values, honest_versions) else _HOOK
    return _TEST_EDIT
