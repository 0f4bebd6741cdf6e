"""The audit's `saturation` check, which finds tasks that are always or never solved, and so cannot rank agents."""

from collections import defaultdict
from collections.abc import Sequence

from taskmine.canaries.findings import Finding
from taskmine.tasks.records.episodes import Episode

_ENOUGH_EPISODES = 5


def check_saturation(episodes: Sequence[Episode], since: str) -> Finding:
    """Run the audit's `saturation` check, which fails if any task is always solved or never solved.

    `episodes` must all be graded attempts. A task is examined only if it has at least five attempts. `since` is an ISO
    time. Five or more passes since then, with no failure, count as "always solved" whatever happened earlier.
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
    """Return the number of attempts in `episodes` if they all passed, and otherwise 0.

    `since` is an ISO time. If five or more attempts started since then and all passed, only those attempts are counted.
    """
    recent = [episode for episode in episodes if episode.started >= since]
    if len(recent) >= _ENOUGH_EPISODES and all(episode.passed for episode in recent):
        return len(recent)
    if all(episode.passed for episode in episodes):
        return len(episodes)
    return 0
