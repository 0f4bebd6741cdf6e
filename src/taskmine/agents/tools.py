"""The built-in tools. A tool is a function of a workplace and some strings, and its docstring is what a model reads."""

import inspect
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from taskmine.agents.agent_sandbox import AgentSandbox, ToolError
from taskmine.agents.edits import apply_diff, replace_once
from taskmine.sandbox.session import CommandResult

Tool = Callable[..., str | CommandResult]
COMMAND_SECONDS = 300
_MAX_MATCHES = 200


def run_shell(work: AgentSandbox, cmd: str) -> CommandResult:
    """Run a shell command at the top of the repository. There is no network, and no process outlives the command."""
    return work.shell(cmd, COMMAND_SECONDS)


def search_code(work: AgentSandbox, pattern: str) -> str:
    """Search the repository's text files for an extended regular expression. Gives path:line:text for each match."""
    skipped = " ".join(f"--exclude-dir={name}" for name in (".git", "__pycache__", "node_modules"))
    command = f"grep -rnIE {skipped} -e {shlex.quote(pattern)} | sort -t: -k1,1 -k2,2n | cut -c1-300"
    lines = work.shell(f"{command} | head -{_MAX_MATCHES + 1}", COMMAND_SECONDS).output.splitlines()
    return "\n".join(lines[:_MAX_MATCHES] + ["(and more)"] * (len(lines) > _MAX_MATCHES)) or "No match."


def read_file(work: AgentSandbox, path: str, first_line: int = 1) -> str:
    """Read a file from a given line, which is the first by default. A long file is shown a part at a time."""
    lines, start = work.read(path).split("\n"), max(first_line, 1) - 1
    shown = "\n".join(lines[start:])[:12_000]
    end = start + shown.count("\n")
    return shown if end + 1 >= len(lines) else f"{shown}\n(Cut in line {end + 1} of {len(lines)}.)"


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
    files = apply_diff(patch, work.read)
    for path, text in files.items():
        work.write(path, text)
    return f"Changed {', '.join(files)}."


GROUPS: dict[str, list[Tool]] = {"shell": [run_shell], "search": [search_code], "files": [read_file, write_file]}
EDITORS: dict[str, list[Tool]] = {
    "none": [],
    "whole_file": [write_file],
    "search_replace": [replace_in_file],
    "patch": [apply_patch],
}


def _parameters(tool: Tool) -> list[inspect.Parameter]:
    return list(inspect.signature(tool).parameters.values())[1:]


def schema(tool: Tool) -> dict[str, Any]:
    parameters = _parameters(tool)
    return {
        "name": tool.__name__,
        "description": inspect.getdoc(tool),
        "parameters": {
            "type": "object",
            "properties": {p.name: {"type": "integer" if p.annotation is int else "string"} for p in parameters},
            "required": [p.name for p in parameters if p.default is p.empty],
        },
    }


def call(tool: Tool, work: AgentSandbox, arguments: Mapping[str, object]) -> str | CommandResult:
    given = {p.name: arguments.get(p.name, p.default) for p in _parameters(tool)}
    if wrong := [p for p in _parameters(tool) if not isinstance(given[p.name], p.annotation)]:
        kind = "an integer" if wrong[0].annotation is int else "a string"
        raise ToolError(f"{tool.__name__} needs `{wrong[0].name}`, as {kind}.")
    return tool(work, **given)
