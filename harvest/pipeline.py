"""A harvest: take the pairs that are new, validate them in parallel, and record each verdict as it comes."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial

from taskmine.core import cache
from taskmine.core.atomic import remove_folder
from taskmine.core.errors import InputError, TaskmineError, one_line
from taskmine.core.parallel import Workers
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.languages.search import NoEnvironment
from taskmine.mining import history, measures
from taskmine.mining.checkout import Checkout
from taskmine.mining.pairs import Pair
from taskmine.mining.repository import Repository
from taskmine.mining.selection import duplicate_of
from taskmine.mining.summary import HarvestSummary, summarise
from taskmine.prompts.drafts import draft
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.packaging.packager import TaskMetadata, make_task
from taskmine.tasks.records import exposures
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import Role
from taskmine.tasks.rejection import Rejected

_TABLE_SECONDS = 30  # how often a long harvest refreshes the curator's table
_CURATED = ("decision", "note", "role", "prompt", "prompt_by")  # these outlive a new verdict

Due = tuple[Pair, Candidate]


@dataclass
class Harvest:
    repository: Repository
    taskset: TaskSet
    settings: RepositorySettings
    open_sandbox: Callable[[], Sandbox]  # called only if there is something to run
    workers: Workers

    def run(self, pairs: Sequence[Pair]) -> HarvestSummary:
        tried: set[str] = set()
        with TaskSetEditor.open(self.taskset) as editor:
            self._discard_for_secrets(pairs, editor)
            # A second round only comes when a change was no task, and a cherry-pick of it may be one.
            while due := self._triage(pairs, editor, tried):
                tried.update(pair.id for pair, _ in due)
                self._record_verdicts(due, editor)
            editor.drop_flaky_tests()
        rows = [editor.ledger.candidates[pair.id] for pair in pairs]
        return summarise(self.repository.name, str(self.taskset.root), rows, len(tried))

    def _discard_for_secrets(self, pairs: Sequence[Pair], editor: TaskSetEditor) -> None:
        """A task that holds a secret which is now to be replaced or excluded has to be made again."""
        unwanted = {secret for secret, decision in editor.settings.secrets.items() if decision != "accept"}
        rows = (editor.ledger.candidates.get(pair.id) for pair in pairs if not pair.rejected)
        folders = [self.taskset.task(row.id).root for row in rows if row and unwanted.intersection(row.secrets)]
        if folders:
            editor.curate()  # so that edits in their records are in the ledger
        for folder in (folder for folder in folders if folder.exists()):
            remove_folder(folder)

    def _record_verdicts(self, due: list[Due], editor: TaskSetEditor) -> None:
        sandbox, notes = self._sandbox, SuiteNotes(self.taskset.suite_notes(self.repository.name))
        written = time.monotonic()
        judge = partial(self._judge, sandbox, notes, editor)
        self._spent = editor.spent()
        with closing(self.workers.results(judge, due, "Validating", sandbox.abort)) as verdicts:
            for row in verdicts:
                if row.role not in ("", "holdout"):
                    exposures.log(self.taskset, "role", [(row.id, row.role)])
                editor.ledger.record([row])
                if time.monotonic() - written > _TABLE_SECONDS:
                    with suppress(InputError):  # the curator is halfway through an edit; the last write will say so
                        editor.write_table()
                    written = time.monotonic()

    @cached_property
    def _sandbox(self) -> Sandbox:
        return self.open_sandbox()

    @cached_property
    def _settings_digest(self) -> str:
        """A rejection stands until a setting changes that could overturn it."""
        own = self.settings.model_dump(exclude={"min_lines", "max_lines", "budget"}, exclude_defaults=True)
        return cache.digest(own, self.taskset.settings().secrets)

    def _triage(self, pairs: Sequence[Pair], editor: TaskSetEditor, tried: set[str]) -> list[Due]:
        """Record what the filters rejected, and give the pairs that still need a verdict, newest first."""
        originals = {row.fingerprint: row.id for row in editor.ledger.candidates.values() if row.is_task}
        present = set(self.taskset.task_ids())
        filtered, due, rows = [], [], editor.ledger.candidates
        unmarked = [pair for pair in pairs if not pair.rejected and not (pair.id in rows and rows[pair.id].fingerprint)]
        marks = measures.fingerprints(self.repository, unmarked)
        for pair in pairs:
            known = editor.ledger.candidates.get(pair.id)
            if known and known.is_task and pair.id in present:
                continue
            if known and known.status == "rejected" and known.judged_under == self._settings_digest:
                continue
            if known and pair.id in tried:  # an error, which is retried next time
                originals.setdefault(known.fingerprint, known.id)
                continue
            row, rejected = self._row(pair, known), pair.rejected
            if not rejected:
                mark = (known and known.fingerprint) or marks[pair.commit.sha]
                row = row.model_copy(update={"fingerprint": mark})
                if (original := originals.setdefault(mark, pair.id)) != pair.id:
                    rejected = duplicate_of(original)
            if rejected:
                filtered.append(row.model_copy(update={"code": rejected.code, "reason": str(rejected)}))
            else:
                due.append((pair, row.model_copy(update={"judged_under": self._settings_digest})))
        editor.ledger.record(filtered)
        return due[::-1]

    def _row(self, pair: Pair, known: Candidate | None) -> Candidate:
        return Candidate(
            id=pair.id,
            source=self.repository.name,
            status="rejected",
            commit=pair.commit.sha,
            date=pair.commit.moment.isoformat(),
            subject=pair.commit.subject,
            lines=pair.lines,
            replaced_draft=known.prompt if known and known.prompt_by == "draft" else "",
            **{name: getattr(known, name) for name in _CURATED if known},
        )

    def _judge(self, sandbox: Sandbox, notes: SuiteNotes, editor: TaskSetEditor, due: Due) -> Candidate:
        """One candidate's verdict. Whatever goes wrong with it, the harvest goes on."""
        pair, row = due
        try:
            if not self.taskset.task(pair.id).record.exists():  # unless an interrupted harvest got this far
                make_task(sandbox, self.taskset, *self._change(pair, row), notes)
            functions, complexity = measures.changed_functions(self.repository, pair)
            return editor.assessed(row.model_copy(update={"functions": functions, "complexity": complexity}))
        except Rejected as rejected:
            return row.model_copy(update={"code": rejected.code, "reason": str(rejected)})
        except Exception as error:
            code = "no_environment" if isinstance(error, NoEnvironment) else "machinery"
            cache.write_log(pair.id, f"{getattr(error, 'log', '')}\n{traceback.format_exc()}")
            reason = str(error) if isinstance(error, TaskmineError) else one_line(f"{type(error).__name__}: {error}")
            return row.model_copy(update={"status": "error", "code": code, "reason": reason})

    def _change(self, pair: Pair, row: Candidate) -> tuple[Change, TaskMetadata]:
        repository, commit, parent = self.repository, pair.commit, pair.commit.parents[0]
        start, fix = Checkout(repository, parent), Checkout(repository, commit.sha)
        day, last_tag = commit.moment.date(), partial(repository.last_tag, parent)
        past = (pair.earlier_tests, last_tag, repository.past_files, str(repository.path))
        change = Change(start.files, fix.files, self.settings, day, *past)

        def prompt(validated: Change, evidence: Evidence) -> str:
            return (
                draft(validated, *history.messages(repository, commit), evidence)
                if row.prompt_by == "draft"
                else row.prompt
            )

        depth = repository.depth(commit.sha)
        spent = self._spent.why(row.model_copy(update={"depth": depth}))
        role: Role = "train" if row.role == "train" else "dev" if spent else "holdout"
        unavailable = tuple(sorted({*start.unavailable, *fix.unavailable}))
        return change, TaskMetadata(pair.id, prompt, repository.name, parent, commit.sha, depth, role, unavailable)
