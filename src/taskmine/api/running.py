"""The Python API for running agents and reading their results."""

import logging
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

log = logging.getLogger("taskmine")


def find_agents(
    home: TaskSet,
    harnesses: "Sequence[str | type[Harness]]",
    model: str | None,
    base_url: str | None,
    needs_key: bool = True,
) -> "list[Agent]":
    from taskmine.agents.agent import ModelChoice
    from taskmine.agents.catalogue import find_agent
    from taskmine.agents.models import Endpoint

    settings = home.settings()
    shared = ModelChoice(Endpoint.named(model, base_url, needs_key), settings.sampling) if model else None
    agents = [find_agent(wanted, settings.harnesses, home.root, shared) for wanted in dict.fromkeys(harnesses)]
    if len({agent.name for agent in agents}) < len(agents):
        raise InputError("Two of the harnesses have one `name`; give each its own.")
    return agents


def note_exposures(home: TaskSet, jobs: "Sequence[PlannedEpisode]") -> None:
    """The caller holds the task set's lock."""
    sent = {(job.stored.task.id, str(job.agent.model.endpoint)) for job in jobs if job.agent.model}
    exposures.log(home, "model", sorted(sent))


def runner_for(
    home: TaskSet,
    name: str,
    purpose: Purpose,
    place: tuple[Callable[[], Sandbox], Workers],
    caps: tuple[int | None, float | None],
) -> "EpisodeRunner":
    from taskmine.agents.meter import RunBudget
    from taskmine.runs.running import EpisodeRunner

    return EpisodeRunner(RunFolder.named(home, name), home.settings(), *place, RunBudget(*caps), purpose)
