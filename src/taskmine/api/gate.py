"""The Python API for running agents and reading their results."""

from datetime import datetime, timezone
from typing import TYPE_CHECKING

from taskmine.api.machines import machines
from taskmine.api.running import find_agents, note_exposures, runner_for
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.curation.sending import sendable_tasks
from taskmine.tasks.records.episodes import read_episodes

if TYPE_CHECKING:
    from taskmine.agents.harness import Harness
    from taskmine.runs.gate import Gate


def gate(
    against: str,
    taskset: Location | None = None,
    *,
    baseline: str | None = None,
    harness: "str | type[Harness] | None" = None,
    model: str | None = None,
    base_url: str | None = None,
    size: int = 20,
    repeats: int = 3,
    max_total_tokens: int | None = None,
    max_cost: float | None = None,
    name: str | None = None,
    sandbox: str | None = None,
    jobs: int | None = None,
    progress: bool = False,
) -> "Gate":
    """Play a fixed few tasks afresh, under the stored run's budgets. The harness and model default to its own."""
    from taskmine.curation.editor import TaskSetEditor
    from taskmine.runs import gate as gating
    from taskmine.runs.schedule import schedule

    home, name = open_taskset(taskset).existing(), name or f"gate-{datetime.now(timezone.utc):%Y%m%d-%H%M%S-%f}"
    if name == against:
        raise InputError("The gate would hold a run to itself; give --run another name.")
    stored_run = read_episodes(home, [against])
    known = {episode.setup.harness for episode in stored_run}
    arm = gating.baseline(stored_run, baseline or (harness if isinstance(harness, str) and harness in known else None))
    agents = find_agents(home, [harness or arm.setup.harness], model or arm.setup.model, base_url)
    with TaskSetEditor.open(home) as editor:
        ran = [task for task in editor.choose(everything=True) if task in arm.cells]
        tasks = {stored.task.id: stored for stored in sendable_tasks(editor, ran, agents)}
        before = gating.subset(arm, tasks, size)
        budgets = [(tasks[task], [*filter(None, [cell.episodes[0].budget])]) for task, cell in before.items()]
        planned = list(schedule(name, budgets, agents, repeats))
        note_exposures(home, planned)
    with machines(home, sandbox, jobs, progress) as place:
        runner = runner_for(home, name, "gate", place, (max_total_tokens, max_cost))
        runner.run(planned)
    ids = {job.id for job in planned}
    return gating.judge(name, against, before, [episode for episode in runner.folder.episodes() if episode.id in ids])
