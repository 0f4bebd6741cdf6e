"""`results/RUN/`: a line for each finished episode, beside its trace and its patch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from taskmine.core.agent_settings import Budget
from taskmine.core.atomic import sweep
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet, checked_id, locked_folder
from taskmine.tasks.records import journal
from taskmine.tasks.records.task import RunConditions

Ending = Literal["finished", "turns", "time", "tokens", "context", "error"]
Purpose = Literal["comparison", "gate", "audit"]
_JOURNAL = "episodes.jsonl"


class AgentSetup(FrozenModel):
    """What is compared: a harness, a model and their settings."""

    harness: str
    model: str | None = None
    variables: dict[str, str] = Field(default_factory=dict)  # all else that may differ, by the name a report shows
    harness_digest: str | None = None


class Usage(FrozenModel):
    """None is not collected, which is not zero."""

    input_tokens: int | None = None  # cached ones included
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Episode(Record):
    id: str
    run: str
    purpose: Purpose = "comparison"
    task: str
    task_version: str
    twin_of: str | None = None
    setup: AgentSetup
    budget: Budget | None = None  # none: not known
    repeat: int
    started: str  # ISO 8601, in UTC
    ended: Ending
    passed: bool | None  # none: an error that is not the attempt's, so it is not known
    verdict: str  # the grader's
    tampered: bool = False
    detail: str = ""
    turns: int | None = None
    seconds: float | None = None  # the agent's, less waiting on a provider
    usage: Usage = Field(default_factory=Usage)
    model_ids: tuple[str, ...] = ()  # as the replies gave them
    conditions: RunConditions | None = None


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @classmethod
    def named(cls, taskset: TaskSet, run: str) -> "RunFolder":
        return cls(taskset.results / checked_id(run))

    def trace(self, episode_id: str) -> Path:
        return self.root / "traces" / f"{checked_id(episode_id)}.json"

    def patch(self, episode_id: str) -> Path:
        return self.root / "patches" / f"{checked_id(episode_id)}.patch"

    def episodes(self) -> list[Episode]:
        """The last line for an id counts, so an episode that is tried again is never counted twice."""
        return list({episode.id: episode for episode in journal.read(Episode, self.root / _JOURNAL)}.values())

    def record(self, episodes: list[Episode]) -> None:
        """Call it while `locked`, and after the episodes' traces and patches are written."""
        journal.append(self.root / _JOURNAL, episodes)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """A run has a lock of its own, so that its hours keep nobody from the rest of the task set."""
        with locked_folder(self.root):
            for folder in ("", "traces", "patches"):
                sweep(self.root / folder)
            yield


def run_names(taskset: TaskSet) -> list[str]:
    return sorted(path.parent.name for path in taskset.results.glob(f"[!.]*/{_JOURNAL}"))


def read_episodes(taskset: TaskSet, runs: Sequence[str] = ()) -> list[Episode]:
    """Those of the named runs, or of all."""
    known = run_names(taskset)
    if unknown := [run for run in runs if run not in known]:
        raise InputError(f"{taskset.root} has no run called {unknown[0]}; it has {', '.join(known) or 'none'}.")
    return [episode for run in dict.fromkeys(runs or known) for episode in RunFolder.named(taskset, run).episodes()]
