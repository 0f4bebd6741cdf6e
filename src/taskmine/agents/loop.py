"""The agent that runs a Harness in taskmine's own loop, which alternates between model calls and tool calls.

The loop runs on the host, and the tools act in the sandbox.
"""

import inspect
from contextlib import closing
from pathlib import Path

from taskmine.agents.agent import Assignment, Attempt, ModelChoice
from taskmine.agents.agent_sandbox import AgentSandbox
from taskmine.agents.conversation import MAX_OUTPUT_CHARACTERS, Conversation
from taskmine.agents.harness import MINIMAL_PROMPT, WORKFLOW_PROMPT, Harness, user_classes
from taskmine.agents.meter import BudgetSpent
from taskmine.agents.models.failures import ContextOverflow
from taskmine.agents.tool_calling import tool_schema
from taskmine.agents.tools import TOOLS_BY_EDIT_FORMAT, TOOLS_BY_GROUP
from taskmine.core.cache import digest


class LoopAgent:
    """An agent made of a model and a Harness class, whether built in or written by a user."""

    def __init__(self, harness_class: type[Harness], model: ModelChoice) -> None:
        self._harness_class = harness_class
        self.name = harness_class.name
        self.model = model
        self.variables = _harness_variables(harness_class)
        self.digest = _harness_digest(self.variables)

    def attempt(self, assignment: Assignment) -> Attempt:
        """Let the model work in a new sandbox until it stops or runs out of budget, and return the files it left."""
        client = self.model.client  # This loads the SDK, which must not count as the agent's time.
        with closing(AgentSandbox(assignment.task, assignment.meter)) as work:
            try:
                Conversation(self._harness_class(work), client, self.model.sampling, assignment).run()
            except BudgetSpent as spent:
                return work.attempt(spent.ending)
            except ContextOverflow:
                return work.attempt("context")
            return work.attempt("finished")


def _harness_variables(harness_class: type[Harness]) -> dict[str, str]:
    """Return a dict of a harness's settings, with each value as a string.

    If a user wrote the harness, the extra key "code" holds a hash of the source files that define it.
    """
    settings = harness_class.design.model_dump()
    settings["tools"] = "+".join(harness_class.design.tools)
    if harness_class.design.context == "keep_all":
        del settings["context_tokens"]  # It has no effect then, so it must not tell two harnesses apart.
    variables = {name: str(value) for name, value in settings.items()}
    sources = [Path(inspect.getfile(user_class)).read_bytes() for user_class in user_classes(harness_class)]
    if sources:
        variables["code"] = digest(sources)[:8]
    return variables


def _harness_digest(variables: dict[str, str]) -> str:
    """Return a hash that identifies a harness, from its settings (`variables`) and all built-in prompts and tools."""
    schemas = []
    for tools in (*TOOLS_BY_GROUP.values(), *TOOLS_BY_EDIT_FORMAT.values()):
        schemas += [tool_schema(tool) for tool in tools]
    return digest(variables, MINIMAL_PROMPT, WORKFLOW_PROMPT, schemas, MAX_OUTPUT_CHARACTERS)
