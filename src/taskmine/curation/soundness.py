"""Proving one task sound, from its files alone."""

import difflib
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timezone

from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.core.settings import Settings
from taskmine.core.tree import File, Tree
from taskmine.curation.status import secret_warnings
from taskmine.languages.runner import TestRunner
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import collect_stored_evidence, statements
from taskmine.sandbox.backends import ENVIRONMENT
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks import secrets
from taskmine.tasks.grader import Grader, conditions
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import RunConditions, StoredTask, file_digests, task_digest

TRIALS = 3
MAX_HUNKS = 6


class TaskCheck(Record):
    """`checks/ID.yaml`. It only speaks for the version of the task that it names."""

    task: str
    task_digest: str
    taskset_digest: str
    time: str
    sound: bool | None  # none: our machinery failed
    failures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    hunks_tried: int = 0
    unneeded_hunks: tuple[str, ...] = ()  # the tests pass without each of these
    flaky: tuple[str, ...] = ()  # pass_to_pass tests that the solution passed in some trials only
    conditions: RunConditions | None = None


def altered_files(stored: StoredTask) -> list[str]:
    recorded, found = stored.task.digests, file_digests(stored.folder)
    return sorted(path for path in recorded.keys() | found.keys() if recorded and recorded.get(path) != found.get(path))


def record(task_id: str, digest: str, taskset_digest: str, /, **findings: object) -> TaskCheck:
    now = datetime.now(timezone.utc).isoformat(timespec="seconds")
    return TaskCheck.model_validate(
        {"task": task_id, "task_digest": digest, "taskset_digest": taskset_digest, "time": now, **findings}
    )


def check(sandbox: Sandbox, stored: StoredTask, settings: Settings, taskset_digest: str) -> TaskCheck:
    task, own = stored.task, settings.for_repository(stored.task.source)
    names = (task.id, task_digest(stored.folder), taskset_digest)
    if altered := altered_files(stored):
        cure = "restore it, or run `check --accept-edits` if the edit was meant"
        return record(*names, sound=False, failures=[f"{altered[0]} does not match its digest; {cure}."])
    if stored.solution is None:
        raise InputError(f"{stored.folder.solution} is missing, so the task cannot be shown to be solvable.")
    grader, evidence = Grader(sandbox, stored, own), collect_stored_evidence(stored, own)
    failures = [*_leaks(stored, evidence), *secret_warnings(evidence, settings.secrets)]
    failures += _in_environment(sandbox, grader, stored, evidence, settings)
    if grader.run(stored.start)[0].passed:
        failures.append("Doing nothing passes.")
    trials = [grader.run(stored.solution)[0] for _ in range(TRIALS)]
    flaky = set[str]().union(*(grade.broken for grade in trials)) if any(grade.passed for grade in trials) else set()
    if failed := next((grade for grade in trials if not grade.passed), None):
        test = next(iter(failed.not_fixed + failed.broken), "")
        failures.append(f"The solution does not pass ({failed.verdict}: {test}).")
    wrong = [] if failures else _spread(list(_partial_fixes(stored.start, stored.solution, evidence)))
    unneeded = [name for name, tree in wrong if grader.run(tree, False)[0].passed and grader.run(tree)[0].passed]
    notes = [
        fault for fault in prompt_checks.faults(task.prompt, evidence, task.fix_commit) if not fault.startswith("leak")
    ]
    findings = {"failures": failures, "notes": notes, "hunks_tried": len(wrong), "unneeded_hunks": unneeded}
    findings["flaky"] = sorted(flaky) if all(not grade.not_fixed and not grade.detail for grade in trials) else []
    return record(*names, sound=not failures, conditions=conditions(sandbox, grader.setup), **findings)


def _leaks(stored: StoredTask, evidence: Evidence) -> Iterator[str]:
    task = stored.task
    yield from (f"{path} in the snapshot holds the fix or a hidden test." for path in evidence.copies)
    if leaked := prompt_checks.leak(task.prompt, evidence, task.fix_commit):
        yield f"The prompt holds {leaked}."
    shown = {"The prompt": File.of(task.prompt.encode(errors="replace")), **stored.start}
    yield from (f"{name} holds a canary." for name, file in shown.items() if secrets.holds_canary(file))


def _in_environment(
    sandbox: Sandbox, grader: Grader, stored: StoredTask, evidence: Evidence, settings: Settings
) -> list[str]:
    """Search the installed packages, in a real sandbox, for the fixed files, the hidden tests and canaries."""
    fixed = [stored.solution[path] for path in evidence.source_paths if stored.solution and path in stored.solution]
    groups = [[secrets.CANARY]]
    for file in (*fixed, *stored.hidden.values()):
        lines = sorted(set(map(str.strip, file.text().splitlines())) - {""}, key=lambda line: (-len(line), line))
        new = [line for line in lines if line in evidence.fix_lines or line in evidence.test_lines]
        if new and len(lines) > 1:  # a copy has the new lines, and the file's other long lines too
            groups.append(list(dict.fromkeys(new[:3] + lines[:5])))
    files, searches = dict[str, File](), []
    for number, group in enumerate(groups):
        files |= {f"{number}.{at}": File.of(line.encode()) for at, line in enumerate(group)}
        narrowing = "".join(f" | xargs -r -0 grep -lZFf {number}.{at}" for at in range(len(group)))
        searches.append(f"cat suspects{narrowing} | tr '\\0' '\\n'")
    files["first"] = File.of("\n".join(group[0] for group in groups).encode())
    script = f"grep -rlZIFf first {ENVIRONMENT}* > suspects; {'; '.join(searches)}"
    setup = grader.setup
    own = settings.for_repository(stored.task.source)
    with closing(TestRunner(sandbox, setup, own, trusted=False)) as bench:
        found = sorted(set(bench.shell(script, files).splitlines()))
    return [f"{path} in the environment holds the fix, a hidden test or a canary." for path in found]


def _partial_fixes(start: Tree, solution: Tree, evidence: Evidence) -> Iterator[tuple[str, Tree]]:
    """The fix less one hunk, for each hunk that changes what the code does."""
    for path in (path for path in evidence.source_paths if path in solution):
        fixed = solution[path]
        old, new = (tree[path].read().splitlines(keepends=True) if path in tree else [] for tree in (start, solution))
        for group in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(1):
            (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
            partial = File.of(b"".join(new[:new_from] + old[old_from:old_to] + new[new_to:]), fixed.mode)
            if statements(path, partial) != statements(path, fixed):
                yield f"{path}:{new_from + 1}-{new_to}", {**solution, path: partial}


def _spread(fixes: list[tuple[str, Tree]]) -> list[tuple[str, Tree]]:
    """At most so many, evenly over the change."""
    return fixes if len(fixes) <= MAX_HUNKS else [fixes[at * len(fixes) // MAX_HUNKS] for at in range(MAX_HUNKS)]
