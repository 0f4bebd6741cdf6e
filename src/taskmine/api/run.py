"""The Python API for running agents and reading their results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.api.machines import machines
from taskmine.api.running import find_agents, note_exposures, runner_for
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.curation.sending import sendable_tasks
from taskmine.tasks.records.episodes import RunFolder
from taskmine.tasks.records.task import Role

if TYPE_CHECKING:
    from taskmine.agents.harness import Harness
    from taskmine.runs.estimate import Estimate
    from taskmine.runs.running import RunSummary


def run(
    harnesses: "Sequence[str | type[Harness]]" = ("base",),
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
    """Play every task, harness and repeat that the named run does not have a verdict on yet."""
    from taskmine.curation.editor import TaskSetEditor
    from taskmine.runs.running import due
    from taskmine.runs.schedule import budget_for, schedule

    home = open_taskset(taskset).existing()
    agents = find_agents(home, [harnesses] if isinstance(harnesses, str) else harnesses, model, base_url, not dry_run)
    limits = {
        key: value
        for key, value in {"wall_seconds": wall_seconds, "max_tokens": max_tokens}.items()
        if value is not None
    }
    ladder = [
        limits | {"max_turns": turns} for turns in sorted({max_turns} if isinstance(max_turns, int) else set(max_turns))
    ] or [limits]
    with TaskSetEditor.open(home) as editor:
        ids = editor.choose(tasks, everything)
        chosen = [
            s
            for s in sendable_tasks(editor, editor.with_twins(ids) if twins else ids, agents)
            if role in (None, s.task.role)
        ]
        budgets = [(stored, [budget_for(stored, editor.settings, rung) for rung in ladder]) for stored in chosen]
        if not (planned := list(schedule(name, budgets, agents, repeats)) if agents else []):
            raise InputError(
                "No task is kept or ready, so there is nothing to run; name one with --task, or pass --all."
            )
        waiting = due(planned, RunFolder.named(home, name).episodes())
        if dry_run:
            from taskmine.runs.estimate import estimate

            return estimate(planned, waiting, editor.settings)
        note_exposures(home, waiting)
    with machines(home, sandbox, jobs, progress, cluster, cluster_plaintext) as place:
        return runner_for(home, name, "comparison", place, (max_total_tokens, max_cost)).run(planned)
