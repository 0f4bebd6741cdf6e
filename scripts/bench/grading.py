"""Grade every task of some task sets twice: its solution must pass, and an empty patch must fail."""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

import taskmine


class _GradedPair(NamedTuple):
    """The outcome of grading one task's solution and an empty patch."""

    both_right: bool
    overhead_seconds: float  # How much longer grading the solution took than its tests ran.


def _grade_both(solution_patch: Path, sandbox: str | None) -> _GradedPair:
    """Grade a task's real solution, which should pass, and an empty patch, which should fail.

    `solution_patch` is the path of solution.patch in the task's folder. The details are printed if either verdict is
    wrong.
    """
    task_id = solution_patch.parent.name
    taskset = solution_patch.parents[2]
    started = time.monotonic()
    solution = taskmine.grade(task_id, taskset, patch=solution_patch.read_bytes(), sandbox=sandbox)
    overhead = time.monotonic() - started - (solution.seconds or 0)
    empty = taskmine.grade(task_id, taskset, patch=b"", sandbox=sandbox)
    both_right = solution.passed is True and empty.passed is False
    if not both_right:
        print(task_id, solution.verdict, empty.verdict, solution.detail or empty.detail, solution.messages)
    return _GradedPair(both_right, overhead)


@click.command(help=__doc__)
@click.argument("tasksets", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(tasksets: tuple[Path, ...], sandbox: str | None, jobs: int) -> None:
    """Grade each task's solution and an empty patch, and print how many tasks are graded correctly.

    Exit with 1 unless every solution passes and every empty patch fails.
    """
    patches: list[Path] = []
    for taskset in tasksets:
        patches += taskset.glob("tasks/*/solution.patch")
    with ThreadPoolExecutor(jobs) as pool:
        pairs = list(pool.map(partial(_grade_both, sandbox=sandbox), patches))
    right = sum(pair.both_right for pair in pairs)
    print(f"{right} of {len(pairs)} tasks: the solution passes and an empty patch fails")
    print(f"median time beyond the test run: {statistics.median(pair.overhead_seconds for pair in pairs):.2f} s")
    sys.exit(0 if right == len(pairs) else 1)


if __name__ == "__main__":
    main()
