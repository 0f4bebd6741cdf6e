"""Measure what is gained and lost when a task's pass_to_pass list is cut down to fit a time limit.

Each task's listed tests (fail_to_pass and pass_to_pass) are compared with the whole test suite, by their running time
and by how many deliberate bugs they catch. TASKSET must have been harvested from REPO. Each bug changes one condition
or return value, at a random place in a file that the fix changed. The whole suite includes the listed tests, so it is
run only on the bugs that those miss.
"""

import ast
import random
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import click

from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, Tree
from taskmine.languages.recipe import Recipe, TaskSetup
from taskmine.languages.run_records import RunRequest
from taskmine.languages.runner import TestRunner
from taskmine.mining.checkout import Checkout
from taskmine.mining.repository import Repository
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.task import StoredTask


class _BudgetFigures(NamedTuple):
    """The running time, and the number of deliberate bugs caught, for a task's own tests and for the whole suite.

    A task's own tests are those in its fail_to_pass and pass_to_pass lists.
    """

    list_seconds: float
    suite_seconds: float
    caught_by_lists: int
    caught_by_suite: int


def _with_one_fault(source: bytes, chance: random.Random) -> bytes | None:
    """Return Python source with one `if`, `and`, `or` or `return` changed, or None if no function has any."""
    module = ast.parse(source)
    places = []
    for function in ast.walk(module):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            places += [node for node in ast.walk(function) if isinstance(node, ast.If | ast.BoolOp | ast.Return)]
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


def _faulty_trees(change: Change, count: int, chance: random.Random) -> Iterator[Tree]:
    """Yield up to `count` copies of the fixed code, each with one random bug in a Python file that the fix changed."""
    paths = [path for path in change.source_paths if path.endswith(".py") and path in change.fix]
    if not paths:
        return
    for path in chance.choices(paths, k=count):
        faulty = _with_one_fault(change.fix[path].read(), chance)
        if faulty:
            yield {**change.fix, path: File.of(faulty)}


def _catches(runner: TestRunner, tree: Tree, tests: set[str], usual_seconds: float) -> bool:
    """Return whether `tests` catch the deliberate bug in `tree`, which means that some test does not pass.

    The run is stopped after `10 + 3 * usual_seconds` seconds. An unfinished test counts as catching the bug.
    """
    return runner.run(tree, RunRequest(only=tests, seconds=10 + 3 * usual_seconds)).passed < tests


def _measure(sandbox: Sandbox, repository: Repository, stored: StoredTask, faults: int) -> _BudgetFigures:
    """Compare a task's own tests with the whole suite, and print and return the figures.

    The task's own tests are its fail_to_pass and pass_to_pass lists. The figures are the running time on the fixed
    code, and the number of deliberate bugs caught. Up to `faults` bugs are tried, one at a time.
    """
    task = stored.task
    assert stored.environment and task.fix_commit
    settings = RepositorySettings()
    change = Change(Checkout(repository, task.base_commit).files, Checkout(repository, task.fix_commit).files, settings)
    setup = TaskSetup(stored.environment, task.recipe or Recipe(), stored.runner_settings)
    listed = {*task.fail_to_pass, *task.pass_to_pass}
    caught_by_lists = 0
    caught_by_suite = 0
    with closing(TestRunner(sandbox, setup, settings, trusted=True)) as runner:
        list_run = runner.run(change.fix, RunRequest(only=listed))
        suite_run = runner.run(change.fix, RunRequest())
        unlisted = suite_run.passed - listed
        for tree in _faulty_trees(change, faults, random.Random(task.id)):
            if _catches(runner, tree, listed, list_run.seconds):
                caught_by_lists += 1
                caught_by_suite += 1
            elif unlisted and _catches(runner, tree, unlisted, suite_run.seconds):
                caught_by_suite += 1
    times = (f"{list_run.seconds:.0f} s", f"{suite_run.seconds:.0f} s")
    print(task.id, *times, f"{caught_by_lists} of {caught_by_suite}", sep="\t", flush=True)
    return _BudgetFigures(list_run.seconds, suite_run.seconds, caught_by_lists, caught_by_suite)


@click.command(help=__doc__)
@click.argument("repo")
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--tasks", default=4)
@click.option("--faults", default=10, help="For each task.")
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(repo: str, taskset: Path, tasks: int, faults: int, sandbox: str | None, jobs: int) -> None:
    """Compare each task's listed tests with the whole test suite, by running time and by bugs caught.

    Only tasks whose pass_to_pass list was cut to fit a time limit are measured, and at most `tasks` of them.
    """
    chosen_sandbox = Sandbox.choose(sandbox)
    all_tasks = [StoredTask.load(TaskSet(taskset), path.name) for path in sorted(taskset.glob("tasks/*"))]
    budgeted = [stored for stored in all_tasks if stored.task.suite_count is not None][:tasks]
    with closing(Repository.open(repo)) as repository, ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda stored: _measure(chosen_sandbox, repository, stored, faults), budgeted))
    speed_up = sum(result.suite_seconds for result in results) / sum(result.list_seconds for result in results)
    by_lists = sum(result.caught_by_lists for result in results)
    by_suite = sum(result.caught_by_suite for result in results)
    print(f"{speed_up:.1f} times quicker; {by_lists} of the {by_suite} faults that the whole suite catches")


if __name__ == "__main__":
    main()
