"""The episodes that an audit may rely on, and those that it still lacks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from taskmine.agents.agent import Agent
from taskmine.core.settings import Settings
from taskmine.runs.schedule import PlannedEpisode, budget_for, schedule, setup_of
from taskmine.tasks.records.episodes import Episode
from taskmine.tasks.records.task import StoredTask

BLIND = "blind"


@dataclass(frozen=True)
class AuditEpisodes:
    tasks: Mapping[str, StoredTask]  # sound originals, and their twins that are not weak
    episodes: Sequence[Episode]
    since: str
    model: str | None

    @property
    def judged(self) -> list[Episode]:
        """A model's, on the tasks as they are now."""
        usable = (e for e in self.episodes if e.passed is not None and e.setup.model and e.task in self.tasks)
        return [episode for episode in usable if episode.task_version == self.tasks[episode.task].version]

    def fresh(self, blind: bool) -> list[Episode]:
        """Old episodes cannot reveal new training."""
        recent = (e for e in self.judged if e.started >= self.since and self.model in (None, e.setup.model))
        return [episode for episode in recent if (episode.setup.harness == BLIND) == blind]

    def missing(self, run: str, agent: Agent, repeats: int, settings: Settings) -> Iterator[PlannedEpisode]:
        is_blind, setup = agent.name == BLIND, setup_of(agent)
        twinned = {stored.task.twin_of for stored in self.tasks.values()}
        wanted = [
            s
            for name, s in self.tasks.items()
            if (not s.task.twin_of if is_blind else s.task.twin_of or name in twinned)
        ]
        have = Counter((e.task, e.budget) for e in self.fresh(is_blind) if e.setup == setup)
        played = {episode.id for episode in self.judged}
        for job in schedule(run, [(s, [budget_for(s, settings, {})]) for s in wanted], [agent], repeats):
            if job.id not in played and have[job.stored.task.id, job.budget] < repeats:
                have[job.stored.task.id, job.budget] += 1
                yield job
