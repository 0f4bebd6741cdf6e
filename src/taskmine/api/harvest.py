"""The Python API for mining, packaging and grading. The commands are thin wrappers around it."""

import os
from collections.abc import Sequence
from contextlib import closing
from datetime import date
from typing import TYPE_CHECKING

from taskmine.api.machines import machines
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
    """Mine, validate and package. Only what the task set has no verdict on is run."""
    from taskmine.mining.pipeline import Harvest
    from taskmine.mining.repository import Repository
    from taskmine.mining.selection import Selection

    home = open_taskset(taskset)
    with closing(Repository.open(os.fspath(repo))) as repository:
        settings = home.settings().for_repository(repository.name)
        if suite_seconds:
            settings = settings.model_copy(update={"suite_seconds": suite_seconds})
        pairs = Selection(last, since, commits, paths).pairs(repository, settings)
        with machines(home, sandbox, jobs, progress, cluster, cluster_plaintext, repository.path) as (choose, workers):
            return Harvest(repository, home, settings, choose, workers).run(pairs)


def list_candidates(
    repo: Location,
    taskset: Location | None = None,
    *,
    last: int | None = None,
    since: date | None = None,
    commits: Sequence[str] = (),
    paths: Sequence[str] = (),
) -> "list[CommitListing]":
    """What `harvest` would look at, newest first. No code is run and the task set is not written."""
    from taskmine.mining.repository import Repository
    from taskmine.mining.selection import Selection, dry_run

    with closing(Repository.open(os.fspath(repo))) as repository:
        settings = open_taskset(taskset).settings().for_repository(repository.name)
        return dry_run(repository, Selection(last, since, commits, paths).pairs(repository, settings))
