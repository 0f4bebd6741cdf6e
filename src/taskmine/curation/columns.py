"""The columns of `candidates.tsv`, in order.

To add a column, add a line to `COLUMNS`. If the `Candidate` class has no field for its value yet, add one there too.
"""

from collections.abc import Callable
from dataclasses import dataclass

from taskmine.tasks.records.ledger import Candidate


@dataclass(frozen=True)
class CandidateColumn:
    """A column of candidates.tsv: its heading, and a function that gets the column's value from a `Candidate`."""

    name: str
    value: Callable[[Candidate], object]  # A value of None gives an empty cell.
    editable: bool = False  # An editable cell survives a rewrite of the table, and `edits.py` says what it means.


def _reason(candidate: Candidate) -> str:
    """Return the text for the `reason` column of candidates.tsv: why a commit was rejected, or its task's warnings.

    A rejection or error starts with its code, as in "docs_only: It changes only documentation."
    """
    if candidate.code:
        return f"{candidate.code}: {candidate.reason}"
    return candidate.reason


COLUMNS = (
    CandidateColumn("id", lambda candidate: candidate.id),
    CandidateColumn("decision", lambda candidate: candidate.decision, editable=True),
    CandidateColumn("status", lambda candidate: candidate.status),
    CandidateColumn("reason", _reason),
    CandidateColumn("source", lambda candidate: candidate.source),
    CandidateColumn("commit", lambda candidate: candidate.commit),
    CandidateColumn("date", lambda candidate: candidate.day),
    CandidateColumn("subject", lambda candidate: candidate.subject),
    CandidateColumn("fail_to_pass", lambda candidate: candidate.fail_to_pass),
    CandidateColumn("pass_to_pass", lambda candidate: candidate.pass_to_pass),
    CandidateColumn("lines", lambda candidate: candidate.lines),
    CandidateColumn("functions", lambda candidate: ", ".join(candidate.functions)),
    CandidateColumn("complexity", lambda candidate: candidate.complexity),
    CandidateColumn("audit_advice", lambda candidate: " ".join(candidate.advice.values())),
    CandidateColumn("role", lambda candidate: candidate.role, editable=True),
    CandidateColumn("prompt", lambda candidate: candidate.prompt, editable=True),
    CandidateColumn("note", lambda candidate: candidate.note, editable=True),
)
COLUMN_NAMES = tuple(column.name for column in COLUMNS)
EDITABLE_COLUMNS = tuple(column.name for column in COLUMNS if column.editable)
