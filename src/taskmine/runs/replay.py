"""Finding a trace, and telling it as text."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path

from taskmine.agents.models import Json, text_of
from taskmine.core.documents import read_text
from taskmine.core.errors import InputError
from taskmine.core.taskset import TaskSet


def read_trace(taskset: TaskSet, name: str) -> Json:
    """By an episode's id, a part of only one id, or a file."""
    traces = [Path(name)] if Path(name).is_file() else sorted(taskset.results.glob("*/traces/[!.]*.json"))
    found = [path for path in traces if name in (path.stem, str(path))] or [
        path for path in traces if name in path.stem
    ]
    if len(found) != 1:
        example = f", such as {found[0].stem}" if found else ""
        raise InputError(f"{len(found)} traces match {name!r}{example}; `taskmine show` lists the episodes.")
    try:
        trace: Json = json.loads(read_text(found[0]))
        list(trace["steps"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{found[0]} is not a trace; restore it from a good copy.") from None
    return trace


def _block(text: str, mark: str, most: int | None) -> Iterator[str]:
    lines = text.rstrip().splitlines()
    if most and len(lines) > most:
        lines[most // 2 : -most // 2] = [f"[{len(lines) - most} lines; --full shows them]"]
    yield from textwrap.indent("\n".join(lines), mark, lambda _: True).splitlines()


def told(trace: Json, most_lines: int | None) -> Iterator[str]:
    facts, agent = trace.get("extra") or {}, trace.get("agent") or {}
    yield " · ".join(filter(None, [facts.get("task"), agent.get("name"), agent.get("model_name")]))
    for step in trace["steps"]:
        metrics = step.get("metrics") or {}
        counts = (
            f"  {metrics['prompt_tokens']} in, {metrics.get('completion_tokens')} out"
            if "prompt_tokens" in metrics
            else ""
        )
        yield from ("", f"{step['step_id']}. {step['source']}{counts}")
        yield from _block(text_of(step.get("message")), "   ", most_lines)
        results = (step.get("observation") or {}).get("results") or []
        for call in step.get("tool_calls") or [{}]:
            arguments = call.get("arguments") or {}
            spelt = [
                text_of(v) if len(arguments) == 1 and isinstance(v, str) else f"{k}: {v}" for k, v in arguments.items()
            ]
            if call:
                yield from _block(f"{call['function_name']} " + "\n".join(spelt), "   > ", most_lines)
            for result in (r for r in results if r.get("source_call_id") == call.get("tool_call_id")):
                yield from _block(text_of(result.get("content")), "   | ", most_lines)
    if facts.get("patch"):
        yield from ("", "Patch", *_block(facts["patch"], "   ", most_lines and 4 * most_lines))
    if "verdict" in facts:
        yield from (
            "",
            f"{facts['verdict']} (ended: {facts['ended']}, after {facts['seconds']:.1f} s) {facts['detail']}".rstrip(),
        )
