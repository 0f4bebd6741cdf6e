"""Finding the trace (the log of messages and tool calls) of an attempt, and rendering it for `taskmine show`."""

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
    """Find the trace (the log of messages and tool calls) of one attempt, and return it as parsed JSON.

    `name` is the path of a trace file, an episode's id, or a substring that occurs in only one episode's id. Raise
    InputError unless exactly one trace matches, or if the file is not a trace.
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
    """Yield an attempt's trace (its log) as lines of readable text: a heading, each step, the patch and the verdict.

    A message or a tool's output is shortened to `max_lines` by leaving out its middle. The patch may be four times as
    long. If `max_lines` is None, nothing is shortened.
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
    """Yield the lines of text for one step of a trace: its heading, its message, and each tool call with its results.

    A text longer than `max_lines` has its middle left out, unless `max_lines` is None.
    """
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
    """Return a tool call as text: the tool's name, followed by its arguments as `name: value` lines.

    If the only argument is a string, the argument's name is left out, as in "run_shell ls".
    """
    arguments = call.get("arguments") or {}
    values = list(arguments.values())
    if len(values) == 1 and isinstance(values[0], str):
        text = values[0]
    else:
        text = "\n".join(f"{name}: {value}" for name, value in arguments.items())
    return f"{call['function_name']} {text}"


def _render_results(step: Json, call_id: str | None, max_lines: int | None) -> Iterator[str]:
    """Yield the indented output of the tool call `call_id`, as recorded in one step of a trace.

    A `call_id` of None selects the output that belongs to no call. Output longer than `max_lines` is shortened.
    """
    for result in (step.get("observation") or {}).get("results") or []:
        if result.get("source_call_id") == call_id:
            yield from _indented_lines(text_of(result.get("content")), "   | ", max_lines)


def _indented_lines(text: str, prefix: str, max_lines: int | None) -> list[str]:
    """Split `text` into lines, and put `prefix` before each.

    If there are more than `max_lines` lines, the middle ones are replaced by a line that says how many were left out.
    If `max_lines` is None, all lines are kept.
    """
    lines = text.rstrip().splitlines()
    if max_lines and len(lines) > max_lines:
        lines[max_lines // 2 : -max_lines // 2] = [f"[{len(lines) - max_lines} lines; --full shows them]"]
    return [prefix + line for line in lines]
