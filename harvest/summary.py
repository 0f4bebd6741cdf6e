"""What a harvest found."""

from collections import Counter
from collections.abc import Sequence

from taskmine.core.documents import FrozenModel, Record
from taskmine.core.settings import FileClass
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.rejection import ADVICE


class Reason(FrozenModel):
    code: str
    count: int
    advice: str


class HarvestSummary(Record):
    """The funnel for the range that was asked for, earlier runs' verdicts included."""

    source: str
    taskset: str
    commits: int
    candidates: int  # the commits that passed the filters
    validated_now: int
    tasks: int
    ready: int
    review: int
    rejected: int
    errors: int
    reasons: tuple[Reason, ...]
    first_error: str | None
    task_ids: tuple[str, ...]


class CommitListing(Record):
    """One commit in a dry run."""

    id: str
    commit: str
    date: str
    subject: str
    lines: int
    candidate: bool
    reason: str
    files: dict[str, FileClass]


def summarise(source: str, taskset: str, rows: Sequence[Candidate], validated_now: int) -> HarvestSummary:
    statuses = Counter(row.status for row in rows)
    codes = Counter(row.code for row in rows if row.code)
    return HarvestSummary(
        source=source,
        taskset=taskset,
        commits=len(rows),
        candidates=sum(bool(row.judged_under) for row in rows),
        validated_now=validated_now,
        tasks=statuses["ready"] + statuses["review"],
        ready=statuses["ready"],
        review=statuses["review"],
        rejected=statuses["rejected"],
        errors=statuses["error"],
        reasons=tuple(
            Reason(code=code, count=count, advice=ADVICE.get(code, "")) for code, count in codes.most_common()
        ),
        first_error=next((row.reason for row in reversed(rows) if row.status == "error"), None),
        task_ids=tuple(row.id for row in reversed(rows) if row.is_task),
    )
