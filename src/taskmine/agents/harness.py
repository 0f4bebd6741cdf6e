"""What a model is told and what it can do. Subclass it to try an idea of your own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from taskmine.agents import tools
from taskmine.agents.agent_sandbox import AgentSandbox, ToolError
from taskmine.agents.models import Message
from taskmine.core.agent_settings import LoopSettings
from taskmine.core.tree import folder_of
from taskmine.sandbox.session import CommandResult

MINIMAL = (
    "You are a software engineer in a repository, with no network. Resolve the issue by changing its source with your "
    "tools. Hidden tests will judge the result. When you are done, reply without calling a tool."
)
WORKFLOW = """Work in this order:
1. Find the code that the issue is about, and read it.
2. Reproduce the problem with a small script or test.
3. Make the smallest change that fixes its cause.
4. Run your reproduction and the nearby tests, and consider the edge cases."""
_MAP_FILES = 400


def repository_map(paths: Sequence[str]) -> str:
    if len(paths) <= _MAP_FILES:
        return "The repository's files:\n" + "\n".join(paths)
    sizes = Counter(map(folder_of, paths))
    shallow = sorted(sorted(sizes, key=lambda folder: folder.count("/"))[:_MAP_FILES])
    return "The repository's folders:\n" + "\n".join(f"{folder}/ ({sizes[folder]} files)" for folder in shallow)


class Harness:
    """One is made for each episode, on the host. `work` is its only way into the sandbox."""

    name = "base"
    design = LoopSettings()

    def __init__(self, work: AgentSandbox) -> None:
        self.work = work

    @property
    def system_prompt(self) -> str:
        more = {"minimal": [], "workflow": [WORKFLOW], "repository_map": [repository_map(self.work.paths)]}
        return "\n\n".join([MINIMAL, *more[self.design.system_prompt]])

    def initial_messages(self) -> list[Message]:
        return [Message("user", self.work.prompt)]

    def _tools(self) -> dict[str, tools.Tool]:
        offered = [tool for group, own in tools.GROUPS.items() if group in self.design.tools for tool in own]
        return {tool.__name__: tool for tool in (*offered, *tools.EDITORS[self.design.edit_format])}

    def tool_schemas(self) -> list[dict[str, Any]]:
        """Each has a `name`, a `description`, and a JSON schema as its `parameters`."""
        return [tools.schema(tool) for tool in self._tools().values()]

    def run_tool(self, name: str, arguments: Mapping[str, Any]) -> str | CommandResult:
        """Raise ToolError for a mistake of the model's. Any other exception is an error, not a failed attempt."""
        if not (tool := self._tools().get(name)):
            raise ToolError(f"There is no tool called {name!r}.")
        return tools.call(tool, self.work, arguments)
