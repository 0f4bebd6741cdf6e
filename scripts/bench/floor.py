"""A harvest beside its floor: the time that plain pytest needs, warm, for the runs that the design requires.

A task takes four whole runs and two of its fail_to_pass tests; any other candidate, one run of its touched files.
Both sides run two at a time.
"""

import shlex
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import click

import taskmine
from taskmine.api.machines import open_sandbox
from taskmine.api.tasksets import open_taskset
from taskmine.core import cache
from taskmine.languages.runner import TestRunner
from taskmine.prompts.evidence import stored_change
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask

JOBS = 2
_PYTEST = "python -m pytest -q --continue-on-collection-errors"


def plain_seconds(folder: Path, task_id: str) -> tuple[float, float]:
    """For the whole suite, and for the files of fail_to_pass narrowed to those functions."""
    home = open_taskset(folder)
    stored, sandbox = StoredTask.load(home, task_id), open_sandbox(home, None)
    settings = home.settings().for_repository(stored.task.source)
    setup = Grader(sandbox, stored, settings).setup
    with closing(TestRunner(sandbox, setup, settings, False)) as bench:
        stage = bench.stage(stored_change(stored, settings).fix)
    narrow = shlex.join({test.partition("[")[0] for test in stored.task.fail_to_pass})
    with sandbox.open(stage.spec) as session:
        session.lay(stage.files)
        runs = [session.run(f"cd repo; {_PYTEST} {only}", stage.variables) for only in ("", "", narrow)]
    return runs[1].seconds, runs[2].seconds


@click.command(help=__doc__)
@click.argument("repo")
@click.option("--last", default=30)
def main(repo: str, last: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        taskmine.harvest(repo, Path(scratch, "warm-up"), last=last)
        shutil.rmtree(cache.root() / "bytecode")
        began, folder = time.perf_counter(), Path(scratch, "timed")
        summary = taskmine.harvest(repo, folder, last=last, jobs=JOBS)
        seconds = time.perf_counter() - began
        with ThreadPoolExecutor(JOBS) as pool:
            plain = list(pool.map(partial(plain_seconds, folder), summary.task_ids))
    others = (summary.candidates - summary.tasks) * min(narrow for _, narrow in plain)
    floor = (sum(4 * whole + 2 * narrow for whole, narrow in plain) + others) / JOBS
    print(f"{summary.tasks} of {summary.candidates} are tasks: {seconds:.1f} s, {seconds / floor:.2f} times the floor.")


if __name__ == "__main__":
    main()
