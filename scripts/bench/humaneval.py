"""Import HumanEval, and grade right and wrong solutions to every task.

The tasks are then exported, to check that Harbor's own code can read them.
"""

import math
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import click

import taskmine
from taskmine.core.patches import make_patch
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File
from taskmine.runs.statistics import pass_at_k
from taskmine.tasks.records.task import StoredTask

# Each kind of attempt gives this body to the function that is to be completed. None stands for the real solution.
BODIES = {
    "reference": None,
    "constant": b"    return 0\n",
    "raising": b"    raise ValueError\n",
    "never-ending": b"    import time\n    while True:\n        time.sleep(1)\n",
}
# This program counts the exported tasks in which, as Harbor reads them, neither agent nor verifier has a network.
_COUNT_OFFLINE_TASKS = """import sys
from pathlib import Path
from harbor.models.task.task import Task
configs = [Task(path.parent).config for path in Path(sys.argv[1]).glob("*/task.toml")]
print(sum(c.environment.network_mode == c.verifier.environment.network_mode == "no-network" for c in configs))
"""


def _grade_body(taskset: Path, body: bytes | None, task_id: str) -> str:
    """Grade an attempt that completes a HumanEval task's function with `body`, and return the verdict.

    If `body` is None, the real solution is graded.
    """
    stored = StoredTask.load(TaskSet(taskset), task_id)
    attempt = stored.solution
    if body:
        attempt = {path: File.of(file.read() + body) for path, file in stored.start.items()}
    return taskmine.grade(task_id, taskset, patch=make_patch(stored.start, attempt or {})).verdict


def _largest_estimator_gap() -> float:
    """Return the largest difference between taskmine's pass@k and the HumanEval paper's, for up to 200 attempts."""
    gaps = []
    for attempts, k in product(range(1, 201), (1, 2, 5, 10, 100)):
        if k > attempts:
            continue
        for correct in range(attempts + 1):
            published = 1 - math.prod(1 - k / i for i in range(attempts - correct + 1, attempts + 1))
            gaps.append(abs(pass_at_k(attempts, correct, k) - published))
    return max(gaps)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path))
@click.option("--python", "pythons", multiple=True, help="An interpreter that has Harbor.")
@click.option("--kind", "kinds", multiple=True, default=tuple(BODIES), type=click.Choice(tuple(BODIES)))
@click.option("--jobs", default=2)
def main(file: Path, out: Path, pythons: tuple[str, ...], kinds: tuple[str, ...], jobs: int) -> None:
    """Check taskmine's grading, Harbor export and pass@k on HumanEval, and print the results.

    Exit with 1 if any check fails.
    """
    taskset = out / "taskset"
    ids = taskmine.import_humaneval(file, taskset, accept_license="MIT").tasks
    failed = False
    for kind in kinds:
        # The never-ending attempts only sleep, so many more of them can run at once.
        threads = 8 * jobs if kind == "never-ending" else jobs
        with ThreadPoolExecutor(threads) as pool:
            verdicts = Counter(pool.map(partial(_grade_body, taskset, BODIES[kind]), ids))
        expected_passes = len(ids) if kind == "reference" else 0
        if verdicts["error"] or verdicts["passed"] != expected_passes:
            failed = True
        print(f"{kind}: {dict(verdicts)}", flush=True)
    export = taskmine.export_harbor(out / "harbor", taskset, overwrite=True)
    for python in pythons:
        offline = int(subprocess.check_output([python, "-c", _COUNT_OFFLINE_TASKS, export.path]))
        if offline != len(ids):
            failed = True
        print(f"{python} reads {offline} of {len(ids)} exported tasks, each with no network")
    gap = _largest_estimator_gap()
    print(f"pass@k is within {gap:.0e} of the published estimator")
    if failed or gap > 1e-12:
        sys.exit(1)


if __name__ == "__main__":
    main()
