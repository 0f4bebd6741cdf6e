"""Times `curate` and `review`, through the command line, on copies of a task set's tasks."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

import click

from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from taskmine.tasks.records.ledger import Ledger


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--tasks", default=1000)
def main(taskset: Path, tasks: int) -> None:
    originals = [row for row in Ledger(TaskSet(taskset).ledger).candidates.values() if row.is_task]
    with tempfile.TemporaryDirectory(dir=taskset.parent) as folder:
        copy = TaskSet(Path(folder))
        for shared in ("environments", "suites"):
            shutil.copytree(taskset / shared, copy.root / shared)
        with TaskSetEditor.open(copy) as editor:
            rows = [(row, f"{row.id}-{number}") for number, row in zip(range(tasks), cycle(originals))]
            for row, name in rows:
                shutil.copytree(taskset / "tasks" / row.id, copy.task(name).root, copy_function=os.link)
            editor.ledger.record(row.model_copy(update={"id": name}) for row, name in rows)

        def timed(label: str, command: str) -> None:
            started = time.monotonic()
            subprocess.run(
                [sys.executable, "-m", "taskmine", command, "--taskset", folder], check=True, capture_output=True
            )
            print(f"{label}: {time.monotonic() - started:.2f} s")

        timed("curate, no edits", "curate")
        timed("review", "review")
        copy.table.write_text(copy.table.read_text().replace("\t\tre", "\tkeep\tre"))
        timed("curate, every decision edited", "curate")
        for count in (50, tasks - 50):
            copy.table.write_text(copy.table.read_text().replace("\tholdout\t", "\tdev\t", count))
            timed(f"curate, {count} roles edited", "curate")


if __name__ == "__main__":
    main()
