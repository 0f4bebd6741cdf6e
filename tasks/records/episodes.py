"""`results/RUN/`: a line for each finished episode, beside its trace and its patch.

An episode is one attempt by one agent at one task. A run is a named collection of episodes.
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
    """The thing that a report compares: a harness, a model and their settings."""

    harness: str
    model: str | None = None
    variables: dict[str, str] = Field(default_factory=dict)  # All else that may differ, as a report names it.
    harness_digest: str | None = None  # This changes when the harness itself is changed.


class Usage(FrozenModel):
    """The tokens and money that were spent on a model. None means that a figure is not known, which is not zero."""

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
    """The folder of one run, which holds its journal of episodes, their traces and their patches."""

    root: Path

    @classmethod
    def named(cls, taskset: TaskSet, run: str) -> "RunFolder":
        """Return the folder of the run with this name. Raises InputError if the name is not a usable id."""
        return cls(taskset.results / checked_id(run))

    def trace(self, episode_id: str) -> Path:
        """Return the path of an episode's trace, which records every step that the agent took."""
        return self.root / "traces" / f"{checked_id(episode_id)}.json"

    def patch(self, episode_id: str) -> Path:
        """Return the path of the patch that an episode's agent made."""
        return self.root / "patches" / f"{checked_id(episode_id)}.patch"

    def episodes(self) -> list[Episode]:
        """Return the run's episodes. Of an episode that was tried again, only the last record is returned."""
        latest = {episode.id: episode for episode in journal.read(Episode, self.root / _JOURNAL)}
        return list(latest.values())

    def record(self, episodes: list[Episode]) -> None:
        """Append finished episodes to the journal. Hold the run's lock, and write their traces and patches first."""
        journal.append(self.root / _JOURNAL, episodes)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the right to write to this run, after removing any half-written files that a killed command left.

        A run has a lock of its own, because it can take hours and must not keep others from the rest of the task set.
        """
        with locked_folder(self.root):
            for folder in ("", "traces", "patches"):
                remove_partial_writes(self.root / folder)
            yield


def run_names(taskset: TaskSet) -> list[str]:
    """Return the names of a task set's runs, sorted."""
    return sorted(path.parent.name for path in taskset.results.glob(f"[!.]*/{_JOURNAL}"))


def read_episodes(taskset: TaskSet, runs: Sequence[str] = ()) -> list[Episode]:
    """Return the episodes of the named runs, or of every run if none is named. An unknown name raises InputError."""
    known = run_names(taskset)
    unknown = [run for run in runs if run not in known]
    if unknown:
        raise InputError(f"{taskset.root} has no run called {unknown[0]}; it has {', '.join(known) or 'none'}.")
    episodes = []
    for run in dict.fromkeys(runs or known):
        episodes += RunFolder.named(taskset, run).episodes()
    return episodes
