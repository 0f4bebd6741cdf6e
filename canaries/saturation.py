"""The audit's `saturation` check, which finds tasks that are always or never solved, and so cannot rank agents."""

from collections import defaultdict
from collections.abc import Sequence

from taskmine.canaries.findings import Finding
from taskmine.tasks.records.episodes import Episode

_ENOUGH_EPISODES = 5


def check_saturation(episodes: Sequence[Episode], since: str) -> Finding:
    """Return the result of the audit's `saturation` check, which fails if any task is always solved or never solved.

    `episodes` are recorded attempts, and must all be graded. Only tasks with at least five attempts are examined, and
    the result has advice on each task that fails. A task also counts as always solved if it has five or more attempts
    since the ISO time `since` and they all passed, whatever happened before.
    """
    episodes_by_task = defaultdict(list)
    for episode in episodes:
        episodes_by_task[episode.task].append(episode)
    examined = [task for task in sorted(episodes_by_task) if len(episodes_by_task[task]) >= _ENOUGH_EPISODES]
    if not examined:
        reason = f"No task has {_ENOUGH_EPISODES} episodes yet."
        return Finding(name="saturation", status="inconclusive" if episodes else "not_run", reason=reason)

    advice = {}
    always_count = 0
    never_count = 0
    for task in examined:
        task_episodes = episodes_by_task[task]
        passes = _unbroken_passes(task_episodes, since)
        if passes:
            advice[task] = f"Too easy: every one of {passes} episodes solves it."
            always_count += 1
        elif not any(episode.passed for episode in task_episodes):
            advice[task] = f"Check that it is fair: none of {len(task_episodes)} episodes solves it."
            never_count += 1
    return Finding(
        name="saturation",
        status="failed" if advice else "passed",
        reason=f"Of {len(examined)} tasks run often enough, {always_count} are always solved, {never_count} never.",
        advice=advice,
        examined=tuple(examined),
        figures={"always": always_count, "never": never_count},
    )


def _unbroken_passes(episodes: Sequence[Episode], since: str) -> int:
    """Return how many passing attempts show that a task is always solved, or 0 if it is not always solved.

    `episodes` are the attempts on that task. If five or more of them started since the ISO time `since` and those all
    passed, their number is returned. Otherwise the number of all the attempts is returned, provided that every one
    passed.
    """
    recent = [episode for episode in episodes if episode.started >= since]
    if len(recent) >= _ENOUGH_EPISODES and all(episode.passed for episode in recent):
        return len(recent)
    if all(episode.passed for episode in episodes):
        return len(episodes)
    return 0
