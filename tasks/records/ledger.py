"""`candidates.jsonl`: our own record of every candidate, which no spreadsheet ever touches.

A verdict is appended the moment that it is reached, and the last line for an id counts.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field

from taskmine.core.atomic import write_file
from taskmine.core.documents import Record
from taskmine.tasks.records import journal

Status = Literal["ready", "review", "error", "rejected"]
Decision = Literal["", "keep", "drop"]


class Candidate(Record):
    id: str
    source: str
    status: Status
    code: str = ""
    reason: str = ""
    commit: str = ""
    date: str = ""
    depth: int | None = None
    subject: str = ""
    lines: int | None = None
    fail_to_pass: int | None = None
    pass_to_pass: int | None = None
    functions: tuple[str, ...] = ()
    complexity: int | None = None
    fingerprint: str = ""  # of the change itself, the same for a cherry-pick
    judged_under: str = ""  # a digest of the settings; empty if the candidate was filtered out without a run
    decision: Decision = ""
    note: str = ""
    # The role and the prompt as they last stood in both the table and task.yaml, which shows which one was edited.
    role: str = ""
    prompt: str = ""
    prompt_by: Literal["draft", "model", "curator"] = "draft"
    replaced_draft: str = ""  # a table that was open meanwhile still has it, and that is no edit
    task_digest: str = ""
    secrets: tuple[str, ...] = ()  # fingerprints
    flaky_known: str = ""  # a digest of the flaky tests that its pass_to_pass has been cleared of
    advice: dict[str, str] = Field(default_factory=dict)  # from audits, by check
    twins_follow: str = ""  # the task digest that its twins were last brought in line with
    unsound: str = ""  # what the last check of this version found

    @property
    def is_task(self) -> bool:
        return self.status in ("ready", "review")


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        lines = journal.read(Candidate, path)
        self.candidates = {candidate.id: candidate for candidate in lines}
        self._untidy = lines != self._ordered()

    def record(self, candidates: Iterable[Candidate]) -> None:
        new = [candidate for candidate in candidates if self.candidates.get(candidate.id) != candidate]
        journal.append(self._path, new)
        self.candidates.update((candidate.id, candidate) for candidate in new)
        self._untidy |= bool(new)

    def _ordered(self) -> list[Candidate]:
        return sorted(self.candidates.values(), key=lambda candidate: (candidate.date, candidate.id))

    def tidy(self) -> None:
        """One line for each candidate, in an order that does not depend on which worker finished first."""
        if self._untidy:
            write_file(self._path, journal.encode(self._ordered()))
            self._untidy = False
