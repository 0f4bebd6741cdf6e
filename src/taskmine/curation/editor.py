"""A task set opened for writing: its ledger, its table and its tasks, kept in step."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from taskmine.core import documents
from taskmine.core.cache import digest
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet
from taskmine.curation import edits, table
from taskmine.curation.edits import Edits
from taskmine.curation.roles import HoldoutGuard
from taskmine.curation.status import assess
from taskmine.curation.table import Row
from taskmine.curation.twins import follow
from taskmine.tasks.records import exposures
from taskmine.tasks.records.ledger import Candidate, Ledger
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import StoredTask, Task, task_digest

log = logging.getLogger("taskmine")


def _without_flaky(task: Task, notes: SuiteNotes) -> dict[str, object]:
    """The keys of a task's record that must change. A fix may be the cure for a race, so fail_to_pass only warns."""
    values: dict[str, object] = {}
    if flaky := notes.flaky_among(task.pass_to_pass):
        values["unstable"] = sorted({*task.unstable, *flaky})
        values["pass_to_pass"] = [test for test in task.pass_to_pass if test not in flaky]
    if flaky := notes.flaky_among(task.fail_to_pass):
        warning = f"flaky_test: {min(flaky)} is in fail_to_pass, and its function has been flaky in another task."
        values["warnings"] = list(dict.fromkeys([*task.warnings, warning]))
    return values


