"""Harvests the latest candidates of several repositories with no settings file, and counts working environments."""

import statistics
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
from taskmine.mining.selection import Selection
from taskmine.tasks.records.ledger import Ledger

# Without these verdicts, tests ran and passed in the environment. `not_green` may be the commit's own fault.
_NOT_WORKING = ("no_environment", "machinery", "not_green", "start_does_not_build", "too_slow", "no_tests")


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
    settings, shares = RepositorySettings(suite_seconds=suite_seconds), []
    print("repository\tcandidates\tworking\ttasks\tseconds\tothers")
    for location in repos:
        with closing(Repository.open(location)) as repository:
            taskset, started = TaskSet(out / repository.name), time.monotonic()
            pairs = [pair for pair in Selection().pairs(repository, settings) if not pair.rejected][-candidates:]
            Harvest(repository, taskset, settings, partial(open_sandbox, taskset, sandbox), Workers(jobs)).run(pairs)
        known = Ledger(taskset.ledger).candidates
        rows = [known[pair.id] for pair in pairs if known[pair.id].code != "duplicate"]
        working = [row.code not in _NOT_WORKING for row in rows]
        shares += working
        others = dict(Counter(row.code for row in rows if row.code))
        figures = (len(rows), sum(working), sum(row.is_task for row in rows), round(time.monotonic() - started), others)
        print(repository.name, *figures, sep="\t", flush=True)
    print(f"{sum(shares)} of {len(shares)} candidates ({statistics.mean(shares):.0%}) had a working environment")


if __name__ == "__main__":
    main()
