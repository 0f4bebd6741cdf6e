"""The harness of the built-in agent loop: what a model is told, and which tools it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from taskmine.agents.agent_sandbox import AgentSandbox, ToolError
from taskmine.agents.messages import Message
from taskmine.agents.tool_calling import ToolFunction, call_tool, tool_schema
from taskmine.agents.tools import TOOLS_BY_EDIT_FORMAT, TOOLS_BY_GROUP
from taskmine.core.agent_settings import LoopSettings
from taskmine.core.tree import folder_of
from taskmine.sandbox.session import CommandResult

MINIMAL_PROMPT = (
    "You are a software engineer in a repository, with no network. Resolve the issue by changing its source with your "
    "tools. Hidden tests will judge the result. When you are done, reply without calling a tool."
)
WORKFLOW_PROMPT = """Work in this order:
1. Find the code that the issue is about, and read it.
2. Reproduce the problem with a small script or test.
3. Make the smallest change that fixes its cause.
4. Run your reproduction and the nearby tests, and consider the edge cases."""
_MAX_MAP_ENTRIES = 400


class Harness:
    """The prompt and the tools that a model gets in the built-in agent loop. Subclass this to try your own ideas.

    Each attempt gets a new instance, which runs on the host. Use `self.work` to read files, edit files and run commands
    in the sandbox. `design` holds the harness's settings.
    """

    name = "base"
    design = LoopSettings()

    def __init__(self, work: AgentSandbox) -> None:
        self.work = work

    @property
    def system_prompt(self) -> str:
        """Return the instructions that open the conversation. A subclass may write `system_prompt = "..."` instead."""
        if self.design.system_prompt == "workflow":
            return f"{MINIMAL_PROMPT}\n\n{WORKFLOW_PROMPT}"
        if self.design.system_prompt == "repository_map":
            return f"{MINIMAL_PROMPT}\n\n{_repository_map(self.work.paths)}"
        return MINIMAL_PROMPT

    def initial_messages(self) -> list[Message]:
        """Return the messages that follow the system prompt. By default that is the task's prompt alone."""
        return [Message("user", self.work.prompt)]

    def tool_schemas(self) -> list[dict[str, Any]]:
        """Return a dict for each tool that the model may call, with `name`, `description` and `parameters`.

        `parameters` is the JSON schema of the tool's arguments.
        """
        return [tool_schema(tool) for tool in _built_in_tools(self.design).values()]

    def run_tool(self, name: str, arguments: Mapping[str, Any]) -> str | CommandResult:
        """Run the tool that the model called, and return the result to show to the model.

        Raise ToolError if the model made a mistake; the model is shown the message and carries on. If any other
        exception is raised, the attempt is recorded as an error, not as a failure.
        """
        tools = _built_in_tools(self.design)
        if name not in tools:
            raise ToolError(f"There is no tool called {name!r}.")
        return call_tool(tools[name], self.work, arguments)


def harness_variant(base: type[Harness], name: str, design: LoopSettings) -> type[Harness]:
    """Return a new subclass of `base` with the given `name`, and with `design` as its settings."""
    return type(base.__name__, (base,), {"name": name, "design": design, "__module__": __name__})


def user_classes(harness: type[Harness]) -> list[type]:
    """Return `harness` and its base classes, keeping only the classes that a user wrote.

    `Harness` itself is left out, and so are the subclasses that `harness_variant` generates.
    """
    ancestors = harness.__mro__
    return [ancestor for ancestor in ancestors[: ancestors.index(Harness)] if ancestor.__module__ != __name__]


def _built_in_tools(design: LoopSettings) -> dict[str, ToolFunction]:
    """Return the built-in tools that `design` enables, by name. The model sees the tools in this order."""
    tools = []
    for group, members in TOOLS_BY_GROUP.items():
        if group in design.tools:
            tools += members
    tools += TOOLS_BY_EDIT_FORMAT[design.edit_format]
    return {tool.__name__: tool for tool in tools}


def _repository_map(paths: Sequence[str]) -> str:
    """Return an overview of the repository for the system prompt.

    It lists all of `paths` if there are at most 400. Otherwise it lists up to 400 of the shallowest folders, each with
    its number of files.
    """
    if len(paths) <= _MAX_MAP_ENTRIES:
        return "The repository's files:\n" + "\n".join(paths)
    file_counts = Counter(folder_of(path) for path in paths)
    shallowest = sorted(file_counts, key=lambda folder: folder.count("/"))[:_MAX_MAP_ENTRIES]
    lines = [f"{folder}/ ({file_counts[folder]} files)" for folder in sorted(shallowest)]
    return "The repository's folders:\n" + "\n".join(lines)
