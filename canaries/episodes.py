"""Choosing the episodes that an audit may rely on, and planning those that it still lacks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from taskmine.agents.agent import Agent
from taskmine.core.settings import Settings
from taskmine.runs.schedule import PlannedEpisode, budget_for, schedule, setup_of
from taskmine.tasks.records.episodes import Episode
from taskmine.tasks.records.task import StoredTask

# This harness is given a task's prompt, but not its code.
BLIND_HARNESS = "blind"


@dataclass(frozen=True)
class AuditEpisodes:
    """All the episodes of a task set, with the selections of them that the audit's checks use."""

    tasks: Mapping[str, StoredTask]  # By id: the sound originals, and their twins that are sound and not weak.
    episodes: Sequence[Episode]
    since: str  # The start of the audit's period.
    model: str | None  # None accepts the episodes of any model.

    def originals(self) -> list[StoredTask]:
        """Return the usable tasks that are not twins."""
        return [stored for stored in self.tasks.values() if not stored.task.twin_of]

    def tasks_for_twin_gap(self) -> list[StoredTask]:
        """Return the usable twins, together with the originals that have such a twin."""
        twinned_ids = {stored.task.twin_of for stored in self.tasks.values()}
        return [stored for stored in self.tasks.values() if stored.task.twin_of or stored.task.id in twinned_ids]

    def for_twin_gap(self) -> list[Episode]:
        """Return the audited model's recent episodes in which it could see the code."""
        return [episode for episode in self._recent_episodes() if not _is_blind(episode)]

    def for_blind_check(self) -> list[Episode]:
        """Return the audited model's recent attempts at original tasks from the prompt alone."""
        return [episode for episode in self._recent_episodes() if _is_blind(episode) and not episode.twin_of]

    def for_saturation(self) -> list[Episode]:
        """Return the episodes on original tasks, of any model and any age, in which the model could see the code."""
        return [episode for episode in self._judged_episodes() if not _is_blind(episode) and not episode.twin_of]

    def plan_missing(self, run: str, agent: Agent, repeats: int, settings: Settings) -> list[PlannedEpisode]:
        """Plan the episodes that an agent must still run before the audit has enough recent ones.

        The blind agent needs one on each original. Any other needs `repeats` on each twin and on each twin's original.
        """
        if agent.name == BLIND_HARNESS:
            tasks = self.originals()
            wanted_count = 1
        else:
            tasks = self.tasks_for_twin_gap()
            wanted_count = repeats

        setup = setup_of(agent)
        counts = Counter(
            (episode.task, episode.budget) for episode in self._recent_episodes() if episode.setup == setup
        )
        judged_ids = {episode.id for episode in self._judged_episodes()}
        tasks_with_budgets = [(stored, [budget_for(stored, settings, {})]) for stored in tasks]
        missing = []
        for planned in schedule(run, tasks_with_budgets, [agent], wanted_count):
            task_and_budget = (planned.stored.task.id, planned.budget)
            if planned.id not in judged_ids and counts[task_and_budget] < wanted_count:
                counts[task_and_budget] += 1
                missing.append(planned)
        return missing

    def _judged_episodes(self) -> list[Episode]:
        """Return the episodes that a model ran, and that have a verdict, on the usable tasks as they are now."""
        judged = []
        for episode in self.episodes:
            if episode.passed is None or not episode.setup.model or episode.task not in self.tasks:
                continue
            if episode.task_version == self.tasks[episode.task].version:
                judged.append(episode)
        return judged

    def _recent_episodes(self) -> list[Episode]:
        """Return the audited model's graded episodes from this period, since older ones cannot reveal new training."""
        recent = [episode for episode in self._judged_episodes() if episode.started >= self.since]
        if self.model is None:
            return recent
        return [episode for episode in recent if episode.setup.model == self.model]


def _is_blind(episode: Episode) -> bool:
    """Tell whether an episode's model was given the prompt alone, without the code."""
    return episode.setup.harness == BLIND_HARNESS
