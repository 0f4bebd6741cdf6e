"""The blind agent, which sees a task's prompt but not its repository."""

from taskmine.agents.agent import Assignment, Attempt, ModelChoice
from taskmine.agents.agent_sandbox import ToolError
from taskmine.agents.blind_answers import apply_answer
from taskmine.agents.messages import Message
from taskmine.agents.meter import BudgetSpent
from taskmine.agents.models.failures import ContextOverflow
from taskmine.core.cache import digest
from taskmine.tasks.changes.classes import FileClassifier

INSTRUCTIONS = """\
You cannot see the repository. From the issue alone, write the patch that resolves it, in fenced code blocks. Give
- a unified diff, whose line numbers need not be right; or
- for Python, each changed function whole, inside its class if it has one, with any imports that it needs. Start the \
block with `# file: PATH` if you know the file."""


class BlindAgent:
    """An agent that shows the model only the task's prompt, without the code, and asks once for a patch.

    If this solves a task, then either the model remembers the task from its training, or the task is too easy.
    """

    name = "blind"

    def __init__(self, model: ModelChoice) -> None:
        self.model = model
        self.variables = {"tools": "none"}
        self.digest = digest(INSTRUCTIONS)

    def attempt(self, assignment: Assignment) -> Attempt:
        """Ask the model for a patch from the prompt alone, and return the starting files with that patch applied.

        If no usable patch comes back, the attempt has no files, and its verdict is "did_not_apply".
        """
        task = assignment.task
        start = task.stored.start
        try:
            answer = self._ask_for_patch(assignment)
            return Attempt(apply_answer(answer, start, FileClassifier(task.settings, lambda: start)))
        except BudgetSpent as spent:
            return Attempt(None, spent.ending, "did_not_apply", "No answer came within the budget.")
        except (ToolError, ContextOverflow) as error:
            return Attempt(None, "finished", "did_not_apply", str(error))

    def _ask_for_patch(self, assignment: Assignment) -> str:
        history = [Message("system", INSTRUCTIONS), Message("user", assignment.task.prompt)]
        for message in history:
            assignment.trace.add_input(message)
        client = self.model.client  # This loads the SDK, which must not count as the agent's time.
        assignment.meter.start()
        reply = client.complete(history, self.model.sampling, meter=assignment.meter)
        assignment.trace.add_reply(reply, assignment.meter.seconds)
        return reply.message.text.encode(errors="replace").decode()  # JSON can carry text that is not valid Unicode.
