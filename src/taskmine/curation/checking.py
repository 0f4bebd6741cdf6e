"""The work of `taskmine check`, which proves that tasks work and leak no answer, and saves each result in `checks/`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from taskmine.core import documents
from taskmine.core.errors import InputError, MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.settings import Settings
from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.secret_gate import secret_warnings
from taskmine.curation.soundness import SoundnessExaminer
from taskmine.curation.weak_tests import sample_partial_fixes, still_passes
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import collect_stored_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.grader import Grade, run_conditions
from taskmine.tasks.records.checks import TaskCheck, load_current_check
from taskmine.tasks.records.journal import timestamp
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import StoredTask, altered_files, file_digests, task_digest, taskset_digest

log = logging.getLogger("taskmine")

_SOLUTION_TRIALS = 3


def accept_file_edits(editor: TaskSetEditor, task_id: str) -> None:
    """Accept deliberate edits to a task's files, so that `taskmine check` no longer reports the files as altered.

    This stores the files' new hashes in task.yaml, regenerates evidence.json (the facts that the prompt is checked
    against), and updates the task's status. Nothing is done for a twin, or for a task whose files are unchanged.
    """
    stored = StoredTask.load(editor.taskset, task_id)
    if stored.task.twin_of or not altered_files(stored):
        return
    evidence = collect_stored_evidence(stored, editor.settings.for_repository(stored.task.source))
    documents.save_json(evidence, stored.folder.evidence)
    documents.amend(stored.folder.record, {"digests": file_digests(stored.folder)})
    editor.reassess(task_id)


def check_tasks(
    editor: TaskSetEditor, ids: Sequence[str], open_sandbox: Callable[[], Sandbox], workers: Workers, again: bool
) -> list[TaskCheck]:
    """Check that the tasks and twins in `ids` work and leak no answer. Save the results, and return them in order.

    A task that passed an earlier check and has not changed is not checked again, unless `again` is true. `open_sandbox`
    is called only if there is something to run. Tests that prove to be flaky are removed from the pass_to_pass lists of
    all the repository's tasks, and the changed tasks in `ids` are checked again.
    """
    results = {} if again else _reusable_checks(editor, ids)
    due = [task_id for task_id in ids if task_id not in results]
    twins = editor.taskset.twins()
    if due:
        sandbox = open_sandbox()
        check_one = partial(_check_task, sandbox, editor.taskset, editor.settings, taskset_digest(editor.taskset))
        with closing(workers.results(check_one, due, "Checking", sandbox.abort)) as checks:
            for check in checks:
                results[check.task] = check
                _save_check(editor, check, is_twin=check.task in twins)

    found_flaky_tests = False
    for task_id in due:
        if task_id not in twins and _record_flaky_tests(editor, results[task_id]):
            found_flaky_tests = True
    if found_flaky_tests:
        # Dropping the tests makes a new version of each task that listed them, which needs a check of its own.
        editor.drop_flaky_tests()
        return check_tasks(editor, ids, open_sandbox, workers, again=False)
    return [results[task_id] for task_id in ids]


def _reusable_checks(editor: TaskSetEditor, ids: Sequence[str]) -> dict[str, TaskCheck]:
    """Return a dict that maps task ids to their saved `taskmine check` results, for tasks that need no new check.

    A result is reused if the task passed, has not changed since, and holds no secret that the user has not accepted.
    """
    taskset = editor.taskset
    gate = editor.secret_gate()
    reusable = {}
    for task_id in ids:
        check = load_current_check(taskset, task_id, task_digest(taskset.task(task_id)))
        if not check or not check.sound or gate.obstacle(task_id):
            continue
        if not altered_files(StoredTask.load(taskset, task_id)):
            reusable[task_id] = check
    return reusable


def _check_task(sandbox: Sandbox, taskset: TaskSet, settings: Settings, set_digest: str, task_id: str) -> TaskCheck:
    """Run `taskmine check` on one task, and return the result without saving it.

    The result's `sound` field is False if the task fails a check or has unusable files. The field is None if an error
    in taskmine stopped the check. `set_digest`, the hash of the whole task set, is copied into the result.
    """
    digest = task_digest(taskset.task(task_id))
    findings: dict[str, object]
    try:
        findings = _findings(sandbox, StoredTask.load(taskset, task_id), settings)
    except InputError as error:
        findings = {"sound": False, "failures": [str(error)]}
    except MachineryError as error:
        findings = {"sound": None, "failures": [str(error)]}
    return TaskCheck.model_validate(
        {"task": task_id, "task_digest": digest, "taskset_digest": set_digest, "time": timestamp(), **findings}
    )


def _findings(sandbox: Sandbox, stored: StoredTask, settings: Settings) -> dict[str, object]:
    """Run every check on one task, and return the results as a dict of `TaskCheck` fields.

    The task fails if it does not work, leaks its answer, or holds a secret that the user has not accepted. The dict
    also reports what the prompt omits, which tests are flaky, and which hunks of the fix the tests do not need.
    """
    examiner = SoundnessExaminer(sandbox, stored, settings)
    result = examiner.examine(_SOLUTION_TRIALS)
    failures = [fault.message for fault in result.faults]
    if not result.solution_grades:
        return {"sound": False, "failures": failures}
    evidence = examiner.evidence
    failures += secret_warnings(evidence.secrets, settings.secrets)
    partial_fixes = [] if failures else sample_partial_fixes(stored, evidence.source_paths)
    return {
        "sound": not failures,
        "failures": failures,
        "notes": prompt_checks.omissions(stored.task.prompt, evidence),
        "hunks_tried": len(partial_fixes),
        "unneeded_hunks": [fix.hunk for fix in partial_fixes if still_passes(examiner.grader, fix)],
        "flaky": _flaky_tests(result.solution_grades),
        "conditions": run_conditions(sandbox, examiner.grader.setup),
    }


def _flaky_tests(solution_grades: list[Grade]) -> list[str]:
    """Return the pass_to_pass tests that look flaky, because they failed in only some runs of a task's solution.

    `solution_grades` has one grade for each run, and at least one run must have passed completely. The list is empty if
    any run failed a fail_to_pass test or did not finish. The fault may then lie with the task itself.
    """
    if not any(grade.passed for grade in solution_grades):
        return []
    broken: set[str] = set()
    for grade in solution_grades:
        if grade.not_fixed or grade.detail:
            return []
        broken.update(grade.broken)
    return sorted(broken)


def _save_check(editor: TaskSetEditor, check: TaskCheck, is_twin: bool) -> None:
    """Save a task's `taskmine check` result, and update the task's status in candidates.jsonl.

    Only the result is saved for a twin, since twins have no status. Nothing is saved if an error in taskmine stopped
    the check.
    """
    if check.sound is None:
        return
    documents.save(check, editor.taskset.check_result(check.task))
    if not is_twin:
        warning = f"check_failed: {check.failures[0]}" if check.failures else ""
        editor.reassess(check.task, unsound=warning)


def _record_flaky_tests(editor: TaskSetEditor, check: TaskCheck) -> bool:
    """Add the flaky tests that `check` found to the saved list of the repository's flaky tests.

    Return whether any of them was not already known.
    """
    if not check.flaky:
        return False
    source = editor.ledger.candidates[check.task].source
    notes = SuiteNotes(editor.taskset.suite_notes(source))
    new_tests = set(check.flaky) - notes.flaky_among(check.flaky)
    if not new_tests:
        return False
    log.info("%s is flaky, so it is taken out of every task's pass_to_pass.", min(new_tests))
    notes.add_flaky(new_tests)
    return True
