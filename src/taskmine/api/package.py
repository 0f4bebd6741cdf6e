"""The Python API for mining, packaging and grading. The commands are thin wrappers around it."""

from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.core.taskset import checked_id
from taskmine.tasks.records.ledger import Candidate

if TYPE_CHECKING:
    pass


def package(
    task_id: str,
    taskset: Location | None = None,
    *,
    start: Location,
    fixed: Location,
    prompt: str,
    sandbox: str | None = None,
) -> Candidate:
    """Validate and package a hand-written task, and give its row. Raises Rejected if it is not one."""
    from taskmine.curation import by_hand
    from taskmine.curation.editor import TaskSetEditor

    home = open_taskset(taskset)
    checked_id(task_id)
    if not prompt.strip():
        raise InputError("The prompt is empty; write what the agent should do.")
    change = by_hand.read_change(Path(start), Path(fixed), home.settings().for_repository(by_hand.SOURCE))
    text = "\n".join(prompt.strip().splitlines()) + "\n"
    with TaskSetEditor.open(home) as editor:
        return by_hand.package(open_sandbox(home, sandbox, Path(fixed)), editor, change, task_id, text)
