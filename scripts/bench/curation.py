"""Time `curate` and `review`, through the command line, on many copies of a task set's tasks."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.tasks.records.ledger import Ledger

_FEW_ROLES = 50


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--tasks", default=1000)
def main(taskset: Path, tasks: int) -> None:
    """Time `taskmine curate` and `taskmine review` on a temporary task set. `tasks` is the number of tasks."""
    # The copies are hard links, so they must be on the same file system as the originals.
    with tempfile.TemporaryDirectory(dir=taskset.parent) as folder:
        large = TaskSet(Path(folder))
        _fill_with_copies(TaskSet(taskset), large, tasks)
        _time_command(large, "curate", "curate, no edits")
        _time_command(large, "review", "review")
        # An empty decision is followed by the status, which is `ready` or `review`.
        large.table.write_text(large.table.read_text().replace("\t\tre", "\tkeep\tre"))
        _time_command(large, "curate", "curate, every decision edited")
        for count in (_FEW_ROLES, tasks - _FEW_ROLES):
            large.table.write_text(large.table.read_text().replace("\tholdout\t", "\tdev\t", count))
            _time_command(large, "curate", f"curate, {count} roles edited")


def _fill_with_copies(source: TaskSet, target: TaskSet, count: int) -> None:
    """Put `count` tasks into an empty task set, by copying the tasks of `source` in turn under new ids."""
    originals = [candidate for candidate in Ledger(source.ledger).candidates.values() if candidate.is_task]
    for shared in ("environments", "suites"):
        shutil.copytree(source.root / shared, target.root / shared)
    with TaskSetEditor.open(target) as editor:
        copies = []
        for number in range(count):
            original = originals[number % len(originals)]
            copy = original.model_copy(update={"id": f"{original.id}-{number}"})
            shutil.copytree(source.task(original.id).root, target.task(copy.id).root, copy_function=os.link)
            copies.append(copy)
        editor.ledger.record(copies)


def _time_command(taskset: TaskSet, command: str, label: str) -> None:
    """Run a taskmine command in a new process, and print the label with the seconds that the command took."""
    started = time.monotonic()
    arguments = [sys.executable, "-m", "taskmine", command, "--taskset", str(taskset.root)]
    subprocess.run(arguments, check=True, capture_output=True)
    print(f"{label}: {time.monotonic() - started:.2f} s")


if __name__ == "__main__":
    main()
