"""The Python function behind `taskmine package`."""

from pathlib import Path

from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.errors import InputError
from taskmine.core.taskset import checked_id
from taskmine.tasks.records.ledger import Candidate


def package(
    task_id: str,
    taskset: Location | None = None,
    *,
    start: Location,
    fixed: Location,
    prompt: str,
    sandbox: str | None = None,
) -> Candidate:
    """Validate a hand-written task, add it to a task set, and return its entry in candidates.tsv.

    `start` is a folder with the code before the fix, and `fixed` is a folder with the code after the fix, including its
    tests. Raises Rejected if no test reliably turns from failing to passing, and InputError for a bad id, folder or
    prompt.
    """
    from taskmine.curation import by_hand
    from taskmine.curation.editor import TaskSetEditor

    task_set = open_taskset(taskset)
    checked_id(task_id)
    if not prompt.strip():
        raise InputError("The prompt is empty; write what the agent should do.")
    change = by_hand.read_change(Path(start), Path(fixed), task_set.settings().for_repository(by_hand.SOURCE))
    prompt = "\n".join(prompt.strip().splitlines()) + "\n"
    with TaskSetEditor.open(task_set) as editor:
        return by_hand.package(open_sandbox(task_set, sandbox, Path(fixed)), editor, change, task_id, prompt)
