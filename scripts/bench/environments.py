"""Time how long a new test environment takes to set up when its packages are already downloaded.

That time covers resolving the dependencies, installing them and building the project. Each repository's latest
candidate commits are set up once, to fill the download cache. The cached environments and builds are then deleted, and
the commits are set up again. Only the commits that need a new environment are counted.
"""

import shutil
import statistics
import time
from contextlib import closing, suppress
from functools import partial

import click

from taskmine.core import cache
from taskmine.core.settings import RepositorySettings
from taskmine.languages.joint_search import JointSearch
from taskmine.languages.search import NoEnvironment
from taskmine.mining.checkout import Checkout
from taskmine.mining.repository import Repository
from taskmine.mining.selection import CommitSelection
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change


def _seconds_per_environment(sandbox: Sandbox, repository: Repository, candidates: int) -> list[float]:
    """Set up test environments for a repository's latest `candidates` commits, and return the seconds that each took.

    When several commits share an environment, only the first is counted. A commit that gets no environment is skipped.
    """
    settings = RepositorySettings()
    pairs = [pair for pair in CommitSelection().pairs(repository, settings) if not pair.rejected]
    seconds: dict[str, float] = {}
    for pair in pairs[-candidates:]:
        commit = pair.commit
        start = Checkout(repository, commit.parents[0]).files
        fix = Checkout(repository, commit.sha).files
        change = Change(start, fix, settings, commit.committed_at.date(), (), partial(repository.last_tag, commit.sha))
        started = time.monotonic()
        with suppress(NoEnvironment):
            setup = JointSearch(sandbox, change.under_test).first()
            seconds.setdefault(setup.environment.id, time.monotonic() - started)
    return list(seconds.values())


@click.command(help=__doc__)
@click.argument("repos", nargs=-1, required=True)
@click.option("--candidates", default=10)
@click.option("--sandbox", "sandbox_name")
def main(repos: tuple[str, ...], candidates: int, sandbox_name: str | None) -> None:
    """Print the seconds that each repository's environments took, and then the median and the maximum of all."""
    sandbox = Sandbox.choose(sandbox_name)
    all_seconds = []
    for location in repos:
        with closing(Repository.open(location)) as repository:
            _seconds_per_environment(sandbox, repository, candidates)  # This run only fills the package cache.
            for kind in ("installed", "resolutions", "builds"):
                shutil.rmtree(cache.root() / kind, ignore_errors=True)
            seconds = _seconds_per_environment(sandbox, repository, candidates)
        print(repository.name, *(f"{value:.1f}" for value in seconds), sep="\t", flush=True)
        all_seconds += seconds
    median = statistics.median(all_seconds)
    print(f"{len(all_seconds)} environments: median {median:.1f} s, slowest {max(all_seconds):.1f} s")


if __name__ == "__main__":
    main()
