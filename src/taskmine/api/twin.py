"""The Python API for curating and checking a task set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from taskmine.api.machines import machines
from taskmine.api.tasksets import Location, open_taskset
from taskmine.curation.editor import TaskSetEditor

if TYPE_CHECKING:
    from taskmine.perturb.pipeline import Twinned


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
) -> "list[Twinned]":
    """Write and validate renamed twins. One that this seed has already made is only made `again` if asked."""
    from taskmine.perturb.pipeline import make_twins

    with TaskSetEditor.open(open_taskset(taskset).existing()) as editor:
        chosen = editor.choose(ids, everything)
        with machines(editor.taskset, sandbox, jobs, progress, cluster, cluster_plaintext) as (choose, pool):
            return make_twins(editor, chosen, seed, choose, pool, again)
