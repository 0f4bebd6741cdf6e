"""What is taken out of a start before an agent may see it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from taskmine.core.settings import SecretDecision
from taskmine.core.taskset import LEDGER_FILE, SNAPSHOT_FILE, TABLE_FILE, TASK_FILE
from taskmine.core.tree import Tree, folder_of, join
from taskmine.languages import code
from taskmine.languages.running import file_of
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.task import Removal
from taskmine.tasks.rules.overlay import is_within
from taskmine.tasks.secrets import redact


def _task_set_paths(tree: Tree) -> list[str]:
    """The folders of task sets that are kept in the repository. They hold other tasks' solutions and hidden tests."""
    tasks = (folder_of(path) for path in tree if path.endswith(f"/{SNAPSHOT_FILE}"))
    roots = {folder_of(folder_of(task)) for task in tasks if join(task, TASK_FILE) in tree}
    ledgers = (folder_of(path) for path in tree if path.endswith(LEDGER_FILE))
    roots |= {root for root in ledgers if join(root, TABLE_FILE) in tree}
    at_top = ["tasks", "environments", "suites", "checks", "twins", "results", "audits", "canaries"]
    at_top += [TABLE_FILE, LEDGER_FILE]
    return sorted(roots - {"."}) + (at_top if "." in roots else [])


def withhold(change: Change, decisions: Mapping[str, SecretDecision]) -> tuple[Change, list[Removal]]:
    """Take task sets, canaries and unwanted secrets out of both trees, before anything is validated."""
    kept_here = {*_task_set_paths(change.start), *_task_set_paths(change.fix)}
    removed = [Removal(path=path, reason="a task set") for path in sorted(kept_here)]
    trees = []
    for tree in (change.start, change.fix):
        redacted, removals = redact(
            {p: f for p, f in tree.items() if not (kept_here and is_within(p, kept_here))}, decisions
        )
        trees.append(redacted)
        removed += removals
    return replace(change, start=trees[0], fix=trees[1]), list(dict.fromkeys(removed))


def remove_committed_tests(change: Change, tests: Sequence[str]) -> tuple[Tree, list[Removal]]:
    """The start less the fail_to_pass tests that it already holds, which would show an agent what is graded."""
    names = defaultdict(set)
    for test in tests:
        if file_of(test) in change.start and (name := code.defined_as(test, change.start[file_of(test)])):
            names[file_of(test)].add(name)
    edited = {path: code.without_tests(path, change.start[path], gone) for path, gone in names.items()}
    reason = "a fail_to_pass test that was committed earlier"
    removals = [Removal(path=path, test=name, reason=reason) for path in sorted(names) for name in sorted(names[path])]
    return {**change.start, **edited}, removals
