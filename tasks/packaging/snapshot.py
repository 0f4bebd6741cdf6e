"""Making a task's snapshot: the code before the fix, without whatever an agent must not see."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from taskmine.core.settings import SecretDecision
from taskmine.core.taskset import LEDGER_FILE, SNAPSHOT_FILE, TABLE_FILE, TASK_FILE
from taskmine.core.tree import Tree, folder_of, join
from taskmine.languages import code
from taskmine.languages.run_records import file_of
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.task import Removal
from taskmine.tasks.rules.overlay import is_within
from taskmine.tasks.secrets import redact

_TASK_SET_FOLDERS = ("tasks", "environments", "suites", "checks", "twins", "results", "audits", "canaries")


@dataclass(frozen=True)
class Snapshot:
    """The files that an agent starts from, and a list of the failing tests that were cut out of those files."""

    files: Tree
    cut_tests: Sequence[Removal]


def withhold(change: Change, decisions: Mapping[str, SecretDecision]) -> tuple[Change, list[Removal]]:
    """Return a copy of `change` without what an agent must not see, and a list of what was removed.

    Three things are removed, both before and after the fix: task sets that are committed in the repository, canaries
    (markers planted to detect training), and secrets that `decisions` says to exclude or replace.

    Call this before running any test, so that validation sees the same files as an agent will.
    """
    task_sets = {*_task_set_paths(change.start), *_task_set_paths(change.fix)}
    start, removed_from_start = redact(_without(change.start, task_sets), decisions)
    fix, removed_from_fix = redact(_without(change.fix, task_sets), decisions)
    removals = [Removal(path=path, reason="a task set") for path in sorted(task_sets)]
    removals += removed_from_start + removed_from_fix
    return replace(change, start=start, fix=fix), list(dict.fromkeys(removals))


def make_snapshot(start: Tree, committed_red: Sequence[str]) -> Snapshot:
    """Return the files to give an agent: `start` without the tests in `committed_red`.

    `committed_red` holds the ids of the fail_to_pass tests that were committed before the fix. These tests would show
    the agent what is graded. A test stays if its function cannot be found in its file.
    """
    names_by_path: dict[str, set[str]] = defaultdict(set)
    for test in committed_red:
        path = file_of(test)
        name = code.definition_key(test, start[path]) if path in start else None
        if name:
            names_by_path[path].add(name)
    files = dict(start)
    cut_tests = []
    for path, names in sorted(names_by_path.items()):
        files[path] = code.without_tests(path, start[path], names)
        for name in sorted(names):
            cut_tests.append(Removal(path=path, test=name, reason="a fail_to_pass test that was committed earlier"))
    return Snapshot(files, cut_tests)


def _task_set_paths(tree: Tree) -> list[str]:
    """Return the folders and files in `tree` that belong to a taskmine task set committed in the repository.

    An agent must not see them, because they hold other tasks' solutions and hidden tests.
    """
    roots = set()
    for path in tree:
        if path.endswith(f"/{SNAPSHOT_FILE}") and join(folder_of(path), TASK_FILE) in tree:
            task_folder = folder_of(path)  # This is ROOT/tasks/ID.
            roots.add(folder_of(folder_of(task_folder)))
        elif path.endswith(LEDGER_FILE) and join(folder_of(path), TABLE_FILE) in tree:
            roots.add(folder_of(path))
    paths = sorted(roots - {"."})
    if "." in roots:
        # The task set shares the top folder with the project, so only its own parts can go.
        paths += [*_TASK_SET_FOLDERS, TABLE_FILE, LEDGER_FILE]
    return paths


def _without(tree: Tree, paths: Set[str]) -> Tree:
    """Return `tree` without the files that are named in `paths` or lie in a folder named there."""
    if not paths:
        return tree
    return {path: file for path, file in tree.items() if not is_within(path, paths)}
