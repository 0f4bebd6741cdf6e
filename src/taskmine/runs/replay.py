"""Finding an episode's trace, and rendering it as text for `taskmine show`."""

import json
from collections.abc import Iterator
from pathlib import Path

from taskmine.agents.messages import Json
from taskmine.agents.models.api_format import text_of
from taskmine.core.documents import read_text
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet

_PATCH_LINES_FACTOR = 4  # The patch may be this many times as long as a message before it is shortened.


def read_trace(taskset: TaskSet, name: str) -> Json:
    """Read the trace that `name` stands for: a file's path, an episode's id, or a part of only one episode's id.

    Raise InputError if no trace or several match, or if the file is not a trace.
    """
    path = _find_trace(taskset, name)
    try:
        trace: Json = json.loads(read_text(path))
        iter(trace["steps"])  # This fails on JSON that has no steps to go through.
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is not a trace; restore it from a good copy.") from None
    return trace


def _find_trace(taskset: TaskSet, name: str) -> Path:
    if Path(name).is_file():
        return Path(name)
    traces = sorted(taskset.results.glob("*/traces/[!.]*.json"))
    matches = [path for path in traces if path.stem == name]
    if not matches:
        matches = [path for path in traces if name in path.stem]
    if len(matches) != 1:
        example = f", such as {matches[0].stem}" if matches else ""
        raise InputError(f"{len(matches)} traces match {name!r}{example}; `taskmine show` lists the episodes.")
    return matches[0]


def render_trace(trace: Json, max_lines: int | None) -> Iterator[str]:
    """Yield the lines of a readable replay: a heading, each step, the patch and the verdict.

    The middle of a message or an output that is longer than `max_lines` is left out. With None, nothing is.
    """
    facts = trace.get("extra") or {}
    agent = trace.get("agent") or {}
    heading = [facts.get("task"), agent.get("name"), agent.get("model_name")]
    yield " · ".join(part for part in heading if part)
    for step in trace["steps"]:
        yield ""
        yield from _render_step(step, max_lines)
    if facts.get("patch"):
        yield ""
        yield "Patch"
        yield from _indented_lines(facts["patch"], "   ", _PATCH_LINES_FACTOR * max_lines if max_lines else None)
    if "verdict" in facts:
        yield ""
        yield f"{facts['verdict']} (ended: {facts['ended']}, after {facts['seconds']:.1f} s) {facts['detail']}".rstrip()


def _render_step(step: Json, max_lines: int | None) -> Iterator[str]:
    """Yield a step's heading and message, and then each tool call followed by its results."""
    heading = f"{step['step_id']}. {step['source']}"
    metrics = step.get("metrics") or {}
    if "prompt_tokens" in metrics:
        heading += f"  {metrics['prompt_tokens']} in, {metrics.get('completion_tokens')} out"
    yield heading
    yield from _indented_lines(text_of(step.get("message")), "   ", max_lines)
    calls = step.get("tool_calls") or []
    for call in calls:
        yield from _indented_lines(_describe_call(call), "   > ", max_lines)
        yield from _render_results(step, call.get("tool_call_id"), max_lines)
    if not calls:
        yield from _render_results(step, None, max_lines)  # Traces from other tools have results without a call.


def _describe_call(call: Json) -> str:
    """Return a tool's name and its arguments, one to a line. A lone string argument is shown without its name."""
    arguments = call.get("arguments") or {}
    values = list(arguments.values())
    if len(values) == 1 and isinstance(values[0], str):
        text = values[0]
    else:
        text = "\n".join(f"{name}: {value}" for name, value in arguments.items())
    return f"{call['function_name']} {text}"


def _render_results(step: Json, call_id: str | None, max_lines: int | None) -> Iterator[str]:
    """Yield the lines of those results in a step that answer the given tool call."""
    for result in (step.get("observation") or {}).get("results") or []:
        if result.get("source_call_id") == call_id:
            yield from _indented_lines(text_of(result.get("content")), "   | ", max_lines)


def _indented_lines(text: str, prefix: str, max_lines: int | None) -> list[str]:
    """Return the text's lines, each behind the prefix, with a note in place of the middle if there are too many."""
    lines = text.rstrip().splitlines()
    if max_lines and len(lines) > max_lines:
        lines[max_lines // 2 : -max_lines // 2] = [f"[{len(lines) - max_lines} lines; --full shows them]"]
    return [prefix + line for line in lines]
