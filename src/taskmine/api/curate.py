"""The Python API for curating and checking a task set."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api.tasksets import Location, open_taskset
from taskmine.core.documents import Record
from taskmine.core.errors import InputError
from taskmine.curation.editor import TaskSetEditor

if TYPE_CHECKING:
    pass


class Curated(Record):
    edits: dict[str, int]  # by column
    chosen: int  # kept, or ready and not dropped
    to_review: int
    dropped: int
    warnings: dict[str, str]  # by id, for the tasks whose prompts were edited


def curate(taskset: Location | None = None, *, table: Location | None = None) -> Curated:
    """Apply the edits in candidates.tsv, in each task.yaml and in one more table: all of them, or none."""
    if table is not None and not Path(table).is_file():
        raise InputError(f"{table} is not a file; give the table that the review page saved.")
    with TaskSetEditor.open(open_taskset(taskset).existing()) as editor:
        found = editor.curate(Path(table) if table else None)
        rows = [editor.ledger.candidates[name] for name in editor.taskset.task_ids()]
    states = Counter(row.decision or row.status for row in rows)
    return Curated(
        edits=dict(Counter(column for edits in found.values() for column in edits)),
        chosen=states["keep"] + states["ready"],
        to_review=states["review"],
        dropped=states["drop"],
        warnings={row.id: row.reason for row in rows if row.reason and "prompt" in found.get(row.id, ())},
    )
