"""Running all the planned attempts (episodes) of a run in parallel, and saving each result once it is graded."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import lru_cache

from taskmine.agents.agent import AgentTask
from taskmine.agents.meter import RunBudget, RunStopped
from taskmine.core.agent_settings import Price
from taskmine.core.documents import Record
from taskmine.core.errors import InputError, MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.settings import Settings
from taskmine.runs.episode import play_episode
from taskmine.runs.schedule import PlannedEpisode
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.episodes import Episode, Purpose, RunFolder

_MAX_ERRORS_IN_A_ROW = 6
_RECENT_EPISODES = 100  # Errors in a row are looked for among this many of the latest episodes.


class RunSummary(Record):
    """The totals of one run, such as the number of planned attempts (episodes), the passes and the cost.

    For a resumed run, `played` counts only the attempts since resuming. The other totals cover the whole run.
    """

    run: str
    episodes: int
    played: int  # The episodes that this invocation ran.
    passed: int
    errors: int
    left: int  # The episodes that were not run, because the cap on tokens or cost was reached.
    tokens: int
    cost: float | None  # It is None if a model has no price.
    first_error: str = ""


def price_of(planned: PlannedEpisode, settings: Settings) -> Price | None:
    """Return the token prices of the model that `planned` uses, or None if it uses no model or no price is set.

    The model is looked up in `settings.prices`, first as `API/NAME` and then as `NAME`.
    """
    model = planned.agent.model
    if model is None:
        return None
    return settings.prices.get(str(model.endpoint)) or settings.prices.get(model.endpoint.model)


def episodes_without_verdict(plan: Sequence[PlannedEpisode], recorded: Sequence[Episode]) -> list[PlannedEpisode]:
    """Return the episodes of `plan` that still have to be run, because `recorded` has no pass or fail for them.

    This includes episodes that were recorded as ending in an error.
    """
    judged_ids = {episode.id for episode in recorded if episode.passed is not None}
    return [planned for planned in plan if planned.id not in judged_ids]


@dataclass(frozen=True)
class EpisodeRunner:
    """The object that carries out one run's attempts (episodes), and saves results, traces and patches in `folder`."""

    folder: RunFolder
    settings: Settings
    open_sandbox: Callable[[], Sandbox]  # It is called only if there is something to play.
    workers: Workers
    run_budget: RunBudget
    purpose: Purpose = "comparison"

    def run(self, plan: Sequence[PlannedEpisode]) -> RunSummary:
        """Run the episodes of `plan` that have no grade yet, and return the totals for the whole plan.

        Stop early if `self.run_budget` runs out. Raise InputError if the run has a cost limit but a model has no price.
        Raise MachineryError if one agent hits errors in six episodes in a row.
        """
        unpriced_model = self._find_unpriced_model(plan)
        if unpriced_model and self.run_budget.max_cost is not None:
            raise InputError(f"A cap on cost needs a price for {unpriced_model}; add it under `prices`.")
        with self.folder.locked():
            earlier = self.folder.episodes()
            self._charge_earlier_episodes(earlier)
            played = self._play_all(episodes_without_verdict(plan, earlier))
        planned_ids = {planned.id for planned in plan}
        latest_by_id = {episode.id: episode for episode in (*earlier, *played)}
        episodes = [episode for episode in latest_by_id.values() if episode.id in planned_ids]
        errors = [episode for episode in episodes if episode.passed is None]
        return RunSummary(
            run=self.folder.root.name,
            episodes=len(plan),
            played=len(played),
            passed=sum(1 for episode in episodes if episode.passed),
            errors=len(errors),
            left=len(plan) - len(episodes),
            tokens=self.run_budget.tokens,
            cost=None if unpriced_model else self.run_budget.cost,
            first_error=errors[0].detail if errors else "",
        )

    def _find_unpriced_model(self, plan: Sequence[PlannedEpisode]) -> str | None:
        """Return the name of the first model in the plan that has no price, or None if all have one."""
        for planned in plan:
            if planned.agent.model and price_of(planned, self.settings) is None:
                return str(planned.agent.model.endpoint)
        return None

    def _charge_earlier_episodes(self, episodes: Sequence[Episode]) -> None:
        """Charge the tokens and cost of `episodes`, which ran before the run was resumed, to `self.run_budget`.

        The caps on tokens and cost apply to the whole run, however often it is resumed.
        """
        for episode in episodes:
            usage = episode.usage
            self.run_budget.pay((usage.input_tokens or 0) + (usage.output_tokens or 0), usage.cost or 0)

    def _play_all(self, plan: Sequence[PlannedEpisode]) -> list[Episode]:
        """Run the attempts (episodes) of `plan` in parallel, save each result, and return the results.

        The results are in order of completion. An attempt has no result if the run's limit on tokens or cost cut it
        short. Raise MachineryError if one agent's attempts end in errors six times in a row.
        """
        if not plan or self.run_budget.is_spent:
            return []
        sandbox = self.open_sandbox()
        stored_by_id = {planned.stored.task.id: planned.stored for planned in plan}

        @lru_cache(maxsize=2 * self.workers.jobs)
        def prepare_task(task_id: str) -> AgentTask:
            # A stored task keeps the files that it has read. Using a copy frees them when it leaves this cache.
            stored = replace(stored_by_id[task_id])
            return AgentTask(sandbox, stored, self.settings.for_repository(stored.task.source))

        def play(planned: PlannedEpisode) -> Episode | None:
            return self._play_and_record(planned, prepare_task(planned.stored.task.id))

        def abort() -> None:
            self.run_budget.aborted.set()
            sandbox.abort()

        played: list[Episode] = []
        with closing(self.workers.results(play, plan, "Running", abort)) as results:
            for episode in results:
                if episode is not None:
                    played.append(episode)
                    _check_errors_in_a_row(played)
        return played

    def _play_and_record(self, planned: PlannedEpisode, task: AgentTask) -> Episode | None:
        """Run one episode, save its result in the run's folder, and return the result.

        Return None, and save no result, if the run was aborted or reached its cap on tokens or cost first.
        """
        price = price_of(planned, self.settings)
        try:
            episode = play_episode(planned, task, self.folder, self.run_budget, price, self.purpose)
        except RunStopped:
            return None
        with self.run_budget.lock:
            self.folder.record([episode])
        return episode


def _check_errors_in_a_row(played: Sequence[Episode]) -> None:
    """Raise MachineryError if an agent's last six episodes all ended in errors.

    Only the agent of `played[-1]` is checked.
    """
    last = played[-1]
    same_setup = [episode for episode in played[-_RECENT_EPISODES:] if episode.setup == last.setup]
    latest = same_setup[-_MAX_ERRORS_IN_A_ROW:]
    if len(latest) == _MAX_ERRORS_IN_A_ROW and all(episode.passed is None for episode in latest):
        raise MachineryError(f"{last.setup.harness} met {len(latest)} errors in a row. {last.detail}")
