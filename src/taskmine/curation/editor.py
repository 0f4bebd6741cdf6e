"""Editing a task set under a lock, so that candidates.jsonl, candidates.tsv, the tasks and their twins all agree."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from taskmine.core import documents
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet
from taskmine.curation.edits import RECORD_FIELDS, Edits, PendingEdits, find_edits
from taskmine.curation.flaky import changes_for_flaky_tests, flaky_tests_digest
from taskmine.curation.roles import HoldoutGuard
from taskmine.curation.secret_gate import SecretGate
from taskmine.curation.status import assess_candidate
from taskmine.curation.table import TableRow, read_table, write_table
from taskmine.curation.twins import update_twins
from taskmine.tasks.records import exposures
from taskmine.tasks.records.ledger import Candidate, Ledger
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import StoredTask, task_digest

log = logging.getLogger("taskmine")


class TaskSetEditor:
    """A task set that is locked for writing. Get one with `TaskSetEditor.open`.

    The file candidates.jsonl, held in `ledger`, is the source of truth about each commit that was considered as a task.
    The table candidates.tsv is generated from that file for the user to edit. The user's edits to the table or to a
    task.yaml take effect only when `curate` applies them.
    """

    def __init__(self, taskset: TaskSet) -> None:
        self.taskset = taskset
        self.settings = taskset.settings()
        self.ledger = Ledger(taskset.ledger)
        # The table is read now so that a broken one is reported before a command's long work, not after it.
        self._table_rows = read_table(taskset.table)
        self._applied_rows: list[TableRow] = []

    @classmethod
    @contextmanager
    def open(cls, taskset: TaskSet, patience: float = 1) -> Iterator["TaskSetEditor"]:
        """Lock a task set during a `with` block, and yield an editor for the task set.

        Raises InputError if another command still holds the lock after `patience` seconds.

        When the block ends, candidates.tsv and the twins are updated, even after an exception. The update is skipped
        only if the block raises InputError before recording anything.
        """
        with taskset.locked(patience):
            editor = cls(taskset)
            candidates_before = dict(editor.ledger.candidates)
            try:
                yield editor
            except InputError:
                # If nothing was recorded, the table stays as the curator saved it, ready to be corrected.
                if editor.ledger.candidates != candidates_before:
                    editor._finish()
                raise
            except BaseException:
                editor._finish()
                raise
            editor._finish()

    def _finish(self) -> None:
        """Regenerate candidates.tsv, update the twins, and remove the superseded lines from candidates.jsonl."""
        self.write_table()
        update_twins(self.taskset, self.ledger)
        self.ledger.compact()

    def write_table(self) -> None:
        """Regenerate candidates.tsv from candidates.jsonl, keeping any edits by the user that are not applied yet."""
        write_table(self.taskset.table, self.ledger.candidates.values(), self._applied_rows)

    def holdout_guard(self) -> HoldoutGuard:
        """Return a `HoldoutGuard`, which says whether a task may have the role holdout (kept for measuring only).

        The guard goes by the present and past roles of all the tasks, as recorded so far.
        """
        return HoldoutGuard(self.ledger.candidates.values(), exposures.read(self.taskset))

    def secret_gate(self) -> SecretGate:
        """Return a `SecretGate`, which says whether a task may be sent to a model or exported.

        A task may be sent only if the user has accepted every likely credential that was found in its files.
        """
        return SecretGate(self.taskset, self.ledger, self.settings.secrets)

    def assess(self, candidate: Candidate) -> Candidate:
        """Return a copy of `candidate` with its status and warnings recomputed from its task's files.

        Nothing is saved.
        """
        return assess_candidate(candidate, StoredTask.load(self.taskset, candidate.id), self.settings)

    def reassess(self, task_id: str, **changes: object) -> None:
        """Apply `changes` to a task's entry in candidates.jsonl, recompute its status and warnings, and save it."""
        candidate = self.ledger.candidates[task_id].model_copy(update=changes)
        self.ledger.record([self.assess(candidate)])

    def choose(self, ids: Sequence[str] = (), everything: bool = False) -> list[str]:
        """Apply the user's pending edits, and return the ids of the tasks that a command should work on.

        If `ids` is given, those tasks or twins are returned. Otherwise a task is returned if the user marked it `keep`,
        or if its status is `ready` and the user did not mark it `drop`. With `everything`, all tasks that are not
        marked `drop` are returned. Raises InputError if an id is unknown.
        """
        if applied := self.curate():
            log.info("Applied the curator's edits to %d rows first.", len(applied))
        task_ids = self.taskset.task_ids()
        unknown = set(ids).difference(task_ids, self.taskset.twins())
        if unknown:
            raise InputError(f"{self.taskset.root} has no task {min(unknown)}; take an id from its candidates.tsv.")
        if ids:
            return list(dict.fromkeys(ids))
        tasks = [self.ledger.candidates[task_id] for task_id in task_ids]
        not_dropped = [task for task in tasks if task.decision != "drop"]
        chosen = [task.id for task in not_dropped if everything or task.decision == "keep" or task.status == "ready"]
        if len(chosen) < len(tasks):
            dropped_count = len(tasks) - len(not_dropped)
            waiting_count = len(not_dropped) - len(chosen)
            log.info("Left out: %d dropped, %d still to review (--all takes them).", dropped_count, waiting_count)
        return chosen

    def with_twins(self, ids: Sequence[str]) -> list[str]:
        """Return the task ids in `ids`, followed by the ids of their twins."""
        originals = set(ids)
        twins = [twin for twin, original in self.taskset.twins().items() if original in originals]
        return list(dict.fromkeys([*ids, *twins]))

    def curate(self, other_table: Path | None = None) -> dict[str, Edits]:
        """Apply the user's edits from candidates.tsv and from each task.yaml. Return the new values by candidate id.

        `other_table` is an optional second table of edits, in the format of candidates.tsv. This method also removes
        known flaky tests from the pass_to_pass lists, and updates the twins. Raises InputError, and applies nothing, if
        any edit is not valid.
        """
        task_ids = set(self.taskset.task_ids())
        candidates = self._candidates_with_added_tasks(task_ids)
        changed_ids = {task_id for task_id in task_ids if candidates[task_id].task_digest != self._digest(task_id)}
        rows = list(self._table_rows)
        if other_table:
            rows += read_table(other_table)
        pending = find_edits(self.taskset, candidates, rows, changed_ids)
        for candidate_id, edits in pending.everywhere.items():
            candidates[candidate_id] = candidates[candidate_id].model_copy(update=edits)

        self._check_and_log_roles(pending, candidates, task_ids)
        for task_id in sorted(task_ids):
            candidates[task_id] = self._apply_to_task(candidates[task_id], pending, task_id in changed_ids)
        self.ledger.record(candidates.values())
        self._applied_rows = self._table_rows
        self.drop_flaky_tests()
        update_twins(self.taskset, self.ledger)
        return pending.everywhere

    def _digest(self, task_id: str) -> str:
        """Return the digest of a task's task.yaml as it is on disk now."""
        return task_digest(self.taskset.task(task_id))

    def _candidates_with_added_tasks(self, task_ids: set[str]) -> dict[str, Candidate]:
        """Return the entries of candidates.jsonl by id, with a new entry for each task folder that has none.

        `task_ids` names the task folders on disk. A folder shows that its task exists, so a status of "rejected" or
        "error" is recomputed for these ids. Nothing is saved.
        """
        candidates = dict(self.ledger.candidates)
        for task_id in task_ids:
            if task_id not in candidates:
                task = StoredTask.load(self.taskset, task_id).task
                candidate = Candidate(
                    id=task_id,
                    source=task.source,
                    status="ready",
                    commit=task.fix_commit or "",
                    date=task.date or "",
                    prompt_by="curator",
                )
                candidates[task_id] = self.assess(candidate)
            elif not candidates[task_id].is_task:
                candidates[task_id] = self.assess(candidates[task_id])
        return candidates

    def _check_and_log_roles(
        self, pending: PendingEdits, candidates: dict[str, Candidate], task_ids: Iterable[str]
    ) -> None:
        """Check the user's role changes in `pending`, and log each new "dev" or "train" role in exposures.jsonl.

        Raises InputError, and logs nothing, if a task in `task_ids` would be "holdout" although it may have been used
        for tuning or training.
        """
        new_roles = {task_id: edits["role"] for task_id, edits in pending.everywhere.items() if "role" in edits}
        if not new_roles:
            return
        guard = HoldoutGuard(candidates.values(), exposures.read(self.taskset))
        guard.require_valid_roles([candidates[task_id] for task_id in task_ids])
        exposed = [(task_id, role) for task_id, role in new_roles.items() if role != "holdout"]
        exposures.log(self.taskset, "role", exposed)

    def _apply_to_task(self, candidate: Candidate, pending: PendingEdits, record_changed: bool) -> Candidate:
        """Write a task's new role or prompt from `pending` into its task.yaml, and return an updated `candidate`.

        `record_changed` says whether task.yaml has changed since the candidate's status was computed. The status is
        recomputed if it may be out of date. The caller must save the returned candidate.
        """
        table_edits = pending.in_tables.get(candidate.id, {})
        record_edits = {name: value for name, value in table_edits.items() if name in RECORD_FIELDS}
        if record_edits:
            documents.amend(self.taskset.task(candidate.id).record, record_edits)
        if "prompt" in pending.everywhere.get(candidate.id, {}):
            return self.assess(candidate.model_copy(update={"prompt_by": "curator"}))
        if record_changed:
            return self.assess(candidate)
        if record_edits:
            # Only the role changed, which affects no warning. So `assess`, which is slow, is skipped, and the result of
            # the last `taskmine check` is kept.
            candidate = candidate.model_copy(update={"task_digest": self._digest(candidate.id)})
        if candidate.secrets:
            # The decisions on secrets are in taskmine.yaml, which may have changed although the task has not.
            return self.assess(candidate)
        return candidate

    def drop_flaky_tests(self) -> None:
        """Remove each repository's known flaky tests from the pass_to_pass lists of all that repository's tasks.

        A flaky test in fail_to_pass stays, and the task gets a warning. If the user has edited a task's task.yaml, that
        task is skipped until `curate` has applied the edits.
        """
        tasks_by_source = defaultdict(list)
        for candidate in self.ledger.candidates.values():
            if candidate.is_task:
                tasks_by_source[candidate.source].append(candidate)
        for source, tasks in tasks_by_source.items():
            notes = SuiteNotes(self.taskset.suite_notes(source))
            flaky_digest = flaky_tests_digest(notes)
            for candidate in tasks:
                if candidate.flaky_known == flaky_digest:
                    continue
                record = self.taskset.task(candidate.id).record
                if not record.exists() or self._digest(candidate.id) != candidate.task_digest:
                    continue
                if changes := changes_for_flaky_tests(StoredTask.load(self.taskset, candidate.id).task, notes):
                    documents.amend(record, changes)
                self.reassess(candidate.id, flaky_known=flaky_digest)
