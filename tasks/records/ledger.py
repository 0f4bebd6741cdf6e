"""`candidates.jsonl`: our own record of every candidate, which no spreadsheet ever touches.

A verdict is appended the moment that it is reached, and the last line for an id counts.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from tasks.records.task import Task
from workspace import documents
from workspace.atomic import write_file
from workspace.documents import Record
from workspace.errors import InputError

Status = Literal["ready", "review", "error", "rejected"]


class Candidate(Record):
    id: str
    source: str
    status: Status
    code: str = ""
    reason: str = ""
    commit: str = ""
    date: str = ""
    subject: str = ""
    lines: int | None = None
    fail_to_pass: int | None = None
    pass_to_pass: int | None = None
    role: str = ""
    prompt: str = ""
    functions: tuple[str, ...] = ()
    complexity: int | None = None
    fingerprint: str = ""  # of the change itself, the same for a cherry-pick
    judged_under: str = ""  # a digest of the settings; empty if the candidate was filtered out without a run

    @property
    def is_task(self) -> bool:
        return self.status in ("ready", "review")

    def as_task(self, task: Task) -> "Candidate":
        status = {"status": "review" if task.warnings else "ready", "code": "", "reason": " ".join(task.warnings)}
        counts = {"fail_to_pass": len(task.fail_to_pass), "pass_to_pass": len(task.pass_to_pass)}
        return self.model_copy(update={**status, **counts, "role": task.role, "prompt": task.prompt})


def _line(candidate: Candidate) -> bytes:
    return json.dumps({"format": candidate.format, **candidate.model_dump(exclude_defaults=True)}).encode() + b"\n"


class Ledger:
    """Writers hold the task set's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.candidates: dict[str, Candidate] = {}
        *lines, last = (path.read_bytes() if path.exists() else b"").split(b"\n")
        for number, line in enumerate([*lines, last], 1):
            try:
                candidate = documents.parse(Candidate, json.loads(line), f"{path}, line {number}")
            except ValueError:
                if line.strip() and number <= len(lines):  # only a kill can cut the last line short
                    raise InputError(
                        f"{path}, line {number}, is damaged; restore the file or delete that line."
                    ) from None
            else:
                self.candidates[candidate.id] = candidate
        self._untidy = bool(last) or len(lines) != len(self.candidates)
        self._torn = bool(last)

    def record(self, candidates: Iterable[Candidate]) -> None:
        new = [candidate for candidate in candidates if self.candidates.get(candidate.id) != candidate]
        if not new:
            return
        if self._torn:
            self.tidy()
        with self._path.open("ab") as stream:
            stream.writelines(map(_line, new))
            stream.flush()
            os.fsync(stream.fileno())
        self.candidates.update((candidate.id, candidate) for candidate in new)
        self._untidy = True

    def tidy(self) -> None:
        """One line for each candidate, in an order that does not depend on which worker finished first."""
        if self._untidy:
            ordered = sorted(self.candidates.values(), key=lambda candidate: (candidate.date, candidate.id))
            write_file(self._path, b"".join(map(_line, ordered)))
            self._untidy = self._torn = False
