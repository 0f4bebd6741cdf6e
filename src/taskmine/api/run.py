"""`taskmine.run`: having agents attempt tasks, and grading what they do."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.agents.harness import Harness
from taskmine.api.machines import open_machines
from taskmine.api.running import find_agents, make_episode_runner, record_exposures
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.sending import sendable_tasks
from taskmine.runs.running import RunSummary, episodes_without_verdict
from taskmine.runs.schedule import budget_for, schedule
from taskmine.tasks.records.episodes import RunFolder
from taskmine.tasks.records.task import Role

if TYPE_CHECKING:
    from taskmine.runs.estimate import Estimate


def run(
    harnesses: Sequence[str | type[Harness]] = ("base",),
    taskset: Location | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    tasks: Sequence[str] = (),
    role: Role | None = None,
    everything: bool = False,
    twins: bool = False,
    repeats: int = 5,
    max_turns: int | Sequence[int] = (),
    wall_seconds: int | None = None,
    max_tokens: int | None = None,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    name: str = "main",
    dry_run: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "RunSummary | Estimate":
    """Have each harness attempt each task `repeats` times, and return a summary of how many attempts passed.

    The attempts are recorded as a run called `name`. Graded attempts are not repeated, so the same call resumes an
    interrupted run. `dry_run` runs nothing, and returns an estimate of the cost. `max_turns`, `wall_seconds` and
    `max_tokens` limit each attempt. `max_total_tokens` and `max_cost` limit the whole run.

    Pending edits to candidates.tsv are applied first. With no `tasks`, this takes each task that the user marked
    `keep`, and each unmarked task with the status `ready`. `everything` adds the unmarked tasks that await review. A
    task with a secret, such as an API key, goes to a model only if the user has accepted that secret as safe. Raises
    InputError if there is no task to run.
    """
    existing = open_taskset(taskset).require_existing()
    if isinstance(harnesses, str):
        harnesses = [harnesses]
    agents = find_agents(existing, harnesses, model, base_url, not dry_run)
    overrides = _budget_overrides(max_turns, wall_seconds, max_tokens)
    with TaskSetEditor.open(existing) as editor:
        ids = editor.choose(tasks, everything)
        if twins:
            ids = editor.with_twins(ids)
        budgets = []
        for stored in sendable_tasks(editor, ids, agents):
            if role is None or stored.task.role == role:
                budgets.append((stored, [budget_for(stored, editor.settings, limits) for limits in overrides]))
        planned = list(schedule(name, budgets, agents, repeats)) if agents else []
        if not planned:
            raise InputError(
                "No task is kept or ready, so there is nothing to run; name one with --task, or pass --all."
            )
        unfinished = episodes_without_verdict(planned, RunFolder.named(existing, name).episodes())
        if dry_run:
            # Only an estimate needs the statistics, which are slow to load.
            from taskmine.runs.estimate import estimate

            return estimate(planned, unfinished, editor.settings)
        record_exposures(existing, unfinished)
    with open_machines(existing, sandbox, jobs, progress, cluster, cluster_plaintext) as place:
        return make_episode_runner(existing, name, "comparison", place, (max_total_tokens, max_cost)).run(planned)


def _budget_overrides(
    max_turns: int | Sequence[int], wall_seconds: int | None, max_tokens: int | None
) -> list[dict[str, int]]:
    """Return the limits that override a task's own, as one dict for each value of `max_turns`.

    For example, `([10, 20], 60, None)` gives `[{"wall_seconds": 60, "max_turns": 10}, {"wall_seconds": 60, "max_turns":
    20}]`. With no value for `max_turns` there is still one dict, which may be empty.
    """
    limits = {}
    if wall_seconds is not None:
        limits["wall_seconds"] = wall_seconds
    if max_tokens is not None:
        limits["max_tokens"] = max_tokens
    turn_limits = [max_turns] if isinstance(max_turns, int) else sorted(set(max_turns))
    if not turn_limits:
        return [limits]
    return [limits | {"max_turns": turns} for turns in turn_limits]
