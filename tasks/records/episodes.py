"""`results/RUN/`: the stored results of agents' attempts at tasks.

An episode is one attempt by one agent at one task. A run is a named collection of episodes. Each finished episode has a
line in the run's episodes.jsonl, a trace of the agent's steps, and a patch.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from taskmine.core.agent_settings import Budget
from taskmine.core.atomic import remove_partial_writes
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet, checked_id, locked_folder
from taskmine.tasks.records import journal
from taskmine.tasks.records.task import RunConditions

Ending = Literal["finished", "turns", "time", "tokens", "context", "error"]
Purpose = Literal["comparison", "gate", "audit"]
_JOURNAL = "episodes.jsonl"


class AgentSetup(FrozenModel):
    """An agent's configuration: a harness, a model and their settings. A report compares such configurations."""

    harness: str
    model: str | None = None
    variables: dict[str, str] = Field(default_factory=dict)  # Other settings, by the names that a report shows.
    harness_digest: str | None = None  # This changes when the harness itself is changed.


class Usage(FrozenModel):
    """The tokens and money that were spent on a model. A field is None if its figure is unknown."""

    input_tokens: int | None = None  # This includes the cached tokens.
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Episode(Record):
    """The record of one agent's attempt at one task: how it ended, how it was graded and what it cost."""

    id: str
    run: str
    purpose: Purpose = "comparison"
    task: str
    task_version: str
    twin_of: str | None = None
    setup: AgentSetup
    budget: Budget | None = None  # None means that the budget is not known.
    repeat: int
    started: str  # In ISO 8601 and UTC.
    ended: Ending
    passed: bool | None  # None means that an error which was not the agent's left the result unknown.
    verdict: str  # The grader's verdict.
    tampered: bool = False
    detail: str = ""
    turns: int | None = None
    seconds: float | None = None  # The agent's own time, not counting waits for a provider.
    usage: Usage = Field(default_factory=Usage)
    model_ids: tuple[str, ...] = ()  # The ids that the provider's replies gave.
    conditions: RunConditions | None = None


@dataclass(frozen=True)
class RunFolder:
    """The folder `results/RUN/`, which stores one named batch of agents' attempts (episodes).

    It holds episodes.jsonl, with a line for each attempt, and each attempt's trace and patch.
    """

    root: Path

    @classmethod
    def named(cls, taskset: TaskSet, run: str) -> "RunFolder":
        """Return the folder that holds the results of the run named `run`, whether or not it exists yet.

        Raises InputError if the name is not a valid id.
        """
        return cls(taskset.results / checked_id(run))

    def trace(self, episode_id: str) -> Path:
        """Return the path of an episode's trace, which records every step that the agent took."""
        return self.root / "traces" / f"{checked_id(episode_id)}.json"

    def patch(self, episode_id: str) -> Path:
        """Return the path of the patch that an episode's agent made."""
        return self.root / "patches" / f"{checked_id(episode_id)}.patch"

    def episodes(self) -> list[Episode]:
        """Return the records of this run's attempts (episodes). A retried episode gives only its last record."""
        latest = {episode.id: episode for episode in journal.read(Episode, self.root / _JOURNAL)}
        return list(latest.values())

    def record(self, episodes: list[Episode]) -> None:
        """Append the records of finished attempts (episodes) to the run's episodes.jsonl.

        The caller must hold the run's lock, and must already have written the episodes' traces and patches.
        """
        journal.append(self.root / _JOURNAL, episodes)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock this run's folder for the `with` block, and remove any half-written files that a killed command left.

        Each run has a separate lock, because a run can take hours and must not block other commands from using the rest
        of the task set.
        """
        with locked_folder(self.root):
            for folder in ("", "traces", "patches"):
                remove_partial_writes(self.root / folder)
            yield


def run_names(taskset: TaskSet) -> list[str]:
    """Return the sorted names of the runs (batches of agents' attempts) that have results in a task set."""
    return sorted(path.parent.name for path in taskset.results.glob(f"[!.]*/{_JOURNAL}"))


def read_episodes(taskset: TaskSet, runs: Sequence[str] = ()) -> list[Episode]:
    """Return the records of agents' attempts in the runs named in `runs`, or in every run if `runs` is empty.

    Raises InputError if the task set has no run with one of those names.
    """
    known = run_names(taskset)
    unknown = [run for run in runs if run not in known]
    if unknown:
        raise InputError(f"{taskset.root} has no run called {unknown[0]}; it has {', '.join(known) or 'none'}.")
    episodes = []
    for run in dict.fromkeys(runs or known):
        episodes += RunFolder.named(taskset, run).episodes()
    return episodes
