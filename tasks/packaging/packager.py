"""From a change to a task on disk. Mined and hand-written tasks both come this way."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from taskmine.core import documents
from taskmine.core.archives import write_archive
from taskmine.core.atomic import new_folder
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.patches import make_patch
from taskmine.core.taskset import TaskFolder, TaskSet
from taskmine.core.tree import Tree, write_folder
from taskmine.languages.inside.outcomes import ERROR, FAILED, PASSED, UNREACHED
from taskmine.languages.registry import language_of
from taskmine.languages.running import file_of
from taskmine.prompts.evidence import collect_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.grader import Grader, conditions
from taskmine.tasks.packaging import snapshot
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import Removal, Role, StoredTask, Task, file_digests, save_environment
from taskmine.tasks.rejection import Rejected
from taskmine.tasks.rules.restoring import is_hook
from taskmine.tasks.validation.lists import GradedTests
from taskmine.tasks.validation.proof import Proof, prove, require_red_to_green

_GRADINGS = 3


@dataclass(frozen=True)
class TaskMetadata:
    """What a task says about itself, apart from what validation finds."""

    id: str
    prompt: Callable[[Change, Evidence], str]
    source: str
    base_commit: str
    fix_commit: str | None = None
    depth: int | None = None
    role: Role = "holdout"
    unavailable: tuple[str, ...] = ()


def make_task(sandbox: Sandbox, taskset: TaskSet, change: Change, label: TaskMetadata, notes: SuiteNotes) -> Task:
    """Validate and package. The task appears whole or not at all. Raises Rejected, or a MachineryError."""
    change, removed = snapshot.withhold(change, taskset.settings().secrets)
    proof = prove(sandbox, change, notes)
    start, cut = snapshot.remove_committed_tests(change, proof.committed_red)
    with new_folder(taskset.task(label.id).root) as partial:
        folder, lists = TaskFolder(partial), proof.lists
        _write_files(folder, change, proof, start, cut)
        for _ in range(_GRADINGS):
            why_red = {test: proof.why_red[test] for test in lists.fail_to_pass}
            evidence = collect_evidence(change, start, why_red, lists.listed, proof.setup.recipe.import_roots)
            documents.save_json(evidence, folder.evidence)
            task = _record(sandbox, change, label, proof, lists, label.prompt(change, evidence))
            documents.save(
                task.model_copy(update={"removed": (*cut, *removed), "digests": file_digests(folder)}), folder.record
            )
            stored = StoredTask(folder, documents.load(Task, folder.record), proof.setup.environment)
            grade, run = Grader(sandbox, stored, change.settings).run(stored.solution or {})
            if grade.passed:
                save_environment(taskset, proof.setup.environment)
                return stored.task
            if not lists.listed & run.outcomes.tests.keys() or grade.verdict == "forged":
                said = one_line(grade.detail or next(iter((grade.messages or {}).values()), "") or grade.verdict)
                raise MachineryError(f"The fix passes its tests, but not through the grader ({said}).")
            notes.add_flaky(test for test in grade.broken if run.outcomes.tests.get(test) in (FAILED, ERROR))
            unpassed = {test for test in lists.listed if run.outcomes.tests.get(test) not in (PASSED, UNREACHED)}
            # Leaving a test out changes what the others run after, so those must pass again without it.
            lists = require_red_to_green(lists.without(unpassed | notes.flaky_among(lists.pass_to_pass)))
        raise Rejected("unstable", f"Other tests failed in each of {_GRADINGS} gradings of the fix itself.")


def _write_files(folder: TaskFolder, change: Change, proof: Proof, start: Tree, cut: list[Removal]) -> None:
    with folder.snapshot.open("wb") as stream:
        write_archive(start, stream)
    graded = {*change.hidden, *(removal.path for removal in cut), *map(file_of, proof.lists.fail_to_pass)}
    write_folder({path: change.fix[path] for path in graded & change.fix.keys()}, folder.hidden)
    if proof.setup.runner_settings:
        write_folder(proof.setup.runner_settings, folder.runner_settings)
    folder.solution.write_bytes(make_patch(change.red, change.fix))


def _unexercised(change: Change, lists: GradedTests) -> list[str]:
    tested = {language_of(file_of(test)) for test in lists.listed}
    known = not change.settings.junit  # the user's own command may run anything
    return [path for path in change.source_paths if known and language_of(path) not in {*tested, None}]


def _steady(test: str) -> str:
    """An unstable id may hold a time or an address, and the same commit must give the same record."""
    path, mark, name = test.partition("::")
    return path + mark + re.sub(r"\[(?=(\D*\d){4}).*", "[...]", name, flags=re.S)


def _record(
    sandbox: Sandbox, change: Change, label: TaskMetadata, proof: Proof, lists: GradedTests, prompt: str
) -> Task:
    warnings = []
    if shaky := sorted(map(_steady, filter(change.touched, lists.unstable))):
        warnings.append(f"unstable_test: The fix touched {shaky[0]}, which is unstable and is not graded.")
    if seen := [t for t in proof.committed_red if t in lists.fail_to_pass and not change.definition(change.start, t)]:
        warnings.append(f"visible_test: {seen[0]} already fails on the start, and could not be cut out of it.")
    if unrun := _unexercised(change, lists):
        warnings.append(f"unexercised_source: The fix changes {unrun[0]}, and no listed test is in its language.")
    return Task(
        id=label.id,
        prompt=prompt,
        source=label.source,
        base_commit=label.base_commit,
        fix_commit=label.fix_commit,
        date=change.day and change.day.isoformat(),
        depth=label.depth,
        role=label.role,
        budget=change.settings.budget,
        warnings=tuple(warnings),
        environment=proof.setup.environment.id,
        recipe=proof.setup.recipe,
        validated=conditions(sandbox, proof.setup),
        test_dir=".",
        test_paths=tuple(change.restored_paths()),
        delete=tuple(change.deleted_tests),
        solution_hooks=tuple(
            path
            for path in change.paths
            if is_hook(path, change.start, proof.setup.runner_settings) and not change.classify.is_test(path)
        ),
        unavailable=label.unavailable,
        suite_count=proof.suite_count,
        unstable=tuple(sorted(set(map(_steady, lists.unstable)))),
        fail_to_pass=tuple(sorted(lists.fail_to_pass)),
        pass_to_pass=tuple(sorted(lists.pass_to_pass)),
    )
