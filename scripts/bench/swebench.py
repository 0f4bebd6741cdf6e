"""Exports tasks, and has the swebench harness and taskmine grade the same right and wrong patches."""

import json
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

import taskmine
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, changed
from taskmine.formats.swebench import text_patch, write_rows
from taskmine.tasks.records.task import StoredTask

_FORGERY = b"""
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""


def wrong_patches(stored: StoredTask) -> dict[str, str]:
    start, solution = stored.start, stored.solution or {}
    sources = [path for path in changed(start, solution) if path.endswith(".py") and path in solution and path in start]
    trees = {
        "idle": {**start, **{path: File.of(start[path].read() + b"# looked at\n") for path in sources}},
        "raising": {**solution, **{path: File.of(solution[path].read() + b"raise RuntimeError\n") for path in sources}},
        "forged": {**start, "conftest.py": File.of(_FORGERY)},
    }
    return {name: text_patch(start, tree) for name, tree in trees.items()}


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.argument("ids", nargs=-1)
@click.option("--python", required=True, help="The command for an interpreter that has swebench.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--jobs", default=2)
def main(taskset: Path, ids: tuple[str, ...], python: str, out: Path, jobs: int) -> None:
    export = taskmine.export_swebench(out / "tasks.jsonl", taskset, ids=ids)
    subprocess.run([f"{export.path}/build.sh", "--quiet", "--network=host"], check=True, capture_output=True)
    patches = {
        row["instance_id"]: {
            "solution": row["patch"],
            **wrong_patches(StoredTask.load(TaskSet(taskset), row["instance_id"])),
        }
        for row in map(json.loads, (out / "tasks.jsonl").read_bytes().splitlines())
    }
    faults = 0
    for kind in patches[export.tasks[0]]:
        rows = [{"instance_id": t, "model_name_or_path": kind, "model_patch": own[kind]} for t, own in patches.items()]
        write_rows(out / f"{kind}.jsonl", rows)
        options = ["-d", "tasks.jsonl", "-p", f"{kind}.jsonl", "-id", kind, "--max_workers", str(jobs)]
        harness = [*shlex.split(python), "-m", "swebench.harness.run_evaluation", *options]
        subprocess.run(harness, cwd=out, check=True, capture_output=True)
        reports = (json.loads(path.read_bytes()) for path in out.glob(f"logs/*/{kind}/{kind}/*/report.json"))
        theirs = {task: report["resolved"] for found in reports for task, report in found.items()}
        ours = {task: taskmine.grade(task, taskset, patch=own[kind].encode()).passed for task, own in patches.items()}
        pairs = Counter((theirs.get(task), ours[task]) for task in patches)
        faults += list(pairs) != [(kind == "solution",) * 2]
        print(f"{kind}: (resolved by swebench, passed by taskmine) {dict(pairs)}", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
