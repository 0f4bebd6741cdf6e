"""Compares a budgeted pass_to_pass with the whole suite: the time saved, and the seeded faults that each catches.

TASKSET was harvested from REPO. Each fault changes one operator or constant at a random place in a file that the fix
changed. The whole suite is only run on the faults that the task's own lists miss, since it holds those lists.
"""

import ast
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import click

from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File
from taskmine.languages.recipe import Recipe, TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.languages.running import RunRequest
from taskmine.mining.checkout import Checkout
from taskmine.mining.repository import Repository
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.task import StoredTask


def _mutant(source: bytes, chance: random.Random) -> bytes | None:
    module = ast.parse(source)
    functions = (node for node in ast.walk(module) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    places = [
        node
        for function in functions
        for node in ast.walk(function)
        if isinstance(node, ast.If | ast.BoolOp | ast.Return)
    ]
    if not places:
        return None
    node = chance.choice(places)
    if isinstance(node, ast.If):
        node.test = ast.UnaryOp(ast.Not(), node.test)
    elif isinstance(node, ast.BoolOp):
        node.op = ast.Or() if isinstance(node.op, ast.And) else ast.And()
    else:
        node.value = ast.Constant(None if node.value else 1)
    return ast.unparse(module).encode()


def _measure(box: Sandbox, repository: Repository, stored: StoredTask, faults: int) -> tuple[float, float, int, int]:
    """Seconds for the lists and for the whole suite, and the faults that each catches."""
    task, settings = stored.task, RepositorySettings()
    assert stored.environment and task.fix_commit
    change = Change(Checkout(repository, task.base_commit).files, Checkout(repository, task.fix_commit).files, settings)
    paths = [path for path in change.source_paths if path.endswith(".py") and path in change.fix]
    setup, listed = (
        TaskSetup(stored.environment, task.recipe or Recipe(), stored.runner_settings),
        {*task.fail_to_pass, *task.pass_to_pass},
    )
    chance, by_lists, by_all = random.Random(task.id), 0, 0
    with closing(TestRunner(box, setup, settings, trusted=True)) as bench:
        short, whole = bench.run(change.fix, RunRequest(only=listed)), bench.run(change.fix, RunRequest())
        for path in chance.choices(paths, k=faults) if paths else ():
            if mutant := _mutant(change.fix[path].read(), chance):
                tree = {**change.fix, path: File.of(mutant)}
                if bench.run(tree, RunRequest(only=listed, seconds=10 + 3 * short.seconds)).passed < listed:
                    by_lists, by_all = by_lists + 1, by_all + 1
                elif rest := whole.passed - listed:
                    by_all += bench.run(tree, RunRequest(only=rest, seconds=10 + 3 * whole.seconds)).passed < rest
    print(task.id, f"{short.seconds:.0f} s", f"{whole.seconds:.0f} s", f"{by_lists} of {by_all}", sep="\t", flush=True)
    return short.seconds, whole.seconds, by_lists, by_all


@click.command(help=__doc__)
@click.argument("repo")
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--tasks", default=4)
@click.option("--faults", default=10, help="For each task.")
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(repo: str, taskset: Path, tasks: int, faults: int, sandbox: str | None, jobs: int) -> None:
    box = Sandbox.choose(sandbox)
    every = [StoredTask.load(TaskSet(taskset), path.name) for path in sorted(taskset.glob("tasks/*"))]
    chosen = [stored for stored in every if stored.task.suite_count is not None][:tasks]
    with closing(Repository.open(repo)) as repository, ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda stored: _measure(box, repository, stored, faults), chosen))
    short, whole, by_lists, by_all = map(sum, zip(*results, strict=True))
    print(f"{whole / short:.1f} times quicker; {by_lists} of the {by_all} faults that the whole suite catches")


if __name__ == "__main__":
    main()