class TaskSetEditor:
    def __init__(self, taskset: TaskSet) -> None:
        self.taskset, self.settings = taskset, taskset.settings()
        self.ledger = Ledger(taskset.ledger)
        self._rows = table.read(taskset.table)  # a broken table is reported before the long part, not after it
        self._applied: list[Row] = []

    @classmethod
    @contextmanager
    def open(cls, taskset: TaskSet, patience: float = 1) -> Iterator["TaskSetEditor"]:
        with taskset.locked(patience):
            editor = cls(taskset)
            before = dict(editor.ledger.candidates)
            try:
                yield editor
            except InputError:
                if editor.ledger.candidates != before:  # otherwise the table stays as it was saved, to be corrected
                    editor.close()
                raise
            except BaseException:
                editor.close()
                raise
            editor.close()

    def write_table(self) -> None:
        table.write(self.taskset.table, self.ledger.candidates.values(), self._applied)

    def close(self) -> None:
        self.write_table()
        self._bring_twins_along()
        self.ledger.tidy()

    def spent(self, rows: Sequence[Candidate] | None = None) -> HoldoutGuard:
        past = [(exposure.task, exposure.to) for exposure in exposures.read(self.taskset) if exposure.kind == "role"]
        return HoldoutGuard(self.ledger.candidates.values() if rows is None else rows, past)

    def assessed(self, row: Candidate) -> Candidate:
        return assess(row, StoredTask.load(self.taskset, row.id), self.settings)

    def reassess(self, task_id: str, **changes: object) -> None:
        self.ledger.record([self.assessed(self.ledger.candidates[task_id].model_copy(update=changes))])

    def curate(self, other: Path | None = None) -> dict[str, Edits]:
        """Apply the edits in the table, in each task.yaml and in another table: all of them, or none."""
        present = set(self.taskset.task_ids())
        rows = dict(self.ledger.candidates)
        for task_id in present - {row.id for row in rows.values() if row.is_task}:  # put there by hand
            task = StoredTask.load(self.taskset, task_id).task
            new = Candidate(
                id=task_id, source=task.source, status="ready", commit=task.fix_commit or "", date=task.date or ""
            )
            rows[task_id] = self.assessed(rows.get(task_id) or new.model_copy(update={"prompt_by": "curator"}))
        stale = {name for name in present if rows[name].task_digest != task_digest(self.taskset.task(name))}
        typed, found = self._find_edits(rows, stale, [*self._rows, *(table.read(other) if other else ())])
        rows |= {name: rows[name].model_copy(update=own) for name, own in found.items()}
        self._require_fair_roles([rows[name] for name in present], rows, found)
        exposures.log(
            self.taskset,
            "role",
            [(name, own["role"]) for name, own in found.items() if own.get("role", "holdout") != "holdout"],
        )
        for name, own in typed.items():
            if name in present and (values := {key: value for key, value in own.items() if key in ("role", "prompt")}):
                documents.amend(self.taskset.task(name).record, values)
                if "prompt" in values or name in stale:
                    stale.add(name)
                else:  # a role alone changes no warning
                    rows[name] = rows[name].model_copy(update={"task_digest": task_digest(self.taskset.task(name))})
        for name in stale | {name for name in present if rows[name].secrets}:
            if "prompt" in found.get(name, ()):
                rows[name] = rows[name].model_copy(update={"prompt_by": "curator"})
            rows[name] = self.assessed(rows[name])
        self.ledger.record(rows.values())
        self._applied = self._rows
        self.drop_flaky_tests()
        self._bring_twins_along()
        return found

    def _bring_twins_along(self) -> None:
        rows, followed = self.ledger.candidates, {}
        for twin, name in self.taskset.twins().items():
            if (
                name in rows
                and rows[name].twins_follow != rows[name].task_digest
                and self.taskset.task(name).record.exists()
            ):
                follow(self.taskset, twin, name)
                followed[name] = rows[name].model_copy(update={"twins_follow": rows[name].task_digest})
        self.ledger.record(followed.values())

    def drop_flaky_tests(self) -> None:
        """Take what one task showed to be flaky out of the others' pass_to_pass. Pending edits wait for `curate`."""
        tasks = [row for row in self.ledger.candidates.values() if row.is_task]
        for source in {row.source for row in tasks}:
            notes = SuiteNotes(self.taskset.suite_notes(source))
            known = digest(sorted(notes.flaky))[:8] if notes.flaky else ""
            for row in (row for row in tasks if row.source == source and row.flaky_known != known):
                folder = self.taskset.task(row.id)
                if folder.record.exists() and task_digest(folder) == row.task_digest:
                    if values := _without_flaky(StoredTask.load(self.taskset, row.id).task, notes):
                        documents.amend(folder.record, values)
                    self.reassess(row.id, flaky_known=known)

    def _find_edits(
        self, known: dict[str, Candidate], stale: set[str], typed: list[Row]
    ) -> tuple[dict[str, Edits], dict[str, Edits]]:
        """By id: the edits in the tables, and those together with the edits in task.yaml files."""
        in_tables: dict[str, Edits] = {}
        places: dict[str, str] = {}
        for row in typed:
            if row.id not in known:
                if any(row.cells.get(name, "").strip() for name in table.EDITABLE):
                    whose = f"the unknown id {row.id!r}, perhaps read as a number" if row.id else "no id"
                    raise InputError(f"{row.where} has {whose}; put the id back as text, or delete the row.")
            elif own := edits.in_row(row, known[row.id]):
                in_tables[row.id] = edits.combined(
                    in_tables.get(row.id, {}), own, row.id, (places.get(row.id), row.where)
                )
                places[row.id] = row.where
        found = dict(in_tables)
        for name in sorted(stale):
            stored = StoredTask.load(self.taskset, name)
            if own := edits.in_record(stored.task, known[name]):
                found[name] = edits.combined(found.get(name, {}), own, name, (places.get(name), stored.folder.record))
        return in_tables, found

    def _require_fair_roles(self, tasks: list[Candidate], rows: dict[str, Candidate], found: dict[str, Edits]) -> None:
        if not any("role" in own for own in found.values()):
            return
        spent = self.spent(list(rows.values()))
        held = sorted((row for row in tasks if row.role == "holdout"), key=lambda row: (row.date, row.id), reverse=True)
        if refused := [(row.id, why) for row in held if (why := spent.why(row))]:
            others = f", nor can {len(refused) - 1} older tasks" if refused[1:] else ""
            raise InputError(
                f"{refused[0][0]} cannot be holdout, since {refused[0][1]}{others}; set the role to dev or train."
            )

    def choose(self, ids: Sequence[str] = (), everything: bool = False) -> list[str]:
        """The named tasks; or those that are kept, or ready and not dropped. Pending edits are applied first."""
        if applied := self.curate():
            log.info("Applied the curator's edits to %d rows first.", len(applied))
        present = self.taskset.task_ids()
        if unknown := sorted(set(ids).difference(present, self.taskset.twins())):
            raise InputError(f"{self.taskset.root} has no task {unknown[0]}; take an id from its candidates.tsv.")
        if ids:
            return list(dict.fromkeys(ids))
        rows = [self.ledger.candidates[name] for name in present]
        wanted = [row for row in rows if row.decision != "drop"]
        chosen = [row.id for row in wanted if everything or row.decision == "keep" or row.status == "ready"]
        if len(chosen) < len(rows):
            waiting = f"{len(wanted) - len(chosen)} still to review (--all takes them)"
            log.info("Left out: %d dropped, %s.", len(rows) - len(wanted), waiting)
        return chosen

    def with_twins(self, ids: Sequence[str]) -> list[str]:
        originals = set(ids)
        return list(dict.fromkeys([*ids, *(twin for twin, of in self.taskset.twins().items() if of in originals)]))
