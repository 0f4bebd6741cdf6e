"""Planning a run: which attempts (episodes) to make, with what budgets, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from taskmine.agents.agent import Agent
from taskmine.core.agent_settings import Budget
from taskmine.core.cache import digest
from taskmine.core.documents import parse
from taskmine.core.settings import Settings
from taskmine.tasks.records.episodes import AgentSetup
from taskmine.tasks.records.task import StoredTask


def setup_of(agent: Agent) -> AgentSetup:
    """Return the description of `agent` that is stored with its results: its harness, its model and their settings."""
    model_name = None
    variables = dict(agent.variables)
    if agent.model:
        model_name = str(agent.model.endpoint)
        for name, value in agent.model.sampling.model_dump(exclude_none=True).items():
            variables[name] = str(value)
    return AgentSetup(harness=agent.name, model=model_name, variables=variables, harness_digest=agent.digest)


@dataclass(frozen=True)
class PlannedEpisode:
    """An attempt that a run is to make: one agent, on one task, with one budget. Repeats are numbered from 1."""

    run: str
    stored: StoredTask
    agent: Agent
    budget: Budget
    repeat: int

    @cached_property
    def id(self) -> str:
        """Return the episode's id, in the form `TASK.HASH.REPEAT`.

        The same plan always gives the same ids, so a resumed run can tell which episodes are already done.
        """
        task_id = self.stored.task.id
        setup = setup_of(self.agent)
        fingerprint = digest(self.run, task_id, self.stored.version, setup.model_dump(), self.budget.model_dump())
        return f"{task_id[:60]}.{fingerprint[:10]}.{self.repeat}"


def budget_for(stored: StoredTask, settings: Settings, overrides: Mapping[str, int]) -> Budget:
    """Return the limits on turns, time and tokens for one attempt at the task `stored`.

    Each limit comes from the first of these that sets it: `overrides`, `taskmine.yaml`, the task itself.
    """
    from_settings = settings.for_repository(stored.task.source).budget.model_dump(exclude_unset=True)
    return parse(Budget, stored.task.budget.model_dump() | from_settings | dict(overrides), "The budget")


def schedule(
    run: str, tasks: Sequence[tuple[StoredTask, Sequence[Budget]]], agents: Sequence[Agent], repeats: int
) -> Iterator[PlannedEpisode]:
    """Yield the planned attempts (episodes) of the run named `run`, in the order in which they should start.

    `tasks` pairs each task with a list of budgets. Every agent attempts the task `repeats` times under each budget.

    Within each repeat, all agents attempt one task before moving on to the next, and the agents take turns to go first.
    So no agent is favoured if the model changes over time, or if the run stops early.
    """
    for repeat in range(1, repeats + 1):
        # Sorting by a digest shuffles the tasks reproducibly, and keeps a renamed twin next to its original.
        shuffled = sorted(tasks, key=lambda entry: digest(repeat, original_task_id(entry[0])))
        for position, (stored, budgets) in enumerate(shuffled):
            pairings = list(product(agents, budgets))
            first = (position + repeat) % len(pairings)
            for agent, budget in pairings[first:] + pairings[:first]:
                yield PlannedEpisode(run, stored, agent, budget, repeat)


def original_task_id(stored: StoredTask) -> str:
    """Return the task's id. For a twin (a renamed copy of a task), return the original task's id."""
    return stored.task.twin_of or stored.task.id
