"""The Python API of `taskmine curate`, which keeps, drops and edits tasks as the user has asked."""

from collections import Counter
from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.curation.editor import TaskSetEditor


class CurationSummary(Record):
    """The edits that `curate` applied, and how many tasks are now chosen for use, still to review or dropped."""

    edits: dict[str, int]  # How many cells were edited, by column.
    chosen: int  # The tasks that are kept, or ready and not dropped.
    to_review: int
    dropped: int
    warnings: dict[str, str]  # The warnings about the tasks whose prompts were edited, by id.


def curate(taskset: Location | None = None, *, table: Location | None = None) -> CurationSummary:
    """Apply the user's edits to the tasks, and return a summary.

    An edit changes a task's prompt, its decision (keep or drop) or its role (holdout, dev or train). The edits are read
    from candidates.tsv and from each task.yaml. `table` names an extra TSV file of edits, such as the file that the
    review page saves. If any edit is invalid, this raises InputError and applies nothing.
    """
    if table is not None and not Path(table).is_file():
        raise InputError(f"{table} is not a file; give the table that the review page saved.")
    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        applied = editor.curate(Path(table) if table else None)
        tasks = [editor.ledger.candidates[task_id] for task_id in editor.taskset.task_ids()]
    edited_columns: Counter[str] = Counter()
    for edits in applied.values():
        edited_columns.update(edits.keys())
    decisions = Counter(task.decision for task in tasks)
    undecided = Counter(task.status for task in tasks if not task.decision)
    return CurationSummary(
        edits=dict(edited_columns),
        chosen=decisions["keep"] + undecided["ready"],
        to_review=undecided["review"],
        dropped=decisions["drop"],
        warnings={task.id: task.reason for task in tasks if task.reason and "prompt" in applied.get(task.id, {})},
    )
