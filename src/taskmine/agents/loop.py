"""The agent loop: ask the model, run its tools, and go on until it stops or the budget does."""

import inspect
from contextlib import closing
from pathlib import Path

from taskmine.agents import harness as built_in
from taskmine.agents import tools
from taskmine.agents.agent import Assignment, Attempt, ModelChoice
from taskmine.agents.agent_sandbox import AgentSandbox, ToolError
from taskmine.agents.harness import Harness
from taskmine.agents.meter import BudgetSpent
from taskmine.agents.models import Json, Message, Reply, ToolCall
from taskmine.agents.models.client import Client
from taskmine.agents.models.refusals import ContextOverflow
from taskmine.core.agent_settings import Sampling
from taskmine.core.cache import digest
from taskmine.sandbox.session import CommandResult

MAX_OUTPUT = 16_000  # characters of a tool's output, half from each end
_CUT_OFF = "Your reply was cut off at the length limit, so nothing in it was run. Write less at a time."
_SUMMARISE = "Summarise this part of your work for your own later use: what you learnt, changed and meant to do next."
_MAX_FAILURES = 20


def clipped(text: str, limit: int = MAX_OUTPUT) -> str:
    text = text.encode(errors="replace").decode()
    cut = f"\n[{len(text) - limit} characters left out]\n"
    return text if len(text) <= limit else text[: limit // 2] + cut + text[-limit // 2 :]


class LoopAgent:
    def __init__(self, kind: type[Harness], model: ModelChoice) -> None:
        self._kind, self._model, self.name = kind, model, kind.name
        self.model: ModelChoice | None = model
        design = kind.design.model_dump(exclude={"context_tokens"} if kind.design.context == "keep_all" else None)
        self.variables = {key: "+".join(v) if isinstance(v, tuple) else str(v) for key, v in design.items()}
        own = [cls for cls in kind.__mro__[: kind.__mro__.index(Harness)] if cls.__module__ != "taskmine.agents.catalogue"]
        if own:
            self.variables["code"] = digest([Path(inspect.getfile(cls)).read_bytes() for cls in own])[:8]
        offered = [tools.schema(tool) for group in (tools.GROUPS | tools.EDITORS).values() for tool in group]
        self.digest: str | None = digest(self.variables, built_in.MINIMAL, built_in.WORKFLOW, offered, MAX_OUTPUT)

    def attempt(self, assignment: Assignment) -> Attempt:
        client = self._model.client  # loading the SDK is not the agent's time
        with closing(AgentSandbox(assignment.problem, assignment.meter)) as work:
            try:
                _Conversation(self._kind(work), client, self._model.sampling, assignment).run()
            except BudgetSpent as spent:
                return work.attempt(spent.ending)
            except ContextOverflow:
                return work.attempt("context")
            return work.attempt("finished")


class _Conversation:
    def __init__(self, harness: Harness, client: Client, sampling: Sampling, assignment: Assignment) -> None:
        self._harness, self._design, self._client, self._sampling = harness, harness.design, client, sampling
        self._meter, self._trace = assignment.meter, assignment.trace
        self._tools = harness.tool_schemas()
        self._history: list[Message] = []
        self._trace.offer(self._tools)
        for message in (Message("system", harness.system_prompt), *harness.initial_messages()):
            self._say(message)
        self._opening = len(self._history)

    def run(self) -> None:
        second_chances = self._design.retries or int(self._design.feedback != "none")
        while True:
            reply = self._next_reply()
            self._history.append(reply.message)
            for call in reply.message.calls:
                self._answer(call, reply.cut_off)
            if reply.cut_off and not reply.message.calls:
                self._say(Message("user", _CUT_OFF))
            elif not reply.message.calls:
                if not second_chances or not (complaint := self._complaint()):
                    return
                second_chances -= 1
                self._say(Message("user", complaint))

    def _say(self, message: Message, **facts: object) -> None:
        self._history.append(message)
        self._trace.show(message, **facts)
        self._trace.save()

    def _ask(self, history: list[Message], offered: list[Json]) -> Reply:
        began = self._meter.seconds
        try:
            reply = self._client.complete(history, self._sampling, offered, self._meter)
        except ContextOverflow:
            self._meter.take_back_turn()
            raise
        self._trace.replied(reply, self._meter.seconds - began)
        return reply

    def _next_reply(self) -> Reply:
        if self._meter.context_tokens > self._design.context_tokens:
            self._shorten()
        while True:
            try:
                return self._ask(self._history, self._tools)
            except ContextOverflow:
                if not self._shorten():
                    raise

    def _shorten(self) -> bool:
        """Drop or summarise the older half of the turns. A call and its result stay together."""
        turns = [at for at, message in enumerate(self._history) if at >= self._opening and message.role == "assistant"]
        if self._design.context == "keep_all" or len(turns) < 2:
            return False
        cut = turns[len(turns) // 2]
        older, note = self._history[self._opening : cut], "Your earlier turns were dropped to save room."
        if self._design.context == "summarise":
            record = "\n".join(f"{m.role}: {m.text} {[(c.name, c.arguments) for c in m.calls] or ''}" for m in older)
            question = Message("user", f"{clipped(record, 2 * self._meter.context_tokens)}\n\n{_SUMMARISE}")
            self._trace.show(question)
            note = f"A summary of your earlier turns:\n{self._ask([question], []).message.text}"
        self._history[self._opening : cut] = [Message("user", note)]
        self._trace.show(Message("system", note), dropped_messages=len(older))
        return True

    def _answer(self, call: ToolCall, cut_off: bool) -> None:
        began, facts = self._meter.seconds, dict[str, object]()
        try:
            if cut_off or call.malformed is not None:
                raise ToolError(_CUT_OFF if cut_off else "The arguments are not a JSON object; make the call again.")
            result = self._harness.run_tool(call.name, call.arguments)
        except ToolError as error:
            result = f"Error: {error}"
        if isinstance(result, CommandResult):
            facts["exit_code"] = result.status
            ending = f"stopped at the {result.stopped} limit" if result.stopped else f"exit code {result.status}"
            result = f"{result.output}\n[{ending}]"
        facts["seconds"] = round(self._meter.seconds - began, 3)
        self._say(Message("tool", clipped(str(result)), call_id=call.id), **facts)

    def _complaint(self) -> str | None:
        work, detail = self._harness.work, self._design.feedback
        if work.is_untouched():
            return "You have changed no file, so the issue is not resolved. Carry on."
        if not (failing := work.newly_failing()):
            return None
        shown = [f"{test}\n{why}" if detail == "tracebacks" else test for test, why in failing.items()]
        listing = [] if detail == "none" else shown[:_MAX_FAILURES]
        return clipped("\n".join(["Some of the repository's tests fail with your change. Carry on.", *listing]))
