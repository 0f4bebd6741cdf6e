"""Grades every task of some task sets twice: its solution must pass, and an empty patch must fail."""

import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

import taskmine


@click.command(help=__doc__)
@click.argument("tasksets", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(tasksets: tuple[Path, ...], sandbox: str | None, jobs: int) -> None:
    overheads = []

    def both(patch: Path) -> tuple[bool | None, bool | None]:
        task_id, taskset, started = patch.parent.name, patch.parents[2], time.monotonic()
        solved = taskmine.grade(task_id, taskset, patch=patch.read_bytes(), sandbox=sandbox)
        overheads.append(time.monotonic() - started - (solved.seconds or 0))
        idle = taskmine.grade(task_id, taskset, patch=b"", sandbox=sandbox)
        if not solved.passed or idle.passed is not False:
            print(task_id, solved.verdict, idle.verdict, solved.detail or idle.detail, solved.messages)
        return solved.passed, idle.passed

    with ThreadPoolExecutor(jobs) as pool:
        results = Counter(pool.map(both, [path for home in tasksets for path in home.glob("tasks/*/solution.patch")]))
    print(f"{results[True, False]} of {results.total()} tasks: the solution passes and an empty patch fails")
    print(f"median time beyond the test run: {statistics.median(overheads):.2f} s")
    sys.exit(results[True, False] != results.total())


if __name__ == "__main__":
    main()
