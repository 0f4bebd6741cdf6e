"""The Python API for curating and checking a task set."""

from pathlib import Path
from typing import TYPE_CHECKING

from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.editor import TaskSetEditor

if TYPE_CHECKING:
    pass


def review(taskset: Location | None = None, *, output: Location | None = None) -> Path:
    """Write the review page, and give its path."""
    from taskmine.pages.review import write_page

    with TaskSetEditor.open(open_taskset(taskset).existing()) as editor:
        editor.curate()
        path = Path(output) if output else editor.taskset.root / "review.html"
        write_page(editor, path)
    return path
