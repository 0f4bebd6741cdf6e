"""Imports HumanEval, grades right and wrong solutions to every task, and has Harbor's own model read the export."""

import math
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

import taskmine
from taskmine.core.patches import make_patch
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File
from taskmine.runs.statistics import pass_at_k
from taskmine.tasks.records.task import StoredTask

BODIES = {
    "reference": None,
    "constant": b"    return 0\n",
    "raising": b"    raise ValueError\n",
    "never-ending": b"    import time\n    while True:\n        time.sleep(1)\n",
}
_READ = """import sys
from pathlib import Path
from harbor.models.task.task import Task
configs = [Task(path.parent).config for path in Path(sys.argv[1]).glob("*/task.toml")]
print(sum(c.environment.network_mode == c.verifier.environment.network_mode == "no-network" for c in configs))
"""


def verdict(taskset: Path, body: bytes | None, task_id: str) -> str:
    stored = StoredTask.load(TaskSet(taskset), task_id)
    attempt = {path: File.of(file.read() + body) for path, file in stored.start.items()} if body else stored.solution
    return taskmine.grade(task_id, taskset, patch=make_patch(stored.start, attempt or {})).verdict


def estimator_gap() -> float:
    """The most that our pass@k differs from the product in the HumanEval paper, for up to 200 attempts."""
    cases = ((n, c, k) for n in range(1, 201) for c in range(n + 1) for k in (1, 2, 5, 10, 100) if k <= n)
    return max(abs(pass_at_k(n, c, k) - 1 + math.prod(1 - k / i for i in range(n - c + 1, n + 1))) for n, c, k in cases)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path))
@click.option("--python", "pythons", multiple=True, help="An interpreter that has Harbor.")
@click.option("--kind", "kinds", multiple=True, default=tuple(BODIES), type=click.Choice(tuple(BODIES)))
@click.option("--jobs", default=2)
def main(file: Path, out: Path, pythons: tuple[str, ...], kinds: tuple[str, ...], jobs: int) -> None:
    taskset, faults = out / "taskset", 0
    ids = taskmine.import_humaneval(file, taskset, accept_license="MIT").tasks
    for kind in kinds:
        with ThreadPoolExecutor(jobs * (8 if kind == "never-ending" else 1)) as pool:  # those only sleep
            verdicts = Counter(pool.map(partial(verdict, taskset, BODIES[kind]), ids))
        faults += verdicts["error"] or verdicts["passed"] != (len(ids) if kind == "reference" else 0)
        print(f"{kind}: {dict(verdicts)}", flush=True)
    export = taskmine.export_harbor(out / "harbor", taskset, overwrite=True)
    for python in pythons:
        read = int(subprocess.check_output([python, "-c", _READ, export.path]))
        faults += read != len(ids)
        print(f"{python} reads {read} of {len(ids)} exported tasks, each with no network")
    print(f"pass@k is within {(gap := estimator_gap()):.0e} of the published estimator")
    sys.exit(bool(faults) or gap > 1e-12)


if __name__ == "__main__":
    main()
