"""Measures twins (renamed copies of tasks): how many can be made, how much they change, and how long renaming takes."""

import time
from pathlib import Path
from statistics import median

import click

import taskmine
from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import open_taskset
from taskmine.core.tree import File, Tree
from taskmine.perturb.outline.reader import read_outline
from taskmine.perturb.thesaurus import Thesaurus
from taskmine.perturb.twin_renderer import TwinRenderer
from taskmine.perturb.twinning import plan_twin
from taskmine.prompts.evidence import stored_change
from taskmine.tasks.changes.change import Change
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.twins.record import TwinMeasures


def _median_or_zero(values: list[float]) -> float:
    return median(values) if values else 0


def _format_row(name: str, task_count: int, twins: list[TwinMeasures]) -> str:
    """Return one table row that sums up how much `twins` differ from their originals.

    `name` labels the row. `task_count` counts every task that was tried, including the tasks that got no twin.
    """
    names = _median_or_zero([twin.names.changed / twin.names.of for twin in twins])
    source_names = _median_or_zero([twin.source_names.changed / twin.source_names.of for twin in twins])
    with_new_package = sum(1 for twin in twins if twin.packages)
    with_new_solution = sum(1 for twin in twins if twin.solution_lines.changed)
    weak = sum(1 for twin in twins if twin.weak)
    leftovers = _median_or_zero([twin.leftovers for twin in twins])
    return (
        f"{name:20} {len(twins):3} of {task_count:3} | {names:4.0%}  {source_names:4.0%} | "
        f"{with_new_package:3} | {with_new_solution:3} | {weak:3} | {leftovers:.0f}"
    )


@click.group()
def main() -> None:
    """Run a benchmark of twins, which are copies of tasks with renamed identifiers."""


@main.command()
@click.argument("tasksets", nargs=-1, type=click.Path(path_type=Path))
@click.option("--first", type=int, help="Only so many tasks of each, by id.")
def shares(tasksets: tuple[Path, ...], first: int | None) -> None:
    """Make a twin (a renamed copy) of each task in TASKSETS.

    Print how many twins were made, and how much the twins differ from their originals.
    """
    print("twins | median names renamed, and without tests | package | solution changed | weak | median leftovers")
    task_count = 0
    all_twins: list[TwinMeasures] = []
    for folder in tasksets:
        results = taskmine.twin(open_taskset(folder).task_ids()[:first], folder)
        twins = [result.measures for result in results if result.measures]
        refusals = [result.reason for result in results if result.reason]
        print(_format_row(folder.name, len(results), twins), *refusals, sep="\n  ", flush=True)
        task_count += len(results)
        all_twins += twins
    print(_format_row("all", task_count, all_twins))


def _multiply(tree: Tree, count: int) -> Tree:
    """Return a larger `tree` that holds each Python file `count` times.

    Each copy ends in a different comment, so that a cache cannot treat the copies as one file.
    """
    code = {path: file.read() for path, file in tree.items() if path.endswith(".py")}
    larger = dict(tree)
    for number in range(1, count):
        for path, data in code.items():
            larger[f"copy{number}/{path}"] = File.of(data + b"# %d\n" % number)
    return larger


@main.command()
@click.argument("folder", type=click.Path(path_type=Path))
def speed(folder: Path) -> None:
    """Print how long it takes to rename the identifiers in a task set's first task.

    The renaming is then timed again on ten times as much Python code.
    """
    taskset = open_taskset(folder)
    stored = StoredTask.load(taskset, taskset.task_ids()[0])
    sandbox = open_sandbox(taskset, None)
    settings = taskset.settings().for_repository(stored.task.source)
    setup = Grader(sandbox, stored, settings).setup
    change = stored_change(stored, settings)
    # The first plan also scans the environment's libraries, which is cached and is not what is being timed.
    plan_twin(sandbox, setup, change, Thesaurus(), 1)
    for count in (1, 10):
        large = Change(_multiply(change.start, count), _multiply(change.fix, count), settings)
        lines = sum(file.read().count(b"\n") for path, file in large.start.items() if path.endswith(".py"))
        read_outline.cache_clear()
        began = time.perf_counter()
        planner = plan_twin(sandbox, setup, large, Thesaurus(), 1)
        renderer = TwinRenderer(planner, planner.plan())
        renderer.tree(large.start)
        renderer.tree(large.fix)
        seconds = time.perf_counter() - began
        print(f"{lines:,} lines of Python: {seconds:.2f} s, or {20_000 * seconds / lines:.2f} s for 20,000.")


if __name__ == "__main__":
    main()
