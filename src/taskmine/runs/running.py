"""Playing a run's episodes in parallel, and keeping each the moment that it is judged."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache

from taskmine.agents.agent import AgentTask
from taskmine.agents.meter import RunBudget, Stopped
from taskmine.core.agent_settings import Price
from taskmine.core.documents import Record
from taskmine.core.errors import InputError, MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.settings import Settings
from taskmine.runs.episode import play
from taskmine.runs.schedule import PlannedEpisode
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.episodes import Episode, Purpose, RunFolder

_ERRORS_IN_A_ROW = 6


class RunSummary(Record):
    run: str
    episodes: int
    played: int  # by this command
    passed: int
    errors: int
    left: int  # not played, since a cap was reached
    tokens: int
    cost: float | None
    first_error: str = ""


def price_of(job: PlannedEpisode, settings: Settings) -> Price | None:
    endpoint = job.agent.model and job.agent.model.endpoint
    return settings.prices.get(str(endpoint)) or settings.prices.get(endpoint.model) if endpoint else None


def due(jobs: Sequence[PlannedEpisode], known: Sequence[Episode]) -> list[PlannedEpisode]:
    """An error of ours is no verdict, so it is played again."""
    judged = {episode.id for episode in known if episode.passed is not None}
    return [job for job in jobs if job.id not in judged]


@dataclass(frozen=True)
class EpisodeRunner:
    folder: RunFolder
    settings: Settings
    open_sandbox: Callable[[], Sandbox]
    workers: Workers
    run_budget: RunBudget
    purpose: Purpose = "comparison"

    def run(self, jobs: Sequence[PlannedEpisode]) -> RunSummary:
        unpriced = [job.agent.model for job in jobs if job.agent.model and not price_of(job, self.settings)]
        if unpriced and self.run_budget.max_cost is not None:
            raise InputError(f"A cap on cost needs a price for {unpriced[0].endpoint}; add it under `prices`.")
        with self.folder.locked():
            known = self.folder.episodes()
            for usage in (episode.usage for episode in known):  # the cap is for the whole run, however often resumed
                self.run_budget.pay((usage.input_tokens or 0) + (usage.output_tokens or 0), usage.cost or 0)
            played = self._play(due(jobs, known))
        wanted = {job.id for job in jobs}
        episodes = [episode for episode in {e.id: e for e in (*known, *played)}.values() if episode.id in wanted]
        errors = [episode for episode in episodes if episode.passed is None]
        return RunSummary(
            run=self.folder.root.name,
            episodes=len(jobs),
            played=len(played),
            passed=sum(bool(episode.passed) for episode in episodes),
            errors=len(errors),
            left=len(jobs) - len(episodes),
            tokens=self.run_budget.tokens,
            cost=None if unpriced else self.run_budget.cost,
            first_error=errors[0].detail if errors else "",
        )

    def _play(self, jobs: Sequence[PlannedEpisode]) -> list[Episode]:
        if not jobs or self.run_budget.is_empty:
            return []
        sandbox, tasks = self.open_sandbox(), {job.stored.task.id: job.stored for job in jobs}

        @lru_cache(maxsize=2 * self.workers.jobs)
        def problem(task_id: str) -> AgentTask:
            """On a copy of the record, so that its trees are let go with it."""
            return AgentTask(sandbox, replace(tasks[task_id]), self.settings.for_repository(tasks[task_id].task.source))

        def one(job: PlannedEpisode) -> Episode | None:
            try:
                price = price_of(job, self.settings)
                episode = play(job, problem(job.stored.task.id), self.folder, self.run_budget, price, self.purpose)
            except Stopped:
                return None
            with self.run_budget.lock:
                self.folder.record([episode])
            return episode

        def abort() -> None:
            self.run_budget.closed.set()
            sandbox.abort()

        played: list[Episode] = []
        with closing(self.workers.results(one, jobs, "Running", abort)) as results:
            for episode in filter(None, results):
                played.append(episode)
                latest = [e for e in played[-100:] if e.setup == episode.setup][-_ERRORS_IN_A_ROW:]
                if [e.passed for e in latest] == [None] * _ERRORS_IN_A_ROW:
                    raise MachineryError(f"{episode.setup.harness} met {len(latest)} errors in a row. {episode.detail}")
        return played
