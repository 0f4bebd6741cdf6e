"""The Python API for making twins, which are copies of tasks with other names in their code."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.api.machines import open_machines
from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.editor import TaskSetEditor

if TYPE_CHECKING:
    from taskmine.perturb.pipeline import TwinResult


def twin(
    ids: Sequence[str] = (),
    taskset: Location | None = None,
    *,
    seed: int = 1,
    everything: bool = False,
    again: bool = False,
    sandbox: str | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "list[TwinResult]":
    """Write and validate a twin (a renamed copy) of each task, and return one result for each task.

    With no `ids`, the tasks that are marked `keep`, or are `ready` and not dropped, are taken. `everything` adds those
    still to review. Each `seed` gives different twins. A twin that was already made with this seed is left as it is,
    unless `again` is set.
    """
    # The parser and the test runners load slowly, and only this call needs them.
    from taskmine.perturb.pipeline import make_twins

    with TaskSetEditor.open(open_taskset(taskset).require_existing()) as editor:
        chosen = editor.choose(ids, everything)
        with open_machines(editor.taskset, sandbox, jobs, progress, cluster, cluster_plaintext) as (
            open_sandbox,
            workers,
        ):
            return make_twins(editor, chosen, seed, open_sandbox, workers, again)
