"""Opening a task set for writing, so that its ledger, its table, its tasks and their twins stay in step."""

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

    The ledger (candidates.jsonl) is the source of truth about each candidate. The table (candidates.tsv) is written
    from the ledger, and a curator's edits in the table or in a task.yaml stay pending until `curate` applies them.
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
        """Lock a task set and yield its editor. On leaving, even after an error, bring the table and twins up to date.

        Raises InputError if another command still holds the lock after `patience` seconds.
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
        """Rewrite the table, update the twins and compact the ledger."""
        self.write_table()
        update_twins(self.taskset, self.ledger)
        self.ledger.compact()

    def write_table(self) -> None:
        """Rewrite candidates.tsv from the ledger, keeping the curator's pending edits."""
        write_table(self.taskset.table, self.ledger.candidates.values(), self._applied_rows)

    def holdout_guard(self) -> HoldoutGuard:
        """Return the guard that says which tasks can no longer be holdout, given the roles recorded so far."""
        return HoldoutGuard(self.ledger.candidates.values(), exposures.read(self.taskset))

    def secret_gate(self) -> SecretGate:
        """Return the gate that says which tasks may leave the machine, given the decisions on their secrets."""
        return SecretGate(self.taskset, self.ledger, self.settings.secrets)

    def assess(self, candidate: Candidate) -> Candidate:
        """Return a copy of a ledger entry whose status and warnings agree with its task's files. Nothing is saved."""
        return assess_candidate(candidate, StoredTask.load(self.taskset, candidate.id), self.settings)

    def reassess(self, task_id: str, **changes: object) -> None:
        """Set some fields of a task's ledger entry, work out its status again, and record the result."""
        candidate = self.ledger.candidates[task_id].model_copy(update=changes)
        self.ledger.record([self.assess(candidate)])

    def choose(self, ids: Sequence[str] = (), everything: bool = False) -> list[str]:
        """Apply pending edits, and return the ids of the tasks that a command should work on.

        These are the named tasks and twins or, with no `ids`, the tasks that are kept, or ready and not dropped.
        `everything` adds the tasks that are still to review. Raises InputError if an id is unknown.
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
        """Return the ids, followed by the ids of those tasks' twins."""
        originals = set(ids)
        twins = [twin for twin, original in self.taskset.twins().items() if original in originals]
        return list(dict.fromkeys([*ids, *twins]))

    def curate(self, other_table: Path | None = None) -> dict[str, Edits]:
        """Apply the edits in candidates.tsv, in each task.yaml and in `other_table`, and return them by candidate id.

        Raises InputError, and applies nothing, if any edit is not valid.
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
        """Return a copy of the ledger's entries, with an entry for each task whose folder was put there by hand."""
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
        """Log each new dev or train role. Raises InputError first if the new roles leave a holdout task unfair."""
        new_roles = {task_id: edits["role"] for task_id, edits in pending.everywhere.items() if "role" in edits}
        if not new_roles:
            return
        guard = HoldoutGuard(candidates.values(), exposures.read(self.taskset))
        guard.require_valid_roles([candidates[task_id] for task_id in task_ids])
        exposed = [(task_id, role) for task_id, role in new_roles.items() if role != "holdout"]
        exposures.log(self.taskset, "role", exposed)

    def _apply_to_task(self, candidate: Candidate, pending: PendingEdits, record_changed: bool) -> Candidate:
        """Write a role or prompt that was edited in a table to task.yaml, and return the task's new ledger entry."""
        table_edits = pending.in_tables.get(candidate.id, {})
        record_edits = {name: value for name, value in table_edits.items() if name in RECORD_FIELDS}
        if record_edits:
            documents.amend(self.taskset.task(candidate.id).record, record_edits)
        if "prompt" in pending.everywhere.get(candidate.id, {}):
            return self.assess(candidate.model_copy(update={"prompt_by": "curator"}))
        if record_changed:
            return self.assess(candidate)
        if record_edits:
            # A role alone changes no warning, so the slow assessment is skipped and the last check's finding stands.
            candidate = candidate.model_copy(update={"task_digest": self._digest(candidate.id)})
        if candidate.secrets:
            # The decisions on secrets are in taskmine.yaml, which may have changed although the task has not.
            return self.assess(candidate)
        return candidate

    def drop_flaky_tests(self) -> None:
        """Take the tests that any task has shown to be flaky out of the pass_to_pass of every task of that repository.

        A task whose task.yaml has pending edits is left alone until those are applied.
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
