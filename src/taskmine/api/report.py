"""The Python API of `taskmine report`, which compares the agents that have been run."""

import logging
from collections.abc import Sequence
from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet
from taskmine.pages.report import write_report_page
from taskmine.runs.report import Report, build_report
from taskmine.tasks.records.episodes import Episode, read_episodes
from taskmine.tasks.records.ledger import Ledger
from taskmine.tasks.records.task import Role

log = logging.getLogger("taskmine")


def report(
    taskset: Location | None = None,
    *,
    runs: Sequence[str] = (),
    harnesses: Sequence[str] = (),
    role: Role | None = None,
    twins: bool = False,
    page: Location | None = None,
) -> Report:
    """Return a report that compares the agents' pass rates in the named `runs`.

    By default, every run counts except the runs of `taskmine gate` and `taskmine audit`. Tasks that the user has
    dropped are left out. `harnesses` narrows the report to the named harnesses. `role` narrows the report to one group
    of tasks: "holdout", "dev" or "train". `twins` reports on the twins in place of the original tasks.

    If `page` is given, the report is also written to that path as HTML. Raises InputError if no attempt is left to
    report on.
    """
    task_set = open_taskset(taskset).require_existing()
    episodes = [episode for episode in read_episodes(task_set, runs) if bool(episode.twin_of) == twins]
    if not runs:
        episodes = [episode for episode in episodes if episode.purpose == "comparison"]

    unknown_harnesses = set(harnesses) - {episode.setup.harness for episode in episodes}
    if unknown_harnesses:
        raise InputError(f"No episode is of the harness {min(unknown_harnesses)}; check its name.")
    episodes = _on_wanted_tasks(task_set, episodes, role)
    if harnesses:
        episodes = [episode for episode in episodes if episode.setup.harness in harnesses]
    if not episodes:
        scope = " on twins" if twins else ""
        raise InputError(f"{task_set.root} has no episodes to report{scope}; play some with `taskmine run`.")

    result = build_report(episodes)
    if page is not None:
        write_report_page(result, Path(page))
    return result


def _on_wanted_tasks(task_set: TaskSet, episodes: Sequence[Episode], role: Role | None) -> list[Episode]:
    """Return the episodes (recorded attempts) whose task the user has not dropped.

    If `role` is given, such as "holdout", the task must also have that role. The number of tasks that were left out is
    logged.
    """
    unwanted = set()
    for task_id, row in Ledger(task_set.ledger).candidates.items():
        if row.decision == "drop" or (role is not None and row.role != role):
            unwanted.add(task_id)

    wanted = []
    left_out = set()
    for episode in episodes:
        # A twin shares the decision and the role of its original.
        original = episode.twin_of or episode.task
        if original in unwanted:
            left_out.add(original)
        else:
            wanted.append(episode)
    if left_out:
        log.info("Left out: the episodes of %d tasks that are dropped, or of another role.", len(left_out))
    return wanted
