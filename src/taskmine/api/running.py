"""The steps that the `run`, `gate` and `audit` commands share in order to have agents attempt tasks.

The code of agents and runs is slow to import, so each function loads what it needs when it is called.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from taskmine.core.errors import InputError
from taskmine.core.parallel import Workers
from taskmine.core.taskset import TaskSet
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records import exposures
from taskmine.tasks.records.episodes import Purpose, RunFolder

if TYPE_CHECKING:
    from taskmine.agents.agent import Agent
    from taskmine.agents.harness import Harness
    from taskmine.runs.running import EpisodeRunner
    from taskmine.runs.schedule import PlannedEpisode


def find_agents(
    taskset: TaskSet,
    harnesses: "Sequence[str | type[Harness]]",
    model: str | None,
    base_url: str | None,
    needs_key: bool = True,
) -> "list[Agent]":
    """Return an agent for each distinct harness, all with the same model and sampling settings.

    Raise InputError if a harness or the model cannot be used, or if two harnesses have the same name. If `needs_key` is
    False, as in a dry run, the model's API key may be missing.
    """
    from taskmine.agents.agent import ModelChoice
    from taskmine.agents.catalogue import find_agent
    from taskmine.agents.models.endpoint import Endpoint

    settings = taskset.settings()
    model_choice = None
    if model:
        model_choice = ModelChoice(Endpoint.from_model_name(model, base_url, needs_key), settings.sampling)
    distinct_harnesses = dict.fromkeys(harnesses)
    agents = [find_agent(harness, settings.harnesses, taskset.root, model_choice) for harness in distinct_harnesses]
    if len({agent.name for agent in agents}) < len(agents):
        raise InputError("Two of the harnesses have one `name`; give each its own.")
    return agents


def record_exposures(taskset: TaskSet, plan: "Sequence[PlannedEpisode]") -> None:
    """Log which model will see which task in `plan`, by appending to the task set's exposures.jsonl.

    The caller must hold the task set's lock.
    """
    sent = set()
    for planned in plan:
        if planned.agent.model:
            sent.add((planned.stored.task.id, str(planned.agent.model.endpoint)))
    exposures.log(taskset, "model", sorted(sent))


def make_episode_runner(
    taskset: TaskSet,
    name: str,
    purpose: Purpose,
    machines: tuple[Callable[[], Sandbox], Workers],
    caps: tuple[int | None, float | None],
) -> "EpisodeRunner":
    """Return an object that carries out agents' attempts and records the results in the run called `name`.

    `purpose` is "comparison" for `taskmine run`, "gate" for `taskmine gate` or "audit" for `taskmine audit`. `machines`
    comes from `open_machines`. `caps` is the whole run's spending limit, as (tokens, money). None in either place means
    no limit.
    """
    from taskmine.agents.meter import RunBudget
    from taskmine.runs.running import EpisodeRunner

    open_sandbox, workers = machines
    max_tokens, max_cost = caps
    return EpisodeRunner(
        folder=RunFolder.named(taskset, name),
        settings=taskset.settings(),
        open_sandbox=open_sandbox,
        workers=workers,
        run_budget=RunBudget(max_tokens, max_cost),
        purpose=purpose,
    )
