"""The results of a harvest and of a dry run. `taskmine harvest --json` prints these results."""

from collections import Counter
from collections.abc import Sequence

from taskmine.core.documents import FrozenModel, Record
from taskmine.core.settings import FileClass
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.rejection import advice_for


class RejectionCount(FrozenModel):
    """How many commits were rejected, or failed, for one reason such as "docs_only", with advice for the user."""

    code: str
    count: int
    advice: str


class HarvestSummary(Record):
    """The totals of a harvest: how many of the selected commits became tasks, were rejected or met an error.

    The totals include results that earlier harvests recorded for the same commits.
    """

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
    first_error: str | None  # The error message of the newest commit whose validation ended in an error.
    task_ids: tuple[str, ...]


class CommitListing(Record):
    """One commit as a dry run of `taskmine harvest` lists it.

    `candidate` says whether a real harvest would try to make a task of the commit. If not, `reason` says why. `files`
    maps each changed path to its kind of file, such as "source" or "test".
    """

    id: str
    commit: str
    date: str
    subject: str
    lines: int
    candidate: bool
    reason: str
    files: dict[str, FileClass]


def summarise(source: str, taskset: str, rows: Sequence[Candidate], validated_now: int) -> HarvestSummary:
    """Return the totals of a harvest: how many commits became tasks, were rejected or met an error.

    `rows` has the candidates.jsonl entry of each selected commit, oldest first. `source` is the repository's name and
    `taskset` is the task set's path. `validated_now` is how many commits this run validated, as opposed to earlier
    runs.
    """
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
