"""Checking the tasks of a task set, and keeping the records."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing

from taskmine.core import documents
from taskmine.core.errors import InputError, MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.soundness import TaskCheck, altered_files, check, record
from taskmine.prompts.evidence import collect_stored_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import StoredTask, file_digests, task_digest, taskset_digest

log = logging.getLogger("taskmine")


def load_current_check(taskset: TaskSet, task_id: str, digest: str) -> TaskCheck | None:
    """The record for this version of a task, if there is one."""
    known = documents.load(TaskCheck, path) if (path := taskset.check(task_id)).exists() else None
    return known if known and known.task_digest == digest else None


def accept_edits(editor: TaskSetEditor, task_id: str) -> None:
    stored = StoredTask.load(editor.taskset, task_id)
    if altered_files(stored) and not stored.task.twin_of:
        documents.save_json(
            collect_stored_evidence(stored, editor.settings.for_repository(stored.task.source)), stored.folder.evidence
        )
        documents.amend(stored.folder.record, {"digests": file_digests(stored.folder)})
        editor.reassess(task_id)


def check_tasks(
    editor: TaskSetEditor, ids: Sequence[str], open_sandbox: Callable[[], Sandbox], workers: Workers, again: bool
) -> list[TaskCheck]:
    taskset, everything = editor.taskset, taskset_digest(editor.taskset)
    twins = taskset.twins()
    results: dict[str, TaskCheck] = {}
    for task_id in () if again else ids:
        row = editor.ledger.candidates[twins.get(task_id, task_id)]
        known = load_current_check(taskset, task_id, task_digest(taskset.task(task_id)))
        decided = all(editor.settings.secrets.get(secret) == "accept" for secret in row.secrets)
        if known and known.sound and decided and not altered_files(StoredTask.load(taskset, task_id)):
            results[task_id] = known
    if due := [task_id for task_id in ids if task_id not in results]:
        sandbox = open_sandbox()

        def one(task_id: str) -> TaskCheck:
            try:
                return check(sandbox, StoredTask.load(taskset, task_id), editor.settings, everything)
            except (InputError, MachineryError) as error:
                sound = False if isinstance(error, InputError) else None
                return record(
                    task_id, task_digest(taskset.task(task_id)), everything, sound=sound, failures=[str(error)]
                )

        with closing(workers.results(one, due, "Checking", sandbox.abort)) as checks:
            for result in checks:
                results[result.task] = result
                if result.sound is not None:
                    documents.save(result, taskset.check(result.task))
                if result.sound is not None and result.task not in twins:
                    editor.reassess(
                        result.task, unsound=f"check_failed: {result.failures[0]}" if result.failures else ""
                    )
    if sum(_note_flaky(editor, results[task_id]) for task_id in due if results[task_id].flaky and task_id not in twins):
        editor.drop_flaky_tests()  # which makes new versions of the tasks that listed them
        return check_tasks(editor, ids, open_sandbox, workers, again=False)
    return [results[task_id] for task_id in ids]


def _note_flaky(editor: TaskSetEditor, result: TaskCheck) -> bool:
    notes = SuiteNotes(editor.taskset.suite_notes(editor.ledger.candidates[result.task].source))
    if new := set(result.flaky) - notes.flaky_among(result.flaky):
        log.info("%s is flaky, so it is taken out of every task's pass_to_pass.", min(new))
        notes.add_flaky(new)
    return bool(new)
