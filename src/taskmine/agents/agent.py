"""What the runner asks of any agent, and the two that need no model."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from taskmine.agents.meter import Meter
from taskmine.agents.models import Endpoint, Message
from taskmine.agents.models.client import Client
from taskmine.agents.trace import Trace
from taskmine.core.agent_settings import Sampling
from taskmine.core.errors import InputError
from taskmine.core.patches import git_folder
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.recipe import TaskSetup
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.episodes import Ending
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.secrets import holds_canary, without_canaries


class AgentTask:
    """A task, with all that its episodes share."""

    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: RepositorySettings) -> None:
        self.sandbox, self.stored, self.settings = sandbox, stored, settings
        self.grader = Grader(sandbox, stored, settings)
        self.prompt = without_canaries(stored.task.prompt)

    @property
    def setup(self) -> TaskSetup:
        return self.grader.setup

    @cached_property
    def start(self) -> Tree:
        """A task that was put together by hand may still hold a canary."""
        marked = {path: file for path, file in self.stored.start.items() if holds_canary(file)}
        return {
            **self.stored.start,
            **{p: File.of(without_canaries(f.text()).encode(), f.mode) for p, f in marked.items()},
        }

    @cached_property
    def history(self) -> Tree:
        return git_folder(self.start)


@dataclass
class ModelChoice:
    """A model and the settings that every call to it shares."""

    endpoint: Endpoint
    sampling: Sampling = field(default_factory=Sampling)

    @cached_property
    def client(self) -> Client:
        return Client(self.endpoint)


@dataclass(frozen=True)
class Assignment:
    problem: AgentTask
    meter: Meter
    trace: Trace


@dataclass(frozen=True)
class Attempt:
    tree: Tree | None  # none: the answer makes no tree to grade, and `verdict` says why
    ended: Ending = "finished"
    verdict: str = ""
    detail: str = ""


class Agent(Protocol):
    name: str
    model: ModelChoice | None
    variables: dict[str, str]
    digest: str | None

    def attempt(self, assignment: Assignment) -> Attempt: ...


class ReferenceAgent:
    """`oracle` hands in the real fix, and `nop` nothing. They show that the path from a task to a report is sound."""

    model: ModelChoice | None = None
    digest: str | None = None

    def __init__(self, name: str) -> None:
        self.name, self.variables = name, dict[str, str]()

    def attempt(self, assignment: Assignment) -> Attempt:
        stored = assignment.problem.stored
        assignment.trace.show(Message("user", assignment.problem.prompt))
        if self.name == "oracle" and stored.solution is None:
            raise InputError(f"{stored.folder.solution} is missing, so the oracle has nothing to hand in.")
        return Attempt(stored.solution if self.name == "oracle" else stored.start)
