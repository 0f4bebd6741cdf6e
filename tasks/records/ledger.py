"""`candidates.jsonl`, the ledger: our own record of every candidate, which no spreadsheet ever touches.

A verdict is appended the moment that it is reached, and the last line for an id is the one that counts.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from taskmine.core.atomic import write_file
from taskmine.core.documents import Record
from taskmine.tasks.records import journal

CandidateStatus = Literal["ready", "review", "error", "rejected"]  # candidates.tsv lists its rows in this order.
Decision = Literal["", "keep", "drop"]


class Candidate(Record):
    """A ledger entry: one change that was considered as a task, with our verdict and the curator's decision on it.

    `taskmine.curation.columns` says which of these fields candidates.tsv shows.
    """

    id: str
    source: str  # The name of the repository.
    status: CandidateStatus
    code: str = ""  # A short name for the rejection or the error, such as "docs_only".
    reason: str = ""  # Why the candidate was rejected, or the warnings about its task.
    commit: str = ""
    date: str = ""
    depth: int | None = None  # How many commits the fix's history has.
    subject: str = ""
    lines: int | None = None  # How many source lines the fix changes.
    fail_to_pass: int | None = None
    pass_to_pass: int | None = None
    functions: tuple[str, ...] = ()  # The functions that the fix changes.
    complexity: int | None = None  # The highest cyclomatic complexity among those functions.
    fingerprint: str = ""  # A digest of the change itself, which a cherry-pick shares.
    judged_under: str = ""  # A digest of the settings; it is empty if the candidate was filtered out without a run.
    decision: Decision = ""
    note: str = ""
    # The role and the prompt are as they last stood in both the table and task.yaml, to show which was edited.
    role: str = ""
    prompt: str = ""
    prompt_by: Literal["draft", "model", "curator"] = "draft"
    replaced_draft: str = ""  # The previous prompt. A table that was open meanwhile still has it, and that is no edit.
    task_digest: str = ""  # The digest of task.yaml when the status was last worked out.
    secrets: tuple[str, ...] = ()  # The fingerprints of the secrets that the task holds.
    flaky_known: str = ""  # A digest of the flaky tests that have been taken out of the task's pass_to_pass.
    advice: dict[str, str] = Field(default_factory=dict)  # What audits advise, by the name of the audit's check.
    twins_follow: str = ""  # The task digest at which the task's twins were last updated.
    unsound: str = ""  # The warning from the last check of this version of the task, if that check failed.

    @property
    def is_task(self) -> bool:
        """Return whether the candidate passed validation and became a task."""
        return self.status in ("ready", "review")

    @property
    def day(self) -> str:
        """Return the commit's date without its time, such as "2025-03-01"."""
        return self.date[:10]


def newest_first(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return the candidates sorted by date, newest first. Ids break ties, so the order is always the same."""
    return sorted(candidates, key=lambda candidate: (candidate.date, candidate.id), reverse=True)


class Ledger:
    """A task set's candidates.jsonl, read into memory. `candidates` has the latest entry for each id."""

    def __init__(self, path: Path) -> None:
        self._path = path
        entries = journal.read(Candidate, path)
        self.candidates = {candidate.id: candidate for candidate in entries}
        self._is_compact = entries == self._oldest_first()

    def record(self, candidates: Iterable[Candidate]) -> None:
        """Append those of the entries that are new or changed. The caller must hold the task set's lock."""
        changed = [candidate for candidate in candidates if self.candidates.get(candidate.id) != candidate]
        if not changed:
            return
        journal.append(self._path, changed)
        self.candidates.update((candidate.id, candidate) for candidate in changed)
        self._is_compact = False

    def compact(self) -> None:
        """Rewrite the file with one line for each candidate, in an order that does not depend on workers' timing."""
        if not self._is_compact:
            write_file(self._path, journal.encode(self._oldest_first()))
            self._is_compact = True

    def _oldest_first(self) -> list[Candidate]:
        return newest_first(self.candidates.values())[::-1]
