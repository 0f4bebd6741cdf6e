"""From a change to a task on disk. Mined and hand-written tasks both come this way."""

from dataclasses import dataclass, replace

from sandbox.ecosystem import file_of
from sandbox.isolation import Sandbox
from sandbox.tree import write_archive, write_folder
from tasks.grading import rules
from tasks.grading.grader import Grader, conditions
from tasks.packaging import snapshot
from tasks.patches import make_patch
from tasks.records.task import Removal, StoredTask, Task, save_environment
from tasks.validation.change import Change
from tasks.validation.lists import Lists
from tasks.validation.proof import Proof, prove, require_red_to_green
from tasks.validation.rejection import Rejected
from tasks.validation.scope import SuiteSizes
from workspace import documents
from workspace.atomic import new_folder
from workspace.errors import MachineryError, one_line
from workspace.taskset import TaskFolder, TaskSet

_GRADINGS = 3


@dataclass(frozen=True)
class Label:
    """What a task says about itself, apart from what validation finds."""

    id: str
    prompt: str
    source: str
    base_commit: str
    fix_commit: str | None = None
    unavailable: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def make_task(sandbox: Sandbox, taskset: TaskSet, change: Change, label: Label, sizes: SuiteSizes) -> Task:
    """Validate and package. The task appears whole or not at all. Raises Rejected, or a MachineryError."""
    kept_here = sorted({*snapshot.task_set_paths(change.start), *snapshot.task_set_paths(change.fix)})
    change = replace(
        change, start=snapshot.without(change.start, kept_here), fix=snapshot.without(change.fix, kept_here)
    )
    proof = prove(sandbox, change, sizes)
    with new_folder(taskset.task(label.id).root) as partial:
        folder = TaskFolder(partial)
        removed = _write_files(folder, change, proof) + [Removal(path=path, reason="a task set") for path in kept_here]
        lists = proof.lists
        for _ in range(_GRADINGS):
            documents.save(_record(sandbox, change, label, proof, lists, removed), folder.record)
            stored = StoredTask(folder, documents.load(Task, folder.record), proof.setup.environment)
            grader = Grader(sandbox, stored, change.settings)
            grade, run = grader.run(grader.solution or {})
            if grade.passed:
                save_environment(taskset, proof.setup.environment)
                return stored.task
            if not lists.listed & run.outcomes.tests.keys() or grade.verdict == "forged":
                said = one_line(grade.detail or next(iter((grade.messages or {}).values()), "") or grade.verdict)
                raise MachineryError(f"The fix passes its tests, but not through the grader ({said}).")
            # Leaving a test out changes what the others run after, so those must pass again without it.
            lists = require_red_to_green(lists.without({t for t in lists.listed if not _spared(t, run.outcomes.tests)}))
        raise Rejected("unstable", f"Other tests failed in each of {_GRADINGS} gradings of the fix itself.")


def _spared(test: str, outcomes: dict[str, str]) -> bool:
    return outcomes.get(test) in ("passed", "unreached")


def _write_files(folder: TaskFolder, change: Change, proof: Proof) -> list[Removal]:
    start, removed = snapshot.remove_committed_tests(change, proof.committed_red)
    with folder.snapshot.open("wb") as stream:
        write_archive(start, stream)
    graded = {*change.hidden, *(removal.path for removal in removed), *map(file_of, proof.lists.fail_to_pass)}
    write_folder({path: change.fix[path] for path in graded & change.fix.keys()}, folder.hidden)
    if proof.setup.runner_settings:
        write_folder(proof.setup.runner_settings, folder.runner_settings)
    folder.solution.write_bytes(make_patch(change.red, change.fix))
    return removed


def _record(sandbox: Sandbox, change: Change, label: Label, proof: Proof, lists: Lists, removed: list[Removal]) -> Task:
    warnings = list(label.warnings)
    if shaky := sorted(filter(change.touched, lists.unstable)):
        warnings.append(f"unstable_test: The fix touched {shaky[0]}, which is unstable and is not graded.")
    if seen := [t for t in proof.committed_red if t in lists.fail_to_pass and not change.definition(change.start, t)]:
        warnings.append(f"visible_test: {seen[0]} already fails on the start, and could not be cut out of it.")
    return Task(
        id=label.id,
        prompt=label.prompt,
        source=label.source,
        base_commit=label.base_commit,
        fix_commit=label.fix_commit,
        date=change.day and change.day.isoformat(),
        budget=change.settings.budget,
        warnings=tuple(warnings),
        environment=proof.setup.environment.id,
        recipe=proof.setup.recipe,
        validated=conditions(sandbox, proof.setup),
        test_dir=".",
        test_paths=tuple(change.restored_paths()),
        delete=tuple(change.deleted_tests),
        solution_hooks=tuple(
            p for p in change.paths if rules.is_hook(p, change.start) and not change.classify.is_test(p)
        ),
        removed=tuple(removed),
        unavailable=label.unavailable,
        suite_count=proof.suite_count,
        unstable=tuple(sorted(lists.unstable)),
        fail_to_pass=tuple(sorted(lists.fail_to_pass)),
        pass_to_pass=tuple(sorted(lists.pass_to_pass)),
    )
