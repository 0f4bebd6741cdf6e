"""Measure how often taskmine can build a working test environment for a commit, with no settings file.

Each repository in REPOS is harvested. Only the latest commits that might become tasks are tried.
"""

import time
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from taskmine.api.machines import open_sandbox
from taskmine.core.parallel import Workers
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.mining.pipeline import Harvest
from taskmine.mining.repository import Repository
from taskmine.mining.selection import CommitSelection
from taskmine.tasks.records.ledger import Candidate, Ledger

# Any other verdict shows that tests ran and passed in the environment. `not_green` may be the commit's own fault, so
# counting it here can only make taskmine look worse.
_NOT_WORKING = ("no_environment", "machinery", "not_green", "start_does_not_build", "too_slow", "no_tests")


def _harvest_latest(
    repository: Repository, taskset: TaskSet, settings: RepositorySettings, count: int, sandbox: str | None, jobs: int
) -> list[Candidate]:
    """Harvest a repository's latest `count` candidate commits into `taskset`, and return the verdict on each.

    Commits that were rejected as duplicates are left out of the result.
    """
    pairs = [pair for pair in CommitSelection().pairs(repository, settings) if not pair.rejected][-count:]
    Harvest(repository, taskset, settings, partial(open_sandbox, taskset, sandbox), Workers(jobs)).run(pairs)
    rows = Ledger(taskset.ledger).candidates
    return [rows[pair.id] for pair in pairs if rows[pair.id].code != "duplicate"]


@click.command(help=__doc__)
@click.argument("repos", nargs=-1, required=True)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A folder for the task sets.")
@click.option("--candidates", default=10)
@click.option("--suite-seconds", default=60)
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(
    repos: tuple[str, ...], out: Path, candidates: int, suite_seconds: int, sandbox: str | None, jobs: int
) -> None:
    """Harvest each repository's latest commits, and print how many commits got a working test environment."""
    settings = RepositorySettings(suite_seconds=suite_seconds)
    total = 0
    total_working = 0
    print("repository\tcandidates\tworking\ttasks\tseconds\tothers")
    for location in repos:
        with closing(Repository.open(location)) as repository:
            started = time.monotonic()
            rows = _harvest_latest(repository, TaskSet(out / repository.name), settings, candidates, sandbox, jobs)
        seconds = round(time.monotonic() - started)
        working = sum(1 for row in rows if row.code not in _NOT_WORKING)
        tasks = sum(1 for row in rows if row.is_task)
        codes = dict(Counter(row.code for row in rows if row.code))
        print(repository.name, len(rows), working, tasks, seconds, codes, sep="\t", flush=True)
        total += len(rows)
        total_working += working
    print(f"{total_working} of {total} candidates ({total_working / total:.0%}) had a working environment")


if __name__ == "__main__":
    main()
