"""Running a harvest, which validates many commits in parallel and records each result."""

import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from taskmine.core import cache
from taskmine.core.atomic import remove_folder
from taskmine.core.errors import InputError, TaskmineError, one_line
from taskmine.core.parallel import Workers
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.languages.search import NoEnvironment
from taskmine.mining.duplicates import DuplicateDetector, fingerprints
from taskmine.mining.functions import changed_functions
from taskmine.mining.one_commit import CommitHarvester
from taskmine.mining.pairs import Pair
from taskmine.mining.repository import Repository
from taskmine.mining.summary import HarvestSummary, summarise
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records import exposures
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.rejection import ErrorCode, Rejected

_TABLE_REFRESH_SECONDS = 30
_CURATED_FIELDS = {"decision", "note", "role", "prompt", "prompt_by"}  # Kept when a commit is validated again.


class _DueCommit(NamedTuple):
    """A commit that is waiting to be validated, with the entry for candidates.jsonl that will hold the result."""

    pair: Pair
    row: Candidate


@dataclass
class Harvest:
    """One run of `taskmine harvest`, from one repository into one task set."""

    repository: Repository
    taskset: TaskSet
    settings: RepositorySettings
    open_sandbox: Callable[[], Sandbox]  # This is only called if there is something to run.
    workers: Workers

    def run(self, pairs: Sequence[Pair]) -> HarvestSummary:
        """Turn the commits in `pairs` into tasks where possible, and return a summary of the outcome for all of them.

        Each outcome (task, rejection or error) is recorded in the task set. A commit is skipped if an earlier harvest
        already made a task of it, or rejected it under the same settings.
        """
        tried: set[str] = set()
        with TaskSetEditor.open(self.taskset) as editor:
            self._discard_tasks_with_unwanted_secrets(pairs, editor)
            # The loop repeats only if a commit was rejected. A duplicate of it is then tried, and may make a task.
            while due := self._triage(pairs, editor, tried):
                tried.update(commit.pair.id for commit in due)
                self._judge_all(due, editor)
            editor.drop_flaky_tests()
        rows = [editor.ledger.candidates[pair.id] for pair in pairs]
        return summarise(self.repository.name, str(self.taskset.root), rows, len(tried))

    @cached_property
    def _sandbox(self) -> Sandbox:
        return self.open_sandbox()

    @cached_property
    def _settings_digest(self) -> str:
        """Return a hash of the settings that can affect whether a commit passes validation.

        The hash is stored with each rejection. A rejected commit is validated again only when the hash has changed.
        """
        relevant = self.settings.model_dump(exclude={"min_lines", "max_lines", "budget"}, exclude_defaults=True)
        return cache.digest(relevant, self.taskset.settings().secrets)

    def _discard_tasks_with_unwanted_secrets(self, pairs: Sequence[Pair], editor: TaskSetEditor) -> None:
        """Delete the tasks that hold an unwanted secret, so that the harvest rebuilds them without the secret.

        A secret is unwanted if the settings mark it `replace` or `exclude`. Only the tasks for the commits in `pairs`
        are considered. The user's pending edits are applied first, so that no edit is lost.
        """
        unwanted = {secret for secret, decision in editor.settings.secrets.items() if decision != "accept"}
        rows = (editor.ledger.candidates.get(pair.id) for pair in pairs if not pair.rejected)
        folders = [self.taskset.task(row.id).root for row in rows if row and unwanted.intersection(row.secrets)]
        if not folders:
            return
        # This copies the user's edits from each task.yaml into candidates.jsonl, so that they survive the deletion.
        editor.curate()
        for folder in folders:
            if folder.exists():
                remove_folder(folder)

    def _triage(self, pairs: Sequence[Pair], editor: TaskSetEditor, tried: set[str]) -> list[_DueCommit]:
        """Return the commits in `pairs` that still have to be validated, newest first.

        A commit is left out if its recorded result still holds, or if this harvest has already tried it (`tried` has
        those ids). A commit is also left out if it is a duplicate or `pair.rejected` gives a reason. This method
        records those two kinds of rejection in candidates.jsonl.
        """
        known_rows = editor.ledger.candidates
        present = set(self.taskset.task_ids())
        fingerprint_of = self._fingerprints(pairs, known_rows)
        duplicates = DuplicateDetector({row.fingerprint: row.id for row in known_rows.values() if row.is_task})
        rejected_rows = []
        due = []
        for pair in pairs:
            known = known_rows.get(pair.id)
            if known and self._verdict_stands(known, present):
                continue
            if known and pair.id in tried:
                # This commit ended in an error. The next harvest retries it, so copies of it still count as duplicates.
                duplicates.register(known.id, known.fingerprint)
                continue
            row = self._new_row(pair, known)
            rejected = pair.rejected
            if not rejected:
                row = row.model_copy(update={"fingerprint": fingerprint_of[pair.commit.sha]})
                rejected = duplicates.register(pair.id, row.fingerprint)
            if rejected:
                rejected_rows.append(_with_rejection(row, rejected))
            else:
                due.append(_DueCommit(pair, row.model_copy(update={"judged_under": self._settings_digest})))
        editor.ledger.record(rejected_rows)
        return due[::-1]

    def _fingerprints(self, pairs: Sequence[Pair], known_rows: dict[str, Candidate]) -> dict[str, str]:
        """Return the fingerprint of each commit in `pairs`, keyed by the commit's hash. Rejected commits are left out.

        A fingerprint identifies the change that a commit makes. Fingerprints are reused from `known_rows` where
        possible.
        """
        recorded = {}
        missing = []
        for pair in pairs:
            if pair.rejected:
                continue
            known = known_rows.get(pair.id)
            if known and known.fingerprint:
                recorded[pair.commit.sha] = known.fingerprint
            else:
                missing.append(pair)
        return recorded | fingerprints(self.repository, missing)

    def _verdict_stands(self, row: Candidate, present_tasks: set[str]) -> bool:
        """Return whether the result recorded in `row` still holds, so that its commit need not be validated again.

        It holds if the commit became a task whose id is still in `present_tasks`, or if validation rejected the commit
        under the current settings.
        """
        if row.is_task:
            return row.id in present_tasks
        return row.status == "rejected" and row.judged_under == self._settings_digest

    def _new_row(self, pair: Pair, known: Candidate | None) -> Candidate:
        """Return a new candidates.jsonl entry for a commit. Its status is "rejected" until validation says otherwise.

        `known` is the commit's entry from an earlier harvest, if it has one. The user's decision, note, role and prompt
        are copied from that entry.
        """
        kept = {}
        if known:
            kept = {name: getattr(known, name) for name in _CURATED_FIELDS}
            if known.prompt_by == "draft":
                kept["replaced_draft"] = known.prompt
        return Candidate(
            id=pair.id,
            source=self.repository.name,
            status="rejected",
            commit=pair.commit.sha,
            date=pair.commit.committed_at.isoformat(),
            subject=pair.commit.subject,
            lines=pair.lines,
            **kept,
        )

    def _judge_all(self, due: list[_DueCommit], editor: TaskSetEditor) -> None:
        """Validate the commits in `due` in parallel, and record each result in candidates.jsonl as it arrives.

        The table candidates.tsv is rewritten at most once every 30 seconds. If a task is meant for tuning ("dev") or
        training ("train"), that role is logged in exposures.jsonl.
        """
        sandbox = self._sandbox
        notes = SuiteNotes(self.taskset.suite_notes(self.repository.name))
        harvester = CommitHarvester(
            self.repository, self.taskset, self.settings, sandbox, notes, editor.holdout_guard()
        )
        judge = partial(self._judge, harvester, editor)
        table_written = time.monotonic()
        with closing(self.workers.results(judge, due, "Validating", sandbox.abort)) as rows:
            for row in rows:
                if row.role not in ("", "holdout"):
                    exposures.log(self.taskset, "role", [(row.id, row.role)])
                editor.ledger.record([row])
                if time.monotonic() - table_written > _TABLE_REFRESH_SECONDS:
                    # The curator may be halfway through an edit. If the table stays broken, the last write says so.
                    with suppress(InputError):
                        editor.write_table()
                    table_written = time.monotonic()

    def _judge(self, harvester: CommitHarvester, editor: TaskSetEditor, due: _DueCommit) -> Candidate:
        """Try to make a task of one commit, and return the commit's updated entry for candidates.jsonl.

        An error is not raised, so that the harvest can go on. Instead, the entry gets the status "error", and the
        traceback goes to a log in the cache.
        """
        pair, row = due
        try:
            # The task exists already if a harvest was interrupted between publishing it and recording its verdict.
            if not self.taskset.task(pair.id).record.exists():
                harvester.harvest(pair, row)
            functions = changed_functions(self.repository, pair)
            row = row.model_copy(update={"functions": functions.names, "complexity": functions.complexity})
            return editor.assess(row)
        except Rejected as rejected:
            return _with_rejection(due.row, rejected)
        except Exception as error:
            cache.write_log(pair.id, f"{getattr(error, 'log', '')}\n{traceback.format_exc()}")
            return _with_error(due.row, error)


def _with_rejection(row: Candidate, rejected: Rejected) -> Candidate:
    return row.model_copy(update={"code": rejected.code, "reason": str(rejected)})


def _with_error(row: Candidate, error: Exception) -> Candidate:
    code: ErrorCode = "no_environment" if isinstance(error, NoEnvironment) else "machinery"
    reason = str(error) if isinstance(error, TaskmineError) else one_line(f"{type(error).__name__}: {error}")
    return row.model_copy(update={"status": "error", "code": code, "reason": reason})
