"""Compare the time of a harvest with its floor: the time that plain pytest needs for the same test runs.

A commit that becomes a task needs four runs of the whole suite, and two runs of the fail_to_pass tests. Any other
candidate commit needs one run of the test files that it touches. pytest is timed with its bytecode already compiled.
Both the harvest and pytest run two jobs at a time.
"""

import shlex
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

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


class _PytestSeconds(NamedTuple):
    """The seconds that plain pytest takes on a task's fixed code, for the whole suite and for fail_to_pass alone."""

    whole_suite: float
    fail_to_pass: float


def _time_plain_pytest(folder: Path, task_id: str) -> _PytestSeconds:
    """Time plain pytest in a sandbox: once on a task's whole suite, and once on only the fail_to_pass tests.

    A parametrised test runs with all of its parameters.
    """
    taskset = open_taskset(folder)
    stored = StoredTask.load(taskset, task_id)
    sandbox = open_sandbox(taskset, None)
    settings = taskset.settings().for_repository(stored.task.source)
    setup = Grader(sandbox, stored, settings).setup
    with closing(TestRunner(sandbox, setup, settings, trusted=False)) as runner:
        staged = runner.stage(stored_change(stored, settings).fix)
    functions = shlex.join({test.partition("[")[0] for test in stored.task.fail_to_pass})
    command = f"cd repo; {_PYTEST}"
    with sandbox.open(staged.spec) as session:
        session.lay(staged.files)
        session.run(command, staged.variables)  # This run compiles the bytecode, so that the timed ones are warm.
        whole_suite = session.run(command, staged.variables)
        fail_to_pass = session.run(f"{command} {functions}", staged.variables)
    return _PytestSeconds(whole_suite.seconds, fail_to_pass.seconds)


@click.command(help=__doc__)
@click.argument("repo")
@click.option("--last", default=30)
def main(repo: str, last: int) -> None:
    """Time a harvest, and print how many times longer it takes than plain pytest needs for the same test runs.

    An untimed harvest builds the test environments first.
    """
    with tempfile.TemporaryDirectory() as scratch:
        taskmine.harvest(repo, Path(scratch, "warm-up"), last=last)
        shutil.rmtree(cache.root() / "bytecode")
        folder = Path(scratch, "timed")
        began = time.perf_counter()
        summary = taskmine.harvest(repo, folder, last=last, jobs=JOBS)
        seconds = time.perf_counter() - began
        with ThreadPoolExecutor(JOBS) as pool:
            plain = list(pool.map(partial(_time_plain_pytest, folder), summary.task_ids))
    for_tasks = sum(4 * times.whole_suite + 2 * times.fail_to_pass for times in plain)
    # The quickest run of any task's fail_to_pass tests stands for the one run of each rejected candidate.
    for_rejected = (summary.candidates - summary.tasks) * min(times.fail_to_pass for times in plain)
    floor = (for_tasks + for_rejected) / JOBS
    print(f"{summary.tasks} of {summary.candidates} are tasks: {seconds:.1f} s, {seconds / floor:.2f} times the floor.")


if __name__ == "__main__":
    main()
