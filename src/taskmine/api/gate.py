"""The Python API of `taskmine gate`, which tells CI whether an agent has got worse since a stored run."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timezone

from taskmine.agents.agent import Agent
from taskmine.agents.harness import Harness
from taskmine.api.machines import open_machines
from taskmine.api.running import find_agents, make_episode_runner, record_exposures
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.curation.editor import TaskSetEditor
from taskmine.curation.sending import sendable_tasks
from taskmine.runs.gate import Gate, choose_baseline, choose_gate_tasks, judge_gate
from taskmine.runs.grouping import TaskEpisodes
from taskmine.runs.schedule import PlannedEpisode, schedule
from taskmine.tasks.records.episodes import read_episodes
from taskmine.tasks.records.task import StoredTask


def gate(
    against: str,
    taskset: Location | None = None,
    *,
    baseline: str | None = None,
    harness: str | type[Harness] | None = None,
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
) -> Gate:
    """Repeat part of the earlier run named by `against`, and report whether the pass rate has dropped.

    Up to `size` tasks are attempted `repeats` times each, under the earlier run's limits. `harness` and `model` default
    to the earlier run's. If the earlier run had several agents, `baseline` names the agent to compare with. The new
    attempts are recorded as a run called `name`.

    Raises MachineryError if no drop is measured but some attempts could not be graded.
    """
    task_set = open_taskset(taskset).require_existing()
    name = name or f"gate-{datetime.now(timezone.utc):%Y%m%d-%H%M%S-%f}"
    if name == against:
        raise InputError("The gate would hold a run to itself; give --run another name.")

    stored_run = read_episodes(task_set, [against])
    stored_harnesses = {episode.setup.harness for episode in stored_run}
    if not baseline:
        baseline = harness if isinstance(harness, str) and harness in stored_harnesses else None
    reference = choose_baseline(stored_run, baseline)
    agents = find_agents(task_set, [harness or reference.setup.harness], model or reference.setup.model, base_url)

    with TaskSetEditor.open(task_set) as editor:
        task_ids = [task_id for task_id in editor.choose(everything=True) if task_id in reference.by_task]
        tasks = {stored.task.id: stored for stored in sendable_tasks(editor, task_ids, agents)}
        before = choose_gate_tasks(reference, tasks, size)
        planned = _plan_episodes(name, before, tasks, agents, repeats)
        record_exposures(task_set, planned)
    with open_machines(task_set, sandbox, jobs, progress) as where:
        runner = make_episode_runner(task_set, name, "gate", where, (max_total_tokens, max_cost))
        runner.run(planned)

    planned_ids = {episode.id for episode in planned}
    new_episodes = [episode for episode in runner.folder.episodes() if episode.id in planned_ids]
    return judge_gate(name, against, before, new_episodes)


def _plan_episodes(
    run: str, before: Mapping[str, TaskEpisodes], tasks: Mapping[str, StoredTask], agents: Sequence[Agent], repeats: int
) -> list[PlannedEpisode]:
    """Plan the attempts of the new `run`. Each agent attempts each task in `before`, `repeats` times.

    `before` maps task ids to results from the earlier run. Each task keeps its earlier limits on turns, time and
    tokens. A task with no recorded limits is skipped.
    """
    tasks_with_budgets = [(tasks[task_id], [stored.budget]) for task_id, stored in before.items() if stored.budget]
    return list(schedule(run, tasks_with_budgets, agents, repeats))
