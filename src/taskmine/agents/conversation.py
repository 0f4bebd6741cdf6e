"""The agent loop: ask the model, run the tools that it calls, and go on until it stops or the budget runs out."""

from collections.abc import Sequence

from taskmine.agents.agent import Assignment
from taskmine.agents.agent_sandbox import ToolError
from taskmine.agents.harness import Harness
from taskmine.agents.messages import Json, Message, Reply, ToolCall
from taskmine.agents.models.client import ModelClient
from taskmine.agents.models.failures import ContextOverflow
from taskmine.core.agent_settings import Sampling
from taskmine.sandbox.session import CommandResult

MAX_OUTPUT_CHARACTERS = 16_000  # A model sees at most this much of a tool's output.
_MAX_LISTED_FAILURES = 20
_CUT_OFF_NOTICE = "Your reply was cut off at the length limit, so nothing in it was run. Write less at a time."
_SUMMARY_REQUEST = (
    "Summarise this part of your work for your own later use: what you learnt, changed and meant to do next."
)


class Conversation:
    """The exchange of messages between a model and a harness during one attempt, all logged in the attempt's trace."""

    def __init__(self, harness: Harness, client: ModelClient, sampling: Sampling, assignment: Assignment) -> None:
        self._harness = harness
        self._design = harness.design
        self._client = client
        self._sampling = sampling
        self._meter = assignment.meter
        self._trace = assignment.trace
        self._tools = harness.tool_schemas()
        self._history: list[Message] = []
        self._trace.add_tools(self._tools)
        for message in (Message("system", harness.system_prompt), *harness.initial_messages()):
            self._tell_model(message)
        self._opening_length = len(self._history)  # These first messages are never dropped.

    def run(self) -> None:
        """Call the model and run the tools that it asks for, until the model replies without asking for a tool.

        A truncated reply never ends the conversation. A model that stops may also be told to keep working, if it has
        changed nothing or has broken tests. The harness's `retries` and `feedback` settings turn that on.

        Raise BudgetSpent if the budget runs out. Raise ContextOverflow if the conversation is too long for the model
        and cannot be shortened.
        """
        retries_left = self._design.retries
        if not retries_left and self._design.feedback != "none":
            retries_left = 1  # Feedback is of no use without a chance to act on it.
        while True:
            reply = self._next_reply()
            self._history.append(reply.message)
            if reply.message.calls:
                for call in reply.message.calls:
                    self._answer_call(call, reply.cut_off)
            elif reply.cut_off:
                self._tell_model(Message("user", _CUT_OFF_NOTICE))
            else:
                feedback = self._feedback() if retries_left else None
                if feedback is None:
                    return
                retries_left -= 1
                self._tell_model(Message("user", feedback))

    def _tell_model(self, message: Message, **facts: object) -> None:
        """Append `message` to the history for the next request to the model, and log it in the trace.

        `facts` are extra details for the trace only, such as a command's exit code.
        """
        self._history.append(message)
        self._trace.add_input(message, **facts)
        self._trace.save()

    def _ask_model(self, history: list[Message], tools: list[Json]) -> Reply:
        asked_at = self._meter.seconds
        reply = self._client.complete(history, self._sampling, tools, self._meter)
        self._trace.add_reply(reply, self._meter.seconds - asked_at)
        return reply

    def _next_reply(self) -> Reply:
        """Send the conversation so far to the model, and return the reply.

        Try to shorten the conversation first if the previous request had more tokens than the harness's
        `context_tokens` setting allows. If the provider rejects a request as too long, shorten the conversation and ask
        again. Raise ContextOverflow if nothing more can be removed.
        """
        if self._meter.context_tokens > self._design.context_tokens:
            self._shorten_history()
        while True:
            try:
                return self._ask_model(self._history, self._tools)
            except ContextOverflow:
                if not self._shorten_history():
                    raise

    def _shorten_history(self) -> bool:
        """Remove the older half of the history's turns, and return True on success.

        The harness's `context` setting says what replaces those turns: a short notice, or a summary. A summary costs
        one model call. Return False if `context` is "keep_all" or the history has fewer than two turns.
        """
        start = self._opening_length
        turn_starts = [index for index in range(start, len(self._history)) if self._history[index].role == "assistant"]
        if self._design.context == "keep_all" or len(turn_starts) < 2:
            return False
        end = turn_starts[len(turn_starts) // 2]  # Cutting before a model's message keeps each call with its result.
        older = self._history[start:end]
        if self._design.context == "summarise":
            note = f"A summary of your earlier turns:\n{self._ask_for_summary(older)}"
        else:
            note = "Your earlier turns were dropped to save room."
        self._history[start:end] = [Message("user", note)]
        self._trace.add_input(Message("system", note), dropped_messages=len(older))
        return True

    def _ask_for_summary(self, messages: Sequence[Message]) -> str:
        lines = []
        for message in messages:
            calls = [(call.name, call.arguments) for call in message.calls]
            lines.append(f"{message.role}: {message.text} {calls or ''}")
        # A token is about four characters, so this keeps the transcript to half the size of the last accepted request.
        transcript = _clip("\n".join(lines), 2 * self._meter.context_tokens)
        question = Message("user", f"{transcript}\n\n{_SUMMARY_REQUEST}")
        self._trace.add_input(question)
        return self._ask_model([question], []).message.text

    def _answer_call(self, call: ToolCall, cut_off: bool) -> None:
        """Run one tool call, and append its result to the history for the model to see.

        `cut_off` means that the reply containing the call was truncated. The model then gets an error instead.
        """
        began = self._meter.seconds
        result = self._run_tool(call, cut_off)
        facts: dict[str, object] = {}
        if isinstance(result, CommandResult):
            facts["exit_code"] = result.status
            ending = f"stopped at the {result.stopped} limit" if result.stopped else f"exit code {result.status}"
            result = f"{result.output}\n[{ending}]"
        facts["seconds"] = round(self._meter.seconds - began, 3)
        self._tell_model(Message("tool", _clip(str(result)), call_id=call.id), **facts)

    def _run_tool(self, call: ToolCall, cut_off: bool) -> str | CommandResult:
        """Run the tool that `call` names, and return its result, or an "Error: ..." message if the call was wrong.

        The tool is not run if the arguments are malformed, or if `cut_off` says that the model's reply was truncated.
        """
        if cut_off:
            return f"Error: {_CUT_OFF_NOTICE}"
        if call.malformed is not None:
            return "Error: The arguments are not a JSON object; make the call again."
        try:
            return self._harness.run_tool(call.name, call.arguments)
        except ToolError as error:
            return f"Error: {error}"

    def _feedback(self) -> str | None:
        """Return a message that tells the model to keep working, or None if the work looks finished.

        The work looks finished if the model has changed a file and has broken no test. Checking this runs the
        repository's tests.
        """
        work = self._harness.work
        if work.is_untouched():
            return "You have changed no file, so the issue is not resolved. Carry on."
        failures = work.newly_failing()
        if not failures:
            return None
        details = []
        if self._design.feedback == "test_names":
            details = list(failures)
        elif self._design.feedback == "tracebacks":
            details = [f"{test}\n{traceback}" for test, traceback in failures.items()]
        heading = "Some of the repository's tests fail with your change. Carry on."
        return _clip("\n".join([heading, *details[:_MAX_LISTED_FAILURES]]))


def _clip(text: str, limit: int = MAX_OUTPUT_CHARACTERS) -> str:
    """Return the text as valid Unicode, with its middle left out if it has more than `limit` characters."""
    text = text.encode(errors="replace").decode()
    if len(text) <= limit:
        return text
    head = text[: limit // 2]
    tail = text[-limit // 2 :]
    return f"{head}\n[{len(text) - limit} characters left out]\n{tail}"
