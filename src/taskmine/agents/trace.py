"""Writing a trace: the log of one attempt's messages, in the Agent Trajectory Interchange Format (ATIF)."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from taskmine.agents.messages import Json, Message, Reply
from taskmine.core.atomic import write_file
from taskmine.tasks.records.episodes import Usage


def timestamp() -> str:
    """Return the present time in UTC, in the ISO 8601 form that traces and episode records use."""
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


def _atif_metrics(usage: Usage, prefix: str = "") -> Json:
    """Return `usage` as a dict with the key names of the ATIF trace format, such as "prompt_tokens".

    Each key starts with `prefix`. Figures that are unknown are left out.
    """
    metrics = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "cached_tokens": usage.cached_tokens,
        "cost_usd": usage.cost,
    }
    return {prefix + name: value for name, value in metrics.items() if value is not None}


class Trace:
    """The log of every message and tool call in one attempt. Each save rewrites one JSON file.

    The file follows the Agent Trajectory Interchange Format (ATIF). `session_id`, `agent` and `extra` are top-level
    fields of that format.
    """

    def __init__(self, path: Path, session_id: str, agent: Json, extra: Json) -> None:
        self._path = path
        self._agent = agent
        self._extra = extra
        self._steps: list[Json] = []
        self._step_of_call: dict[str, Json] = {}
        self._document = {"schema_version": "ATIF-v1.7", "session_id": session_id, "agent": agent, "steps": self._steps}

    def add_tools(self, tools: Sequence[Mapping[str, Any]]) -> None:
        """Record the schemas of the tools that the model is offered."""
        self._agent["tool_definitions"] = [{"type": "function", "function": tool} for tool in tools]

    def add_input(self, message: Message, **facts: object) -> None:
        """Add to the trace a message that is sent to the model. `facts` are extra details, such as an exit code.

        A tool's result is attached to the step that called the tool. Any other message becomes a new step.
        """
        calling_step = self._step_of_call.get(message.call_id)
        if calling_step is None:
            self._add_step("system" if message.role == "system" else "user", message.text, extra=facts)
            return
        result: Json = {"source_call_id": message.call_id, "content": message.text}
        if facts:
            result["extra"] = facts
        calling_step.setdefault("observation", {"results": []})["results"].append(result)

    def add_reply(self, reply: Reply, seconds: float) -> None:
        """Record a reply of the model and the time that it took, and save the trace."""
        calls = reply.message.calls
        extra: Json = {"seconds": round(seconds, 3), "cut_off": reply.cut_off}
        malformed = {call.id: call.malformed for call in calls if call.malformed is not None}
        if malformed:
            extra["malformed_arguments"] = malformed
        step = self._add_step(
            "agent",
            reply.message.text,
            model_name=reply.model_id,
            reasoning_content=reply.reasoning,
            tool_calls=[
                {"tool_call_id": call.id, "function_name": call.name, "arguments": call.arguments} for call in calls
            ],
            metrics=_atif_metrics(reply.usage),
            extra=extra,
        )
        for call in calls:
            self._step_of_call[call.id] = step
        self.save()

    def add_facts(self, **facts: object) -> None:
        """Add `facts` about the attempt as a whole, such as its verdict, to the trace's top-level `extra` field."""
        self._extra |= facts

    def save(self, durable: bool = False) -> None:
        """Write the trace to its file atomically. With `durable`, also wait until it is on the disk."""
        write_file(self._path, json.dumps(self._document | {"extra": self._extra}).encode(), durable=durable)

    def finish(self, usage: Usage, **facts: object) -> None:
        """Add the attempt's total `usage` and any final `facts` to the trace, and wait until the file is on disk."""
        if not self._steps:
            self._add_step("system", "The episode ended before it began.")  # ATIF demands at least one step.
        self._document["final_metrics"] = _atif_metrics(usage, "total_") | {"total_steps": len(self._steps)}
        self.add_facts(**facts)
        self.save(durable=True)

    def _add_step(self, source: str, message: str, **fields: object) -> Json:
        """Append a step to the trace, and return the step.

        `source` is "system", "user" or "agent". Each of `fields` is added to the step unless its value is empty.
        """
        step: Json = {"step_id": len(self._steps) + 1, "timestamp": timestamp(), "source": source, "message": message}
        step |= {name: value for name, value in fields.items() if value}
        self._steps.append(step)
        return step
