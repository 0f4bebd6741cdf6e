"""The Python API of `taskmine check`, which proves that each task's solution passes and that doing nothing fails."""

from collections.abc import Sequence

from taskmine.api.machines import open_machines
from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.checking import accept_file_edits, check_tasks
from taskmine.curation.editor import TaskSetEditor
from taskmine.tasks.records.checks import TaskCheck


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
) -> list[TaskCheck]:
    """Check that tasks are sound, and return a result for each.

    A task is sound if its solution passes, an empty attempt fails, and nothing of the solution leaks to the agent. With
    no `ids`, the tasks that are marked `keep`, or are `ready` and not dropped, are checked with their twins.
    `everything` adds those still to review.

    A task that was found sound and has not been edited since is run only if `again` is set. `accept_edits` first
    records new digests for the task files that you edited, so that they do not count as altered.
    """
    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        chosen = editor.choose(ids, everything)
        if not ids:
            chosen = editor.with_twins(chosen)
        if accept_edits:
            for task_id in chosen:
                accept_file_edits(editor, task_id)
        with open_machines(editor.taskset, sandbox, jobs, progress, cluster, cluster_plaintext) as (
            open_sandbox,
            workers,
        ):
            return check_tasks(editor, chosen, open_sandbox, workers, again)
