"""The Python API of `taskmine review`, which writes an HTML page for reading tasks and keeping or dropping them."""

from pathlib import Path

from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.editor import TaskSetEditor
from taskmine.pages.review import write_review_page


def review(taskset: Location | None = None, *, output: Location | None = None) -> Path:
    """Write the HTML page on which the user reads the tasks and keeps or drops them, and return its path.

    The page goes to `output`, or else to review.html in the task set. Any edits that the user has made to
    candidates.tsv or to a task.yaml are applied first.
    """
    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        editor.curate()
        path = Path(output) if output else editor.taskset.root / "review.html"
        write_review_page(editor, path)
    return path
