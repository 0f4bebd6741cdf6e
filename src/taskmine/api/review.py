"""`taskmine.review`: writing the page on which a curator reads the tasks and decides on them."""

from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.editor import TaskSetEditor
from taskmine.pages.review import write_review_page


def review(taskset: Location | None = None, *, output: Location | None = None) -> Path:
    """Apply pending edits, write the review page to `output` or to the task set's review.html, and return its path."""
    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        editor.curate()
        path = Path(output) if output else editor.taskset.root / "review.html"
        write_review_page(editor, path)
    return path
