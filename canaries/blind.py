"""The audit's `blind` check: finding tasks that a model solves from the prompt alone, without seeing the code."""

from collections.abc import Sequence

from taskmine.canaries.findings import Finding, FindingStatus
from taskmine.tasks.records.episodes import Episode


def check_blind_attempts(episodes: Sequence[Episode], task_count: int) -> Finding:
    """Run the audit's `blind` check, which fails if a model solved any task from the prompt alone.

    `episodes` are the attempts in which the model saw no code. `task_count` is the number of tasks. An attempt proves
    nothing if its edits could not be applied. So if nothing was solved but some task has no usable attempt, the check
    is inconclusive.
    """
    solved_by = {episode.task: episode.setup.model for episode in episodes if episode.passed}
    answered = {episode.task for episode in episodes if episode.verdict != "did_not_apply"}
    unanswered_count = task_count - len(answered)

    reason = f"{len(solved_by)} of {task_count} tasks were solved from the prompt alone."
    if unanswered_count:
        reason += f" {unanswered_count} had no answer that could be applied, which says nothing of them."

    status: FindingStatus
    if solved_by:
        status = "failed"
    elif unanswered_count:
        status = "inconclusive"
    else:
        status = "passed"
    return Finding(
        name="blind",
        status=status,
        reason=reason,
        advice={task: f"Retire it: {model} solves it without the repository." for task, model in solved_by.items()},
        examined=tuple(sorted(answered)),
        figures={"solved": len(solved_by), "applied": len(answered)},
    )
