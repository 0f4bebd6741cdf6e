"""When a task can no longer be held out. Pure functions."""

from collections.abc import Iterable

from taskmine.tasks.records.ledger import Candidate


def _precedes(row: Candidate, later: Candidate) -> bool:
    """Whether a task's fix may be in another's start. Deepening a clone shifts depths, so dates count too."""
    if row.id == later.id or row.source != later.source or row.depth is None or later.depth is None:
        return False
    return row.depth < later.depth or row.date < later.date


class HoldoutGuard:
    def __init__(self, rows: Iterable[Candidate], past_roles: Iterable[tuple[str, str]]) -> None:
        """`past_roles` pairs a task's id with each role, other than holdout, that it ever had."""
        self._was = dict(past := list(past_roles))
        trained = {task for task, role in past if role == "train"}
        latest: dict[tuple[str, str], Candidate] = {}
        for row in (row for row in rows if row.depth is not None and (row.role == "train" or row.id in trained)):
            for field in ("depth", "date"):
                known = latest.setdefault((row.source, field), row)
                latest[row.source, field] = max(known, row, key=lambda candidate: getattr(candidate, field))
        self._trained = list(latest.values())

    def why(self, row: Candidate) -> str | None:
        """Why this task cannot be holdout, or None if it can."""
        if row.id in self._was:
            return f"it has been {self._was[row.id]}"
        later = next((other for other in self._trained if _precedes(row, other)), None)
        return f"its fix is in the start of the train task {later.id}" if later else None
