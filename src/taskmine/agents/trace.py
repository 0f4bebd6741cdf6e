"""An episode's trace, in the Agent Trajectory Interchange Format. It is saved after every step."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from taskmine.agents.models import Json, Message, Reply
from taskmine.core.atomic import write_file
from taskmine.tasks.records.episodes import Usage

_METRICS = {"prompt_tokens": "input_tokens", "completion_tokens": "output_tokens", "cached_tokens": "cached_tokens"}
_METRICS["cost_usd"] = "cost"


def _metrics(usage: Usage, prefix: str = "") -> Json:
    return {prefix + theirs: value for theirs, ours in _METRICS.items() if (value := getattr(usage, ours)) is not None}


class Trace:
    def __init__(self, path: Path, session_id: str, agent: Json, extra: Json) -> None:
        self._path, self._agent, self._extra = path, agent, extra
        self._steps: list[Json] = []
        self._calls: dict[str, Json] = {}  # the step that made each call
        self._whole = {"schema_version": "ATIF-v1.7", "session_id": session_id, "agent": agent, "steps": self._steps}

    def _add(self, source: str, message: str, **fields: object) -> Json:
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        step = {"step_id": len(self._steps) + 1, "timestamp": now, "source": source, "message": message}
        self._steps.append(step | {key: value for key, value in fields.items() if value})
        return self._steps[-1]

    def offer(self, tools: Sequence[Mapping[str, Any]]) -> None:
        self._agent["tool_definitions"] = [{"type": "function", "function": tool} for tool in tools]

    def show(self, message: Message, **facts: object) -> None:
        """Something that the model is given."""
        if step := self._calls.get(message.call_id):
            results = step.setdefault("observation", {"results": []})["results"]
            results.append(
                {"source_call_id": message.call_id, "content": message.text, **({"extra": facts} if facts else {})}
            )
        else:
            self._add("system" if message.role == "system" else "user", message.text, extra=facts)

    def replied(self, reply: Reply, seconds: float) -> None:
        calls = reply.message.calls
        extra: Json = {"seconds": round(seconds, 3), "cut_off": reply.cut_off}
        if malformed := {call.id: call.malformed for call in calls if call.malformed is not None}:
            extra["malformed_arguments"] = malformed
        step = self._add(
            "agent",
            reply.message.text,
            model_name=reply.model_id,
            reasoning_content=reply.reasoning,
            tool_calls=[{"tool_call_id": c.id, "function_name": c.name, "arguments": c.arguments} for c in calls],
            metrics=_metrics(reply.usage),
            extra=extra,
        )
        self._calls |= {call.id: step for call in calls}
        self.save()

    def save(self, durable: bool = False) -> None:
        write_file(self._path, json.dumps(self._whole | {"extra": self._extra}).encode(), durable=durable)

    def note(self, **facts: object) -> None:
        self._extra |= facts

    def finish(self, usage: Usage, **facts: object) -> None:
        if not self._steps:  # the format wants at least one
            self._add("system", "The episode ended before it began.")
        self._whole["final_metrics"] = _metrics(usage, "total_") | {"total_steps": len(self._steps)}
        self.note(**facts)
        self.save(durable=True)
