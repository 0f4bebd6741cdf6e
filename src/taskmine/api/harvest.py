"""The Python functions behind `taskmine harvest` and its `--dry-run`.

They import the mining code only when they are called, so that it does not slow the start of other commands.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from datetime import date
from typing import TYPE_CHECKING

from taskmine.api.machines import open_machines
from taskmine.api.tasksets import Location, open_taskset

if TYPE_CHECKING:
    from taskmine.mining.summary import CommitListing, HarvestSummary


def harvest(
    repo: Location,
    taskset: Location | None = None,
    *,
    last: int | None = None,
    since: date | None = None,
    commits: Sequence[str] = (),
    paths: Sequence[str] = (),
    sandbox: str | None = None,
    jobs: int | None = None,
    suite_seconds: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "HarvestSummary":
    """Mine a repository for tasks, add them to a task set, and return a summary of what became of its commits.

    `repo` is a path or a git URL, and is only read. A commit that an earlier harvest has already judged is not run
    again. The keyword arguments match the options of `taskmine harvest`. Raises InputError for a bad repository, task
    set or option.
    """
    from taskmine.mining.pipeline import Harvest
    from taskmine.mining.repository import Repository
    from taskmine.mining.selection import CommitSelection

    task_set = open_taskset(taskset)
    with closing(Repository.open(os.fspath(repo))) as repository:
        settings = task_set.settings().for_repository(repository.name)
        if suite_seconds:
            settings = settings.model_copy(update={"suite_seconds": suite_seconds})
        pairs = CommitSelection(last, since, commits, paths).pairs(repository, settings)
        compute = open_machines(task_set, sandbox, jobs, progress, cluster, cluster_plaintext, repository.path)
        with compute as (open_sandbox, workers):
            return Harvest(repository, task_set, settings, open_sandbox, workers).run(pairs)


def list_candidates(
    repo: Location,
    taskset: Location | None = None,
    *,
    last: int | None = None,
    since: date | None = None,
    commits: Sequence[str] = (),
    paths: Sequence[str] = (),
) -> "list[CommitListing]":
    """List the commits that `harvest` would look at, newest first.

    Each entry says whether `harvest` would try to make the commit a task, and if not, why. None of the repository's
    code is run. The task set only supplies settings.
    """
    from taskmine.mining.repository import Repository
    from taskmine.mining.selection import CommitSelection, dry_run

    with closing(Repository.open(os.fspath(repo))) as repository:
        settings = open_taskset(taskset).settings().for_repository(repository.name)
        return dry_run(repository, CommitSelection(last, since, commits, paths).pairs(repository, settings))
