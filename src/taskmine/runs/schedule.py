"""Which episodes a run has, and in what order."""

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
    sampling = agent.model.sampling.model_dump(exclude_none=True) if agent.model else {}
    return AgentSetup(
        harness=agent.name,
        model=agent.model and str(agent.model.endpoint),
        variables=agent.variables | {key: str(value) for key, value in sampling.items()},
        harness_digest=agent.digest,
    )


@dataclass(frozen=True)
class PlannedEpisode:
    run: str
    stored: StoredTask
    agent: Agent
    budget: Budget
    repeat: int

    @cached_property
    def id(self) -> str:
        """The same for the same work, which is how a run is resumed."""
        task = self.stored.task.id
        facts = (self.run, task, self.stored.version, setup_of(self.agent).model_dump(), self.budget.model_dump())
        return f"{task[:60]}.{digest(*facts)[:10]}.{self.repeat}"


def budget_for(stored: StoredTask, settings: Settings, overrides: Mapping[str, int]) -> Budget:
    """An option wins over a setting, and that over the task's own."""
    stated = settings.for_repository(stored.task.source).budget.model_dump(exclude_unset=True)
    return parse(Budget, stored.task.budget.model_dump() | stated | dict(overrides), "The budget")


def schedule(
    run: str, tasks: Sequence[tuple[StoredTask, Sequence[Budget]]], agents: Sequence[Agent], repeats: int
) -> Iterator[PlannedEpisode]:
    """Set-ups take turns on each task, and at going first, so that a drifting model or an early stop favours none."""
    for repeat in range(1, repeats + 1):
        shuffled = sorted(tasks, key=lambda entry: digest(repeat, entry[0].task.twin_of or entry[0].task.id))
        for position, (stored, budgets) in enumerate(shuffled):
            turns = list(product(agents, budgets))
            first = (position + repeat) % len(turns)
            yield from (
                PlannedEpisode(run, stored, agent, budget, repeat) for agent, budget in turns[first:] + turns[:first]
            )
