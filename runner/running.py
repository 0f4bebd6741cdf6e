"""Playing a run's episodes in parallel, and keeping each the moment that it is judged."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache

from harnesses.agents import Problem
from harnesses.meter import Purse, Stopped
from runner.episode import play
from runner.schedule import Job
from sandbox.isolation import Sandbox
from tasks.parallel import Workers
from tasks.records.episodes import Episode, Purpose, RunFolder
from workspace.agents import Price
from workspace.documents import Record
from workspace.errors import InputError, MachineryError
from workspace.settings import Settings

_ERRORS_IN_A_ROW = 6


class Outcome(Record):
    run: str
    episodes: int
    played: int  # by this command
    passed: int
    errors: int
    left: int  # not played, since a cap was reached
    tokens: int
    cost: float | None
    first_error: str = ""


def price_of(job: Job, settings: Settings) -> Price | None:
    endpoint = job.agent.model and job.agent.model.endpoint
    return settings.prices.get(str(endpoint)) or settings.prices.get(endpoint.model) if endpoint else None


def due(jobs: Sequence[Job], known: Sequence[Episode]) -> list[Job]:
    """An error of ours is no verdict, so it is played again."""
    judged = {episode.id for episode in known if episode.passed is not None}
    return [job for job in jobs if job.id not in judged]


@dataclass(frozen=True)
class Runner:
    folder: RunFolder
    settings: Settings
    open_sandbox: Callable[[], Sandbox]
    workers: Workers
    purse: Purse
    purpose: Purpose = "comparison"

    def run(self, jobs: Sequence[Job]) -> Outcome:
        unpriced = [job.agent.model for job in jobs if job.agent.model and not price_of(job, self.settings)]
        if unpriced and self.purse.max_cost is not None:
            raise InputError(f"A cap on cost needs a price for {unpriced[0].endpoint}; add it under `prices`.")
        with self.folder.locked():
            known = self.folder.episodes()
            for usage in (episode.usage for episode in known):  # the cap is for the whole run, however often resumed
                self.purse.pay((usage.input_tokens or 0) + (usage.output_tokens or 0), usage.cost or 0)
            played = self._play(due(jobs, known))
        wanted = {job.id for job in jobs}
        episodes = [episode for episode in {e.id: e for e in (*known, *played)}.values() if episode.id in wanted]
        errors = [episode for episode in episodes if episode.passed is None]
        return Outcome(
            run=self.folder.root.name,
            episodes=len(jobs),
            played=len(played),
            passed=sum(bool(episode.passed) for episode in episodes),
            errors=len(errors),
            left=len(jobs) - len(episodes),
            tokens=self.purse.tokens,
            cost=None if unpriced else self.purse.cost,
            first_error=errors[0].detail if errors else "",
        )

    def _play(self, jobs: Sequence[Job]) -> list[Episode]:
        if not jobs or self.purse.is_empty:
            return []
        sandbox, tasks = self.open_sandbox(), {job.stored.task.id: job.stored for job in jobs}

        @lru_cache(maxsize=2 * self.workers.jobs)
        def problem(task_id: str) -> Problem:
            """On a copy of the record, so that its trees are let go with it."""
            return Problem(sandbox, replace(tasks[task_id]), self.settings.for_repository(tasks[task_id].task.source))

        def one(job: Job) -> Episode | None:
            try:
                price = price_of(job, self.settings)
                episode = play(job, problem(job.stored.task.id), self.folder, self.purse, price, self.purpose)
            except Stopped:
                return None
            with self.purse.lock:
                self.folder.record([episode])
            return episode

        def abort() -> None:
            self.purse.closed.set()
            sandbox.abort()

        played: list[Episode] = []
        with closing(self.workers.results(one, jobs, "Running", abort)) as results:
            for episode in filter(None, results):
                played.append(episode)
                latest = [e for e in played[-100:] if e.setup == episode.setup][-_ERRORS_IN_A_ROW:]
                if [e.passed for e in latest] == [None] * _ERRORS_IN_A_ROW:
                    raise MachineryError(f"{episode.setup.harness} met {len(latest)} errors in a row. {episode.detail}")
        return played
