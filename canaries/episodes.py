"""Choosing the episodes (recorded attempts by an agent) that an audit may use, and planning those that it lacks."""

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
    """A task set's episodes (recorded attempts by agents). The methods pick the episodes for each check of an audit."""

    tasks: Mapping[str, StoredTask]  # By id: the tasks that still work, and their twins that work and differ enough.
    episodes: Sequence[Episode]
    since: str  # The start of the audit's period.
    model: str | None  # None accepts the episodes of any model.

    def originals(self) -> list[StoredTask]:
        """Return the tasks in `self.tasks` that are not twins."""
        return [stored for stored in self.tasks.values() if not stored.task.twin_of]

    def tasks_for_twin_gap(self) -> list[StoredTask]:
        """Return the twins in `self.tasks`, together with the original tasks that they were made from."""
        twinned_ids = {stored.task.twin_of for stored in self.tasks.values()}
        return [stored for stored in self.tasks.values() if stored.task.twin_of or stored.task.id in twinned_ids]

    def for_twin_gap(self) -> list[Episode]:
        """Return the attempts for the `twin_gap` check, which compares pass rates on tasks and on their twins.

        Only the audited model's graded attempts since `self.since` count. An attempt is left out if the model saw no
        code.
        """
        return [episode for episode in self._recent_episodes() if not _is_blind(episode)]

    def for_blind_check(self) -> list[Episode]:
        """Return the attempts that the audited model made from the prompt alone, without seeing the code.

        Only graded attempts that started at or after `self.since` count. Attempts on twins are left out.
        """
        return [episode for episode in self._recent_episodes() if _is_blind(episode) and not episode.twin_of]

    def for_saturation(self) -> list[Episode]:
        """Return the attempts for the `saturation` check, which finds tasks that are always or never solved.

        Every model's graded attempts count, however old. An attempt is left out if its task is a twin, or if the model
        saw no code.
        """
        return [episode for episode in self._judged_episodes() if not _is_blind(episode) and not episode.twin_of]

    def plan_missing(self, run: str, agent: Agent, repeats: int, settings: Settings) -> list[PlannedEpisode]:
        """Return the attempts that the audit still needs from `agent`. Nothing is run.

        The agent named "blind" sees no code, and needs one attempt on each original task. Any other agent needs
        `repeats` attempts on each twin and on each twin's original. Graded attempts since `self.since` count towards
        these numbers. `run` is the name under which the new attempts will be saved.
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
        """Return the attempts that a model made and that were graded as a pass or a fail.

        Only attempts on the current version of a task in `self.tasks` count.
        """
        judged = []
        for episode in self.episodes:
            if episode.passed is None or not episode.setup.model or episode.task not in self.tasks:
                continue
            if episode.task_version == self.tasks[episode.task].version:
                judged.append(episode)
        return judged

    def _recent_episodes(self) -> list[Episode]:
        """Return the audited model's graded attempts that started at or after `self.since`.

        Older attempts are left out because the model may have been trained on the tasks in the meantime. If
        `self.model` is None, every model's attempts count.
        """
        recent = [episode for episode in self._judged_episodes() if episode.started >= self.since]
        if self.model is None:
            return recent
        return [episode for episode in recent if episode.setup.model == self.model]


def _is_blind(episode: Episode) -> bool:
    """Return whether the model in this attempt was given only the prompt, without the code."""
    return episode.setup.harness == BLIND_HARNESS
