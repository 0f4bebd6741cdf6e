"""The `Agent` interface that every kind of agent implements, and the types of its input and its result."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from taskmine.agents.meter import Meter
from taskmine.agents.models.client import ModelClient
from taskmine.agents.models.endpoint import Endpoint
from taskmine.agents.trace import Trace
from taskmine.core.agent_settings import Sampling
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
    """A task's prompt, starting files and grader. All attempts at the task share one instance.

    A hand-written task may contain a canary: a random string for detecting whether a model was trained on the task. No
    model may see a canary, so this class removes canaries from the prompt and the files.
    """

    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: RepositorySettings) -> None:
        self.sandbox = sandbox
        self.stored = stored
        self.settings = settings
        self.grader = Grader(sandbox, stored, settings)
        self.prompt = without_canaries(stored.task.prompt)

    @property
    def setup(self) -> TaskSetup:
        """Return what is needed to run the task's tests: the environment and the test runner's settings."""
        return self.grader.setup

    @cached_property
    def start(self) -> Tree:
        """Return the files that an agent starts from, without canaries (marker strings that no model may see)."""
        files = dict(self.stored.start)
        for path, file in self.stored.start.items():
            if holds_canary(file):
                files[path] = File.of(without_canaries(file.text()).encode(), file.mode)
        return files

    @cached_property
    def git_files(self) -> Tree:
        """Return the files of a `.git` folder whose only commit holds the starting files."""
        return git_folder(self.start)


@dataclass
class ModelChoice:
    """The model that a run uses, and the sampling settings (such as temperature) for every call to that model."""

    endpoint: Endpoint
    sampling: Sampling = field(default_factory=Sampling)

    @cached_property
    def client(self) -> ModelClient:
        """Return the client for this model. The first use loads the provider's SDK."""
        return ModelClient(self.endpoint)


@dataclass(frozen=True)
class Assignment:
    """The input for one attempt: the task, a meter that enforces the budget, and a trace in which to log messages."""

    task: AgentTask
    meter: Meter
    trace: Trace


@dataclass(frozen=True)
class Attempt:
    """What an agent hands back: the repository's files as it left them, and why it stopped.

    If there are no files to grade, `tree` is None, and `verdict` and `detail` say why.
    """

    tree: Tree | None
    ended: Ending = "finished"
    verdict: str = ""
    detail: str = ""


class Agent(Protocol):
    """Something that attempts tasks: usually a model with a harness, which supplies the prompts and tools.

    `taskmine.agents.catalogue` finds an agent by name.

    The id of each attempt is derived from `name`, `model`, `variables` and `digest`. So if any of these changes, a
    resumed run no longer recognises its stored attempts.
    """

    @property
    def name(self) -> str:
        """Return the harness's name, as reports show it."""

    @property
    def model(self) -> ModelChoice | None:
        """Return the model that the agent calls, or None if it calls no model."""

    @property
    def variables(self) -> dict[str, str]:
        """Return the harness's settings by name. A report compares them to say how two harnesses differ."""

    @property
    def digest(self) -> str | None:
        """Return a hash of the harness's prompts, tools and settings, or None if it has none of these."""

    def attempt(self, assignment: Assignment) -> Attempt:
        """Work on the assigned task until done or out of budget, and return the result for grading."""
