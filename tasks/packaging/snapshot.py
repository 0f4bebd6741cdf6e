"""What is taken out of a start before an agent may see it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from sandbox.ecosystem import ecosystem, file_of
from sandbox.tree import Tree, folder_of, is_within, join
from tasks.records.task import Removal
from tasks.validation.change import Change
from workspace.taskset import LEDGER_FILE, SNAPSHOT_FILE, TABLE_FILE, TASK_FILE


def task_set_paths(tree: Tree) -> list[str]:
    """The folders of task sets that are kept in the repository. They hold other tasks' solutions and hidden tests."""
    tasks = (folder_of(path) for path in tree if path.endswith(f"/{SNAPSHOT_FILE}"))
    roots = {folder_of(folder_of(task)) for task in tasks if join(task, TASK_FILE) in tree}
    ledgers = (folder_of(path) for path in tree if path.endswith(LEDGER_FILE))
    roots |= {root for root in ledgers if join(root, TABLE_FILE) in tree}
    at_top = ["tasks", "environments", "suites", "results", "audits", "canaries", TABLE_FILE, LEDGER_FILE]
    return sorted(roots - {"."}) + (at_top if "." in roots else [])


def without(tree: Tree, paths: Iterable[str]) -> Tree:
    for gone in paths:
        tree = {path: file for path, file in tree.items() if not is_within(path, gone)}
    return tree


def remove_committed_tests(change: Change, tests: Sequence[str]) -> tuple[Tree, list[Removal]]:
    """The start less the fail_to_pass tests that it already holds, which would show an agent what is graded."""
    names = defaultdict(set)
    for test in tests:
        if file_of(test) in change.start and change.definition(change.start, test):
            names[file_of(test)].add(ecosystem().test_name(test))
    edited = {path: ecosystem().without_tests(change.start[path], gone) for path, gone in names.items()}
    reason = "a fail_to_pass test that was committed earlier"
    removals = [Removal(path=path, test=name, reason=reason) for path in sorted(names) for name in sorted(names[path])]
    return {**change.start, **edited}, removals
