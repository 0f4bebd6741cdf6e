"""The built-in tools that a model can call. Each takes the agent's sandbox, and then the model's arguments.

The model reads each tool's name, parameters and docstring. These also go into the hash that identifies each Harness
class. If you change them, reports treat new results and stored results as coming from different harnesses.
"""

import shlex

from taskmine.agents.agent_sandbox import AgentSandbox
from taskmine.agents.edits import apply_diff, replace_once
from taskmine.agents.tool_calling import ToolFunction
from taskmine.core.agent_settings import EditFormat, ToolGroup
from taskmine.sandbox.session import CommandResult

_COMMAND_SECONDS = 300
_MAX_MATCHES = 200
_MAX_READ_CHARACTERS = 12_000


def run_shell(work: AgentSandbox, cmd: str) -> CommandResult:
    """Run a shell command at the top of the repository. There is no network, and no process outlives the command."""
    return work.shell(cmd, _COMMAND_SECONDS)


def search_code(work: AgentSandbox, pattern: str) -> str:
    """Search the repository's text files for an extended regular expression. Gives path:line:text for each match."""
    exclusions = " ".join(f"--exclude-dir={name}" for name in (".git", "__pycache__", "node_modules"))
    command = f"grep -rnIE {exclusions} -e {shlex.quote(pattern)} | sort -t: -k1,1 -k2,2n | cut -c1-300"
    matches = work.shell(f"{command} | head -{_MAX_MATCHES + 1}", _COMMAND_SECONDS).output.splitlines()
    if len(matches) > _MAX_MATCHES:
        matches[_MAX_MATCHES:] = ["(and more)"]
    return "\n".join(matches) or "No match."


def read_file(work: AgentSandbox, path: str, first_line: int = 1) -> str:
    """Read a file from a given line, which is the first by default. A long file is shown a part at a time."""
    lines = work.read(path).split("\n")
    first_line = max(first_line, 1)
    excerpt = "\n".join(lines[first_line - 1 :])[:_MAX_READ_CHARACTERS]
    last_line = first_line + excerpt.count("\n")
    if last_line >= len(lines):
        return excerpt
    return f"{excerpt}\n(Cut in line {last_line} of {len(lines)}.)"


def write_file(work: AgentSandbox, path: str, content: str) -> str:
    """Create a file, or replace all of its content."""
    work.write(path, content)
    return f"Wrote {path}."


def replace_in_file(work: AgentSandbox, path: str, old: str, new: str) -> str:
    """Replace the one place where `old` occurs in a file with `new`. With an empty `old`, create the file."""
    if not old and work.shell(f"test -e {shlex.quote(path)}").status:
        return write_file(work, path, new)
    work.write(path, replace_once(work.read(path), old, new))
    return f"Edited {path}."


def apply_patch(work: AgentSandbox, patch: str) -> str:
    """Apply a unified diff, with `--- a/PATH`, `+++ b/PATH` and `@@` lines. Hunks are placed by their context."""
    texts = apply_diff(patch, work.read)
    for path, text in texts.items():
        work.write(path, text)
    return f"Changed {', '.join(texts)}."


TOOLS_BY_GROUP: dict[ToolGroup, list[ToolFunction]] = {
    "shell": [run_shell],
    "search": [search_code],
    "files": [read_file, write_file],
}
TOOLS_BY_EDIT_FORMAT: dict[EditFormat, list[ToolFunction]] = {
    "none": [],
    "whole_file": [write_file],
    "search_replace": [replace_in_file],
    "patch": [apply_patch],
}
