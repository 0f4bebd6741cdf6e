"""The Python API for curating and checking a task set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.api.machines import machines
from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.editor import TaskSetEditor

if TYPE_CHECKING:
    from taskmine.curation.soundness import TaskCheck


def check(
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    everything: bool = False,
    again: bool = False,
    accept_edits: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "list[TaskCheck]":
    """Prove tasks sound. One that was found sound, and has not been edited since, is only run `again` if asked."""
    from taskmine.curation import checking

    with TaskSetEditor.open(open_taskset(taskset).existing()) as editor:
        chosen = editor.choose(ids, everything) if ids else editor.with_twins(editor.choose(ids, everything))
        for task_id in chosen if accept_edits else ():
            checking.accept_edits(editor, task_id)
        with machines(editor.taskset, sandbox, jobs, progress, cluster, cluster_plaintext) as (choose, pool):
            return checking.check_tasks(editor, chosen, choose, pool, again)
