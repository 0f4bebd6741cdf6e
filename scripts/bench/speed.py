"""Time a harvest and another tool on the same commits, and compare the fail_to_pass and pass_to_pass tests they find.

COMMITS is a file with one commit a line. BASELINE is the other tool's command. It must validate those commits and
print, for each, a JSON line with `commit`, `fail_to_pass` and `pass_to_pass`. An untimed harvest first builds the
environments. Its results and its compiled bytecode are thrown away before the timed harvest.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click

import taskmine
from taskmine.core import cache
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.ledger import Candidate, Ledger

# The harvest runs in a process of its own, which prints its peak memory in KB.
_HARVEST = """
import resource, sys, taskmine
taskmine.harvest(sys.argv[1], sys.argv[2], sandbox=sys.argv[3], jobs=int(sys.argv[4]), commits=sys.argv[5:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def _run_timed(command: list[str]) -> tuple[float, str]:
    """Run a command, and return the seconds that it took and its output."""
    started = time.monotonic()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.monotonic() - started, output


def _print_differences(taskset: Path, row: Candidate, baseline: dict[str, Any]) -> None:
    """Print any disagreement between taskmine and another tool about a commit's fail_to_pass and pass_to_pass tests.

    `row` is taskmine's result for the commit, and `baseline` is the other tool's result.
    """
    commit = row.commit[:8]
    if not row.is_task:
        if baseline["fail_to_pass"]:
            print(f"{commit}: {row.code}, but a task for the baseline")
        return
    task = taskmine.load_task(row.id, taskset)
    for name in ("fail_to_pass", "pass_to_pass"):
        ours = set(getattr(task, name))
        theirs = set(baseline[name])
        for who, extra in (("taskmine", ours - theirs), ("the baseline", theirs - ours)):
            if extra:
                print(f"{commit}: {len(extra)} {name} only for {who}, such as {min(extra)}")


@click.command(help=__doc__)
@click.argument("repo")
@click.argument("commits", type=click.Path(path_type=Path))
@click.argument("baseline", nargs=-1, required=True)
@click.option("--sandbox", required=True)
@click.option("--jobs", default=2)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder for the task set.")
def main(repo: str, commits: Path, baseline: tuple[str, ...], sandbox: str, jobs: int, out: Path) -> None:
    """Time a harvest and the `baseline` command on the same commits, and print the times and their ratio.

    Any disagreement about a commit's fail_to_pass or pass_to_pass tests is printed too.
    """

    def harvest(taskset: Path) -> tuple[float, str]:
        arguments = [repo, str(taskset), sandbox, str(jobs), *commits.read_text().split()]
        return _run_timed([sys.executable, "-c", _HARVEST, *arguments])

    with tempfile.TemporaryDirectory() as warm_up:
        harvest(Path(warm_up))
    shutil.rmtree(cache.root() / "bytecode")
    ours, kilobytes = harvest(out)
    theirs, baseline_output = _run_timed(list(baseline))
    print(f"taskmine {ours:.1f} s and {int(kilobytes) >> 10} MB; baseline {theirs:.1f} s; ratio {theirs / ours:.2f}")
    rows = {row.commit: row for row in Ledger(TaskSet(out).ledger).candidates.values()}
    for expected in map(json.loads, baseline_output.splitlines()):
        _print_differences(out, rows[expected["commit"]], expected)


if __name__ == "__main__":
    main()
