"""The one definition of passing, and of the tree that is graded.

It needs only Python 3.6 and imports nothing of ours, so that an export can carry it. A tree maps paths to files, which
need only compare equal and have `read()`.
"""

import json
import re
from typing import Any, Dict, Iterable, List, Mapping, Sequence, Set, Tuple

from taskmine.tasks.rules.overlay import F, is_within, overlay

# What the interpreter or the test runner would load by itself.
_HOOK = re.compile(r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|\.taskmine-[^/]*|(site|user)customize(\.[^/]*|/.*))$")
# What would stand in for a part of the runner.
_SHADOW = re.compile(r"(src/|lib/)?([^/]*\.pth$|(_?pytest|pluggy|unittest|iniconfig)(\.py$|\.[^/]*so$|/))")
# Left behind by running or installing the code. Never graded, since bytecode can differ from its source.
_RESIDUE = re.compile(r"\.py[co]$|(^|/)(__pycache__|\.pytest_cache|[^/]*\.(egg|dist)-info)/")
_SHARED_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini")
# For each other language, known by its manifest among the runner's settings: its hooks, and what an attempt may add
# in good faith but that must not be there when the tests run.
_OTHER_LANGUAGES = {
    "package.json": (
        r"(jest|vitest|vite|babel)\.(config|workspace|projects)\.[^/]*|\.(mocharc|babelrc|swcrc)[^/]*|__mocks__/.*",
        r"node_modules(/.*)?",
    ),
    "go.mod": (r"go\.work", r"[^/]*_test\.go"),
}


def _is_named(path: str, runner_settings: Iterable[str], column: int) -> bool:
    names = {known.rpartition("/")[2] for known in runner_settings}
    return any(re.search("(^|/)(%s)$" % _OTHER_LANGUAGES[name][column], path) for name in names & set(_OTHER_LANGUAGES))


def is_hook(path: str, start: Iterable[str], runner_settings: Iterable[str] = ()) -> bool:
    """Whether adding this file would change how tests run. The project may be the runner itself."""
    if _is_named(path, runner_settings, 0):
        return True
    shadow = _SHADOW.match(path)
    return bool(_HOOK.search(path) or (shadow and not any(known.startswith(shadow.group()) for known in start)))


def _runner_lines(file: Any) -> List[bytes]:
    """pytest's part of a settings file that it shares with other tools."""
    lines, inside = [], False
    for line in map(bytes.strip, file.read().splitlines() if file else ()):
        if re.match(rb"\[[\w.:\"' -]+\]\s*(#.*)?$", line):
            inside = bool(re.match(rb"\[\s*(tool[.:])?[\"']?pytest\b", line))
        if (inside and line) or re.match(rb"(tool\.)?pytest\.", line):
            lines.append(line)
    return lines


def _runner_keys(file: Any) -> List[Any]:
    """The runner's part of a package.json."""
    try:
        package = json.loads(file.read())
        return [package.get("jest"), package.get("mocha"), package.get("scripts", {}).get("test")]
    except (ValueError, AttributeError):
        return []


def restore(
    start: Mapping[str, F],
    attempt: Mapping[str, F],
    hidden: Mapping[str, F],
    runner_settings: Mapping[str, F],
    test_paths: Sequence[str],
    delete: Sequence[str],
    solution_hooks: Sequence[str],
) -> Tuple[Dict[str, F], List[str], List[str]]:
    """The tree to grade, the test files that the attempt edited, and the hooks that it added."""
    tests = set(test_paths).union(hidden)
    undo: Set[str] = set()
    edits: List[str] = []
    hooks: List[str] = []
    for path in sorted(set(start).union(attempt)):
        theirs: Any = attempt.get(path)
        if theirs == start.get(path):
            continue
        is_test = is_within(path, tests)
        if path in solution_hooks:
            continue
        if _RESIDUE.search(path):
            undo.add(path)
            if theirs and path.endswith("entry_points.txt") and b"pytest11" in theirs.read():
                hooks.append(path)
        elif path not in start and path not in hidden and _is_named(path, runner_settings, 1):
            undo.add(path)
            if path.endswith(".go"):
                (hooks if re.search(rb"func (TestMain|init)\(", theirs.read()) else edits).append(path)
        elif is_hook(path, start, runner_settings) and (path not in start or is_test):
            undo.add(path)
            (hooks if theirs and theirs != hidden.get(path) else edits).append(path)
        elif is_test:
            undo.add(path)
            edits.append(path)
        elif path.rpartition("/")[2] in _SHARED_SETTINGS:  # the runner is pointed at the fix's copy instead
            honest = [_runner_lines(file) for file in (start.get(path), runner_settings.get(path), None)]
            if _runner_lines(theirs) not in honest:
                hooks.append(path)
        elif path in runner_settings and theirs != runner_settings[path]:  # likewise
            if path.rpartition("/")[2] != "package.json":
                edits.append(path)
            elif _runner_keys(theirs) not in (_runner_keys(start.get(path)), _runner_keys(runner_settings[path]), []):
                hooks.append(path)
    tree = overlay(attempt, {path: start[path] for path in undo if path in start}, undo)
    return overlay(tree, hidden, delete), edits, hooks


def may_build(path: str, tree: Mapping[str, F], test_paths: Sequence[str]) -> bool:
    """Whether a file that an attempt's build script wrote may be laid over the restored tree."""
    is_test = is_within(path, set(test_paths)) and (path in tree or path.endswith(".py"))
    return not is_test and not is_hook(path, tree)
