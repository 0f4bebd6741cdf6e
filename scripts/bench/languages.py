"""Compare the time of a harvest with that of a plain loop that reinstalls the dependencies for every test run.

The loop makes the runs that are needed to judge each of COMMITS: three before the fix and three after it, or one of
each if the commit does not become a task. Each run installs the dependencies afresh, and then runs TEST in a new
sandbox. TEST is the project's own command for its whole suite. Both the harvest and the loop start with the toolchain
installed and the packages downloaded, but with no dependencies installed.
"""

import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import click

import taskmine
from taskmine.core import cache
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import Tree, prefix_paths
from taskmine.languages.joint_search import JointSearch
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.registry import language_named
from taskmine.languages.runtime import CACHE, LanguageRuntime
from taskmine.mining.checkout import Checkout
from taskmine.mining.repository import Repository
from taskmine.mining.selection import CommitSelection
from taskmine.sandbox.contract import SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.steps import PYTHON_VARIABLE
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.ledger import Ledger


def _language(setup: TaskSetup) -> LanguageRuntime:
    if setup.environment.ecosystem == "python":
        raise click.UsageError("For Python, use scripts.bench.speed.")
    return language_named(setup.environment.ecosystem).runtime


def _uninstall(box: Sandbox, setup: TaskSetup, settings: RepositorySettings) -> None:
    *_, dependencies = _language(setup).install(box, setup.environment, settings).values()
    cache.forget("installed", dependencies)
    box.backend.remove_volume(dependencies)


def _plain_run(
    box: Sandbox, setup: TaskSetup, settings: RepositorySettings, tree: Tree, test: str
) -> tuple[float, float]:
    """Install the dependencies afresh, and then build `tree` and run the shell command `test` on it in a new sandbox.

    Return the seconds that the install took, and the seconds that the build and tests took.
    """
    own, environment = _language(setup), setup.environment
    bare = replace(
        setup, environment=environment.model_copy(update={"pins": ()}) if environment.installs else environment
    )
    _uninstall(box, bare, settings)
    started = time.monotonic()
    volumes, runtime = own.install(box, bare.environment, settings), own.sandbox_runtime(box, environment)
    installed, step = time.monotonic(), own.build_step(setup, restore=False)
    with box.open(SandboxSpec(runtime, volumes=volumes)) as session:
        session.lay({**prefix_paths("repo", tree), **step.files})
        script = f"{step.script} && rm -rf {CACHE} && {setup.recipe.opening_script} && {test}"
        done = session.run(script, {**step.variables, PYTHON_VARIABLE: runtime.executable})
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
        for pair in CommitSelection(commits=commits).pairs(repository, settings):
            start, fix = (Checkout(repository, sha).files for sha in (pair.commit.parents[0], pair.commit.sha))
            changes[pair.id] = Change(start, fix, settings, pair.commit.committed_at.date())
        setups = {name: JointSearch(box, change.under_test).first() for name, change in changes.items()}
        for setup in {setup.environment.id: setup for setup in setups.values()}.values():
            _uninstall(box, setup, settings)
        started = time.monotonic()
        taskmine.harvest(repo, folder, commits=commits, sandbox=sandbox, jobs=1)
        ours, rows = time.monotonic() - started, Ledger(TaskSet(Path(folder)).ledger).candidates
        times = [
            _plain_run(box, setups[name], settings, tree, test)
            for name, change in changes.items()
            for tree in (change.red_tree, change.fix) * (3 if rows[name].is_task else 1)
        ]
    installs, tests = map(sum, zip(*times, strict=True))
    tasks = sum(row.is_task for row in rows.values())
    print(f"{len(changes)} commits, {tasks} tasks: taskmine {ours:.1f} s; the loop {installs + tests:.1f} s", end=" ")
    print(f"({len(times)} runs, {installs:.1f} s of it installing); ratio {(installs + tests) / ours:.2f}")


if __name__ == "__main__":
    main()
