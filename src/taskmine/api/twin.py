"""The Python API for making twins. A twin is a copy of a task in which the code's identifiers are renamed."""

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
    """Write and validate a twin (a copy with renamed identifiers) of each task. Return one result per task.

    Pending edits to candidates.tsv are applied first. With no `ids`, this takes each task that the user marked `keep`,
    and each unmarked task with the status `ready`. `everything` adds the unmarked tasks that await review.

    Each `seed` gives different twins. An existing twin from the same seed is kept, unless you pass `again`.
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
