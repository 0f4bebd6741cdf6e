"""`candidates.jsonl`, called the ledger: taskmine's record of every commit that it considered as a task.

Unlike candidates.tsv, this file is never edited in a spreadsheet. A line is appended as soon as a commit is judged, and
the last line for an id is the one that counts.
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
    """One commit that was considered as a task, with taskmine's verdict and the user's decision to keep or drop it.

    This is one line of candidates.jsonl. `taskmine.curation.columns` says which of these fields candidates.tsv shows.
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
    judged_under: str = ""  # A digest of the settings used to validate it. Empty if it was filtered out before that.
    decision: Decision = ""
    note: str = ""
    # The role and the prompt when candidates.tsv and task.yaml last agreed. They show which file was edited since.
    role: str = ""
    prompt: str = ""
    prompt_by: Literal["draft", "model", "curator"] = "draft"
    replaced_draft: str = ""  # The previous prompt. If a stale candidates.tsv still has it, that is not an edit.
    task_digest: str = ""  # The digest of task.yaml when the status was last worked out.
    secrets: tuple[str, ...] = ()  # The fingerprints of the secrets that the task holds.
    flaky_known: str = ""  # A digest of the flaky tests that have been taken out of the task's pass_to_pass.
    advice: dict[str, str] = Field(default_factory=dict)  # What audits advise, by the name of the audit's check.
    twins_follow: str = ""  # The value of `task_digest` when the task's twins were last updated.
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
    """The record of every commit that was considered as a task, read into memory from candidates.jsonl.

    `candidates` maps each candidate's id to its latest entry.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        entries = journal.read(Candidate, path)
        self.candidates = {candidate.id: candidate for candidate in entries}
        self._is_compact = entries == self._oldest_first()

    def record(self, candidates: Iterable[Candidate]) -> None:
        """Save the candidates that are new or changed, by appending them to the file and updating `self.candidates`.

        The caller must hold the task set's lock.
        """
        changed = [candidate for candidate in candidates if self.candidates.get(candidate.id) != candidate]
        if not changed:
            return
        journal.append(self._path, changed)
        self.candidates.update((candidate.id, candidate) for candidate in changed)
        self._is_compact = False

    def compact(self) -> None:
        """Rewrite candidates.jsonl with only the latest line for each candidate, oldest commit first.

        The order of the lines then does not depend on which worker finished first.
        """
        if not self._is_compact:
            write_file(self._path, journal.encode(self._oldest_first()))
            self._is_compact = True

    def _oldest_first(self) -> list[Candidate]:
        return newest_first(self.candidates.values())[::-1]
