"""Times both exports of a task set whose tasks are copied under new ids up to a count, against copying its folders."""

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


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--tasks", "count", default=200)
def main(taskset: Path, count: int) -> None:
    source = TaskSet(taskset)
    with tempfile.TemporaryDirectory() as scratch:
        large = TaskSet(Path(scratch, "taskset"))
        shutil.copytree(taskset / "environments", large.root / "environments")
        for number, task_id in zip(range(count), cycle(source.task_ids())):
            copy = large.task(f"{task_id}-{number}")
            shutil.copytree(source.task(task_id).root, copy.root, symlinks=True)
            documents.amend(copy.record, {"id": copy.root.name})
        taskmine.curate(large.root)
        started = time.monotonic()
        shutil.copytree(large.root, Path(scratch, "copy"), symlinks=True)
        copying = time.monotonic() - started
        print(f"copying {count} tasks: {copying:.1f} s")
        for kind, target in (("harbor", "harbor"), ("swebench", "tasks.jsonl")):
            command = [sys.executable, "-m", "taskmine", "export", kind, target, "--all"]
            started = time.monotonic()
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            seconds, peak = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
            print(f"export {kind}: {seconds:.1f} s, {seconds / copying:.0f} times as long; peak so far {peak} MB")


if __name__ == "__main__":
    main()
