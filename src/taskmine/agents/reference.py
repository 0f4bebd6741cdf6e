"""Two agents that need no model: `oracle` hands in the real fix, and `nop` changes nothing.

Running them checks that tasks, grading and reports work, since `oracle` should always pass and `nop` always fail.
"""

from taskmine.agents.agent import Assignment, Attempt
from taskmine.agents.messages import Message
from taskmine.core.errors import InputError


class OracleAgent:
    """The agent that hands in the task's real fix, and so should always pass."""

    name = "oracle"
    model = None
    digest = None

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}

    def attempt(self, assignment: Assignment) -> Attempt:
        """Return the files with the real fix applied. Raise InputError if the task has no stored solution."""
        stored = assignment.task.stored
        assignment.trace.add_input(Message("user", assignment.task.prompt))
        if stored.solution is None:
            raise InputError(f"{stored.folder.solution} is missing, so the oracle has nothing to hand in.")
        return Attempt(stored.solution)


class NopAgent:
    """The agent that changes nothing, and so should always fail."""

    name = "nop"
    model = None
    digest = None

    def __init__(self) -> None:
        self.variables: dict[str, str] = {}

    def attempt(self, assignment: Assignment) -> Attempt:
        """Return the task's starting files unchanged."""
        assignment.trace.add_input(Message("user", assignment.task.prompt))
        return Attempt(assignment.task.stored.start)
