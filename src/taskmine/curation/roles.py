"""The rule on which tasks may have the role `holdout`, which promises that nobody has tuned or trained on them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from taskmine.core.errors import InputError
from taskmine.tasks.records.exposures import Exposure
from taskmine.tasks.records.ledger import Candidate


class HoldoutGuard:
    """Decides whether a task may have the role "holdout", which means that nobody has tuned or trained on the task.

    A task is refused if it ever had the role "dev" (tuning) or "train". A task is also refused if a later task from the
    same repository ever had the role "train". That is because the later task's code may contain the earlier fix.
    """

    def __init__(self, candidates: Iterable[Candidate], exposures: Iterable[Exposure]) -> None:
        role_changes = [exposure for exposure in exposures if exposure.kind == "role"]
        self._past_role = {change.task: change.to for change in role_changes}
        once_train = {change.task for change in role_changes if change.to == "train"}
        self._latest_train_tasks = _latest_of_each_source(
            candidate for candidate in candidates if candidate.role == "train" or candidate.id in once_train
        )

    def refusal_reason(self, candidate: Candidate) -> str | None:
        """Return why a task may not have the role "holdout", or None if the role is allowed.

        "holdout" promises that nobody has tuned or trained on the task. For a task that once had the tuning role "dev",
        the reason is "it has been dev".
        """
        if candidate.id in self._past_role:
            return f"it has been {self._past_role[candidate.id]}"
        for train_task in self._latest_train_tasks:
            if _precedes(candidate, train_task):
                return f"its fix is in the start of the train task {train_task.id}"
        return None

    def require_valid_roles(self, tasks: Sequence[Candidate]) -> None:
        """Raise InputError if any of `tasks` has the role holdout but may have been used for tuning or training.

        The error's message names the newest such task.
        """
        refused = [task for task in tasks if task.role == "holdout" and self.refusal_reason(task)]
        if not refused:
            return
        newest = max(refused, key=lambda task: (task.date, task.id))
        others = f", nor can {len(refused) - 1} older tasks" if len(refused) > 1 else ""
        raise InputError(
            f"{newest.id} cannot be holdout, since {self.refusal_reason(newest)}{others}; set the role to dev or train."
        )


def _latest_of_each_source(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Return each repository's latest candidate by `depth`, and also its latest candidate by date.

    `depth` is the number of commits in a candidate's history. Candidates with no `depth` are ignored. A candidate that
    is the latest by both measures is listed twice.
    """
    by_source = defaultdict(list)
    for candidate in candidates:
        if candidate.depth is not None:
            by_source[candidate.source].append(candidate)
    latest = []
    for group in by_source.values():
        latest.append(max(group, key=lambda candidate: candidate.depth or 0))
        latest.append(max(group, key=lambda candidate: candidate.date))
    return latest


def _precedes(earlier: Candidate, later: Candidate) -> bool:
    """Return whether the starting code of the task `later` may contain the fix of the task `earlier`.

    Both tasks must come from one repository and have a `depth`, the number of commits in a task's history. Then either
    a smaller depth or an older date is enough. Dates are used too because depths change when a shallow clone grows.
    """
    if earlier.id == later.id or earlier.source != later.source:
        return False
    if earlier.depth is None or later.depth is None:
        return False
    return earlier.depth < later.depth or earlier.date < later.date
