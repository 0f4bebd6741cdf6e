"""Checking the tasks of a task set, and keeping the records."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing

from sandbox.isolation import Sandbox
from tasks.curation.desk import Desk
from tasks.parallel import Workers
from tasks.records.suites import SuiteNotes
from tasks.records.task import StoredTask, file_digests, task_digest, taskset_digest
from tasks.soundness.check import Check, altered_files, check, record
from tasks.soundness.gathering import gather_again
from workspace import documents
from workspace.errors import InputError, MachineryError
from workspace.taskset import TaskSet

log = logging.getLogger("taskmine")


def standing_check(taskset: TaskSet, task_id: str, digest: str) -> Check | None:
    """The record for this version of a task, if there is one."""
    known = documents.load(Check, path) if (path := taskset.check(task_id)).exists() else None
    return known if known and known.task_digest == digest else None


def accept_edits(desk: Desk, task_id: str) -> None:
    stored = StoredTask.load(desk.taskset, task_id)
    if altered_files(stored) and not stored.task.twin_of:
        documents.save_json(
            gather_again(stored, desk.settings.for_repository(stored.task.source)), stored.folder.evidence
        )
        documents.amend(stored.folder.record, {"digests": file_digests(stored.folder)})
        desk.reassess(task_id)


def check_tasks(
    desk: Desk, ids: Sequence[str], open_sandbox: Callable[[], Sandbox], workers: Workers, again: bool
) -> list[Check]:
    taskset, everything = desk.taskset, taskset_digest(desk.taskset)
    twins = taskset.twins()
    results: dict[str, Check] = {}
    for task_id in () if again else ids:
        row = desk.ledger.candidates[twins.get(task_id, task_id)]
        known = standing_check(taskset, task_id, task_digest(taskset.task(task_id)))
        decided = all(desk.settings.secrets.get(secret) == "accept" for secret in row.secrets)
        if known and known.sound and decided and not altered_files(StoredTask.load(taskset, task_id)):
            results[task_id] = known
    if due := [task_id for task_id in ids if task_id not in results]:
        sandbox = open_sandbox()

        def one(task_id: str) -> Check:
            try:
                return check(sandbox, StoredTask.load(taskset, task_id), desk.settings, everything)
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
                    desk.reassess(result.task, unsound=f"check_failed: {result.failures[0]}" if result.failures else "")
    if sum(_note_flaky(desk, results[task_id]) for task_id in due if results[task_id].flaky and task_id not in twins):
        desk.drop_flaky_tests()  # which makes new versions of the tasks that listed them
        return check_tasks(desk, ids, open_sandbox, workers, again=False)
    return [results[task_id] for task_id in ids]


def _note_flaky(desk: Desk, result: Check) -> bool:
    notes = SuiteNotes(desk.taskset.suite_notes(desk.ledger.candidates[result.task].source))
    if new := set(result.flaky) - notes.flaky_among(result.flaky):
        log.info("%s is flaky, so it is taken out of every task's pass_to_pass.", min(new))
        notes.add_flaky(new)
    return bool(new)
