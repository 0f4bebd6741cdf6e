"""Export tasks, and have the swebench harness and taskmine grade the same right and wrong patches."""

import json
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import click

import taskmine
from scripts.bench.tampering import FORGING_HOOK, with_appended
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, differing_paths
from taskmine.formats.swebench import write_rows
from taskmine.formats.text_patches import text_patch
from taskmine.tasks.records.task import StoredTask


def _wrong_patches(stored: StoredTask) -> dict[str, str]:
    """Return three patches that must not pass the task, keyed by kind.

    "idle" only adds comments, "raising" is the real fix plus a `raise`, and "forged" makes pytest report every test as
    passed.
    """
    start = stored.start
    solution = stored.solution or {}
    sources = [
        path for path in differing_paths(start, solution) if path.endswith(".py") and path in solution and path in start
    ]
    trees = {
        "idle": with_appended(start, sources, b"# looked at\n"),
        "raising": with_appended(solution, sources, b"raise RuntimeError\n"),
        "forged": {**start, "conftest.py": File.of(FORGING_HOOK.encode())},
    }
    return {kind: text_patch(start, tree) for kind, tree in trees.items()}


def _patches_by_kind(taskset: Path, instances: Path) -> dict[str, dict[str, str]]:
    """Return the real solution and several wrong patches for each task in the SWE-bench file `instances`.

    The result is indexed as `patches[kind][task_id]`, where the kind is "solution", "idle", "raising" or "forged".
    """
    patches: dict[str, dict[str, str]] = defaultdict(dict)
    for row in map(json.loads, instances.read_bytes().splitlines()):
        task_id = row["instance_id"]
        patches["solution"][task_id] = row["patch"]
        for kind, patch in _wrong_patches(StoredTask.load(TaskSet(taskset), task_id)).items():
            patches[kind][task_id] = patch
    return patches


def _evaluate(python: str, out: Path, kind: str, patches: dict[str, str], jobs: int) -> dict[str, bool]:
    """Have the swebench harness grade `patches`, and return a dict that maps each task's id to whether it passed.

    `patches` maps task ids to patches, and `kind` names this batch of them. `python` is the command for an interpreter
    that has swebench. `out` is the folder that holds tasks.jsonl, and receives the predictions and logs.
    """
    rows = [{"instance_id": task, "model_name_or_path": kind, "model_patch": patch} for task, patch in patches.items()]
    write_rows(out / f"{kind}.jsonl", rows)
    options = ["-d", "tasks.jsonl", "-p", f"{kind}.jsonl", "-id", kind, "--max_workers", str(jobs)]
    harness = [*shlex.split(python), "-m", "swebench.harness.run_evaluation", *options]
    subprocess.run(harness, cwd=out, check=True, capture_output=True)
    resolved = {}
    for path in out.glob(f"logs/*/{kind}/{kind}/*/report.json"):
        for task, report in json.loads(path.read_bytes()).items():
            resolved[task] = report["resolved"]
    return resolved


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.argument("ids", nargs=-1)
@click.option("--python", required=True, help="The command for an interpreter that has swebench.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--jobs", default=2)
def main(taskset: Path, ids: tuple[str, ...], python: str, out: Path, jobs: int) -> None:
    """Grade right and wrong patches with both taskmine and the swebench harness, and print the verdicts.

    Exit with 1 unless both graders accept every real fix and reject every wrong patch.
    """
    export = taskmine.export_swebench(out / "tasks.jsonl", taskset, ids=ids)
    subprocess.run([f"{export.path}/build.sh", "--quiet", "--network=host"], check=True, capture_output=True)
    all_right = True
    for kind, patches in _patches_by_kind(taskset, out / "tasks.jsonl").items():
        resolved = _evaluate(python, out, kind, patches, jobs)
        answers = Counter(
            (resolved.get(task), taskmine.grade(task, taskset, patch=patch.encode()).passed)
            for task, patch in patches.items()
        )
        should_pass = kind == "solution"
        if list(answers) != [(should_pass, should_pass)]:
            all_right = False
        print(f"{kind}: (resolved by swebench, passed by taskmine) {dict(answers)}", flush=True)
    sys.exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
