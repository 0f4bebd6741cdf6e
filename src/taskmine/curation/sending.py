"""Loading tasks for agents to attempt. No likely credential is sent to a model without approval from the user."""

from collections.abc import Sequence
from typing import Protocol

from taskmine.curation.editor import TaskSetEditor
from taskmine.tasks.records.task import StoredTask


class TaskRecipient(Protocol):
    """An agent that is to be given tasks. Only whether it calls a model matters here."""

    @property
    def model(self) -> object:
        """Return the model that the agent calls, or None if it calls none."""


def sendable_tasks(editor: TaskSetEditor, ids: Sequence[str], agents: Sequence[TaskRecipient]) -> list[StoredTask]:
    """Load the tasks in `ids` that may be given to `agents`.

    If any agent calls a model, a task is left out when it holds a likely credential that the user has not accepted. If
    no agent calls a model, nothing leaves the machine, so every task is loaded.
    """
    if any(agent.model for agent in agents):
        ids = editor.secret_gate().allowed_ids(ids)
    return [StoredTask.load(editor.taskset, task_id) for task_id in ids]
