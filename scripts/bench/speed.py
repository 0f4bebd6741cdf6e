"""Times a harvest beside a baseline on the same commits, in one run, and compares their lists.

COMMITS has one commit a line. BASELINE is a command that validates them and prints, for each, a JSON line with
`commit`, `fail_to_pass` and `pass_to_pass`. Environments are built first; verdicts and bytecode are then thrown away.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

import taskmine
from taskmine.core import cache
from taskmine.core.taskset import TaskSet
from taskmine.tasks.records.ledger import Ledger

_HARVEST = """
import resource, sys, taskmine
taskmine.harvest(sys.argv[1], sys.argv[2], sandbox=sys.argv[3], jobs=int(sys.argv[4]), commits=sys.argv[5:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def _timed(command: list[str]) -> tuple[float, str]:
    started = time.monotonic()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return time.monotonic() - started, output


@click.command(help=__doc__)
@click.argument("repo")
@click.argument("commits", type=click.Path(path_type=Path))
@click.argument("baseline", nargs=-1, required=True)
@click.option("--sandbox", required=True)
@click.option("--jobs", default=2)
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder for the task set.")
def main(repo: str, commits: Path, baseline: tuple[str, ...], sandbox: str, jobs: int, out: Path) -> None:
    def harvest(taskset: object) -> tuple[float, str]:
        return _timed(
            [sys.executable, "-c", _HARVEST, repo, str(taskset), sandbox, str(jobs), *commits.read_text().split()]
        )

    with tempfile.TemporaryDirectory() as warm_up:
        harvest(warm_up)
    shutil.rmtree(cache.root() / "bytecode")
    ours, memory = harvest(out)
    theirs, lines = _timed(list(baseline))
    print(f"taskmine {ours:.1f} s and {int(memory) >> 10} MB; baseline {theirs:.1f} s; ratio {theirs / ours:.2f}")
    rows = {row.commit: row for row in Ledger(TaskSet(out).ledger).candidates.values()}
    for expected in map(json.loads, lines.splitlines()):
        row = rows[expected["commit"]]
        if not row.is_task:
            if expected["fail_to_pass"]:
                print(f"{row.commit[:8]}: {row.code}, but a task for the baseline")
            continue
        task = taskmine.load_task(row.id, out)
        for name in ("fail_to_pass", "pass_to_pass"):
            mine, other = set(getattr(task, name)), set(expected[name])
            for who, extra in (("taskmine", mine - other), ("the baseline", other - mine)):
                if extra:
                    print(f"{row.commit[:8]}: {len(extra)} {name} only for {who}, such as {min(extra)}")


if __name__ == "__main__":
    main()
