"""The results that a harvest and its dry run hand back, which are also what `--json` prints."""

from collections import Counter
from collections.abc import Sequence

from taskmine.core.documents import FrozenModel, Record
from taskmine.core.settings import FileClass
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.rejection import advice_for


class RejectionCount(FrozenModel):
    """The number of commits that got one rejection or error code, with what the user can do about it."""

    code: str
    count: int
    advice: str


class HarvestSummary(Record):
    """How many of the chosen commits became candidates and tasks, counting the verdicts of earlier harvests too."""

    source: str
    taskset: str
    commits: int
    candidates: int  # This many commits passed the filters.
    validated_now: int  # This many candidates were validated by this harvest and not by an earlier one.
    tasks: int
    ready: int
    review: int
    rejected: int
    errors: int
    reasons: tuple[RejectionCount, ...]
    first_error: str | None  # This is the reason of the newest commit that could not be judged.
    task_ids: tuple[str, ...]


class CommitListing(Record):
    """One commit in a dry run: whether it is a candidate, why not, and the class of each file that it changes."""

    id: str
    commit: str
    date: str
    subject: str
    lines: int
    candidate: bool
    reason: str
    files: dict[str, FileClass]


def summarise(source: str, taskset: str, rows: Sequence[Candidate], validated_now: int) -> HarvestSummary:
    """Count the verdicts in the ledger's rows for the chosen commits, which are given oldest first."""
    statuses = Counter(row.status for row in rows)
    codes = Counter(row.code for row in rows if row.code)
    return HarvestSummary(
        source=source,
        taskset=taskset,
        commits=len(rows),
        candidates=sum(1 for row in rows if row.judged_under),
        validated_now=validated_now,
        tasks=statuses["ready"] + statuses["review"],
        ready=statuses["ready"],
        review=statuses["review"],
        rejected=statuses["rejected"],
        errors=statuses["error"],
        reasons=tuple(
            RejectionCount(code=code, count=count, advice=advice_for(code)) for code, count in codes.most_common()
        ),
        first_error=next((row.reason for row in reversed(rows) if row.status == "error"), None),
        task_ids=tuple(row.id for row in reversed(rows) if row.is_task),
    )
