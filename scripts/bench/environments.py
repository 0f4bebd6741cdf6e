"""Times what a further environment costs with a warm package cache: resolving, installing and building the project.

Each repository's latest candidates are set up once to fill the package cache. All but that cache is then forgotten, and
they are set up again. Only those that needed a new environment count.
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
from taskmine.mining.selection import Selection
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change


def _costs(box: Sandbox, repository: Repository, candidates: int) -> list[float]:
    settings, costs = RepositorySettings(), dict[str, float]()
    for pair in [pair for pair in Selection().pairs(repository, settings) if not pair.rejected][-candidates:]:
        start, fix = (Checkout(repository, sha).files for sha in (pair.commit.parents[0], pair.commit.sha))
        change = Change(
            start, fix, settings, pair.commit.moment.date(), (), partial(repository.last_tag, pair.commit.sha)
        )
        started = time.monotonic()
        with suppress(NoEnvironment):
            setup = JointSearch(box, change.subject).first()
            costs.setdefault(setup.environment.id, time.monotonic() - started)
    return list(costs.values())


@click.command(help=__doc__)
@click.argument("repos", nargs=-1, required=True)
@click.option("--candidates", default=10)
@click.option("--sandbox")
def main(repos: tuple[str, ...], candidates: int, sandbox: str | None) -> None:
    box, costs = Sandbox.choose(sandbox), []
    for location in repos:
        with closing(Repository.open(location)) as repository:
            _costs(box, repository, candidates)
            for kind in ("installed", "resolutions", "builds"):
                shutil.rmtree(cache.root() / kind, ignore_errors=True)
            costs += (own := _costs(box, repository, candidates))
        print(repository.name, *(f"{cost:.1f}" for cost in own), sep="\t", flush=True)
    print(f"{len(costs)} environments: median {statistics.median(costs):.1f} s, slowest {max(costs):.1f} s")


if __name__ == "__main__":
    main()
