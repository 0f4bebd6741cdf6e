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

    A task is sound if its solution passes, an empty attempt fails, and nothing of the solution leaks to the agent.

    Pending edits to candidates.tsv are applied first. With no `ids`, this takes each task that the user marked `keep`,
    and each unmarked task with the status `ready`. `everything` adds the unmarked tasks that await review. With no
    `ids`, each task's twins are checked too.

    An unchanged task that has passed before is not run again, unless you pass `again`. A task fails the check if its
    files no longer match their recorded checksums. After a deliberate edit, pass `accept_edits` to record new
    checksums.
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
