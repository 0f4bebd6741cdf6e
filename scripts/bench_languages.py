"""Times a harvest of some commits beside a plain loop that installs and tests for every run, and gives the ratio.

The loop makes the runs that a verdict needs: three red and three green, or one of each if the commit is no task. Each
installs the commit's dependencies afresh and runs TEST, the project's own command for its whole suite, in a new
sandbox. Both sides start with the toolchain and a warm download cache, and neither with an installed environment.
"""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

import taskmine
from harvest.checkout import Checkout
from harvest.repository import Repository
from harvest.selection import Selection
from sandbox.backends import Spec
from sandbox.ecosystem import PYTHON
from sandbox.isolation import Sandbox
from sandbox.languages import language
from sandbox.layered import CACHE, Layered
from sandbox.recipe import Setup
from sandbox.search import JointSearch
from sandbox.tree import Tree, under
from tasks.records.ledger import Ledger
from tasks.validation.change import Change
from workspace import cache
from workspace.settings import RepositorySettings
from workspace.taskset import TaskSet


def _language(setup: Setup) -> Layered:
    found = language(setup.environment.ecosystem)
    if not isinstance(found, Layered):
        raise click.UsageError("For Python, use bench_speed.py.")
    return found


def _uninstall(box: Sandbox, setup: Setup, settings: RepositorySettings) -> None:
    *_, dependencies = _language(setup).install(box, setup.environment, settings).values()
    cache.forget("installed", dependencies)
    box.backend.remove_volume(dependencies)


def _plain_run(box: Sandbox, setup: Setup, settings: RepositorySettings, tree: Tree, test: str) -> tuple[float, float]:
    """The seconds for the install, and for the tests."""
    own, environment = _language(setup), setup.environment
    bare = replace(
        setup, environment=environment.model_copy(update={"pins": ()}) if environment.installs else environment
    )
    _uninstall(box, bare, settings)
    started = time.monotonic()
    volumes, runtime = own.install(box, bare.environment, settings), own.runtime(box, environment)
    installed, step = time.monotonic(), own.build_step(setup, restore=False)
    with box.open(Spec(runtime, volumes=volumes)) as session:
        session.lay({**under("repo", tree), **step.files})
        script = f"{step.script} && rm -rf {CACHE} && {setup.recipe.opening} && {test}"
        done = session.run(script, {**step.variables, PYTHON: runtime.executable})
    click.echo(f"  exit {done.status}, install {installed - started:.1f} s, tests {done.seconds:.1f} s", err=True)
    return installed - started, time.monotonic() - installed


@click.command(help=__doc__)
@click.argument("repo")
@click.argument("test")
@click.argument("commits", nargs=-1, required=True)
@click.option("--sandbox", required=True)
def main(repo: str, test: str, commits: tuple[str, ...], sandbox: str) -> None:
    box, settings = Sandbox.choose(sandbox), RepositorySettings()
    with closing(Repository.open(repo)) as repository, tempfile.TemporaryDirectory() as folder:
        changes = {}
        for pair in Selection(commits=commits).pairs(repository, settings):
            start, fix = (Checkout(repository, sha).files for sha in (pair.commit.parents[0], pair.commit.sha))
            changes[pair.id] = Change(start, fix, settings, pair.commit.moment.date())
        setups = {name: JointSearch(box, change.subject).first() for name, change in changes.items()}
        for setup in {setup.environment.id: setup for setup in setups.values()}.values():
            _uninstall(box, setup, settings)
        started = time.monotonic()
        taskmine.harvest(repo, folder, commits=commits, sandbox=sandbox, jobs=1)
        ours, rows = time.monotonic() - started, Ledger(TaskSet(Path(folder)).ledger).candidates
        times = [
            _plain_run(box, setups[name], settings, tree, test)
            for name, change in changes.items()
            for tree in (change.red, change.fix) * (3 if rows[name].is_task else 1)
        ]
    installs, tests = map(sum, zip(*times, strict=True))
    tasks = sum(row.is_task for row in rows.values())
    print(f"{len(changes)} commits, {tasks} tasks: taskmine {ours:.1f} s; the loop {installs + tests:.1f} s", end=" ")
    print(f"({len(times)} runs, {installs:.1f} s of it installing); ratio {(installs + tests) / ours:.2f}")


if __name__ == "__main__":
    main()
