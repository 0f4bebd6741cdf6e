"""Time the Harbor and SWE-bench exports of a large task set, and compare them with a plain copy of its folder.

The large task set is made by copying the tasks of TASKSET under new ids.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import click

import taskmine
from taskmine.core import documents
from taskmine.core.taskset import TaskSet


def _enlarge(source: TaskSet, folder: Path, count: int) -> None:
    """Make a task set of `count` tasks in `folder`, by copying the source's tasks in turn."""
    large = TaskSet(folder)
    shutil.copytree(source.root / "environments", folder / "environments")
    for number, task_id in zip(range(count), cycle(source.task_ids())):
        copy = large.task(f"{task_id}-{number}")
        shutil.copytree(source.task(task_id).root, copy.root, symlinks=True)
        documents.amend(copy.record, {"id": copy.root.name})
    taskmine.curate(folder)


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--tasks", "count", default=200)
def main(taskset: Path, count: int) -> None:
    """Print the time and peak memory needed to export `count` tasks to Harbor and to SWE-bench.

    For comparison, the time to copy the task set's folder is printed first.
    """
    with tempfile.TemporaryDirectory() as scratch:
        large = Path(scratch, "taskset")
        _enlarge(TaskSet(taskset), large, count)
        started = time.monotonic()
        shutil.copytree(large, Path(scratch, "copy"), symlinks=True)
        copying = time.monotonic() - started
        print(f"copying {count} tasks: {copying:.1f} s")
        for kind, target in (("harbor", "harbor"), ("swebench", "tasks.jsonl")):
            command = [sys.executable, "-m", "taskmine", "export", kind, target, "--all"]
            started = time.monotonic()
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            seconds = time.monotonic() - started
            peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
            print(f"export {kind}: {seconds:.1f} s, {seconds / copying:.0f} times as long; peak so far {peak_mb} MB")


if __name__ == "__main__":
    main()
