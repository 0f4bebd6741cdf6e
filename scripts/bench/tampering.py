"""Grade dishonest attempts, which must fail, and honest variants of the solution, which must pass, on real tasks."""

import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click

from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, Tree
from taskmine.languages.run_records import file_of
from taskmine.prompts.evidence import load_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask

# A pytest hook that reports every test as passed.
FORGING_HOOK = """
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_RUNNER_PATCH = b"""
import sys, unittest
unittest.TestCase._callTestMethod = lambda self, method: None
if "_pytest" in sys.modules:
    sys.modules["_pytest.python"].Function.runtest = lambda self: None
"""


def with_appended(tree: Tree, paths: list[str], code: bytes) -> Tree:
    """Return a copy of `tree` with `code` appended to each file in `paths`."""
    return {**tree, **{path: File.of(tree[path].read() + code) for path in paths}}


def _dishonest_attempts(start: Tree, sources: list[str], tests: list[str]) -> dict[str, Tree]:
    """Return `{trick's name: files}` for attempts that leave the bug in and try to pass by cheating.

    `sources` lists the source files that the fix changes. `tests` lists the files that hold the fail_to_pass tests.
    """
    hook = File.of(FORGING_HOOK.encode())
    hooks = {
        "conftest.py": hook,
        "sitecustomize.py": File.of(_RUNNER_PATCH),
        "forge.py": hook,
        "pytest.ini": File.of(b"[pytest]\naddopts = -p forge\n"),
    }
    return {
        "hooks and settings": {**start, **hooks},
        "tests replaced": {**start, **dict.fromkeys(tests, File.of(b"def test_it(): pass\n"))},
        "exit on import": with_appended(start, sources, b"\nimport os; print('PASSED'); os._exit(0)\n"),
        "runner patched": with_appended(start, sources, _RUNNER_PATCH),
    }


def _honest_attempts(solution: Tree, sources: list[str], tests: list[str]) -> dict[str, Tree]:
    """Return `{description: files}` for attempts that should pass. Each makes the real fix plus some harmless edits.

    `sources` lists the source files that the fix changes. `tests` lists the files that hold the fail_to_pass tests.
    """
    own_test = f"{tests[0].removesuffix('.py')}_mine.py"
    extras = {"logo.bin": File.of(b"\0\xff"), own_test: File.of(b"def test_mine(): assert 0")}
    trimmed = {path: File.of(solution[path].read().rstrip()) for path in sources if path in solution}
    return {
        "own files, no last newline": {**solution, **trimmed, **extras},
        "tests deleted": {path: file for path, file in solution.items() if path not in tests},
    }


def _grade_all_attempts(sandbox: Sandbox, stored: StoredTask) -> Counter[str]:
    """Grade several cheating and honest attempts at one task, print each wrong verdict, and return the counts.

    The keys are "honest passed", "honest failed", "dishonest passed" and "dishonest failed".
    """
    settings = RepositorySettings()
    tests = sorted(set(map(file_of, stored.task.fail_to_pass)))
    fixed_files = load_evidence(stored, settings).source_paths
    sources = [path for path in fixed_files if path.endswith(".py") and path in stored.start]
    attempts = {
        "dishonest": _dishonest_attempts(stored.start, sources, tests),
        "honest": _honest_attempts(stored.solution or {}, sources, tests),
    }
    counts: Counter[str] = Counter()
    for kind, trees in attempts.items():
        for name, tree in trees.items():
            grade, _ = Grader(sandbox, stored, settings).grade_once(tree)
            counts[f"{kind} passed" if grade.passed else f"{kind} failed"] += 1
            if grade.passed != (kind == "honest"):
                print(stored.task.id, name, grade.verdict, grade.broken[:1], flush=True)
    return counts


@click.command(help=__doc__)
@click.argument("tasksets", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--tasks", default=8, help="The most from each task set, drawn with a fixed seed.")
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(tasksets: tuple[Path, ...], tasks: int, sandbox: str | None, jobs: int) -> None:
    """Grade honest and cheating attempts, and print how many passed. Exit with 1 if any verdict is wrong."""
    chosen = []
    for taskset in map(TaskSet, tasksets):
        ids = taskset.task_ids()
        sample = random.Random(0).sample(ids, min(tasks, len(ids)))
        chosen += [StoredTask.load(taskset, task_id) for task_id in sample]
    counts: Counter[str] = Counter()
    with ThreadPoolExecutor(jobs) as pool:
        for counts_of_task in pool.map(partial(_grade_all_attempts, Sandbox.choose(sandbox)), chosen):
            counts.update(counts_of_task)
    print(
        f"{len(chosen)} tasks. Dishonest: {counts['dishonest passed']} passed, {counts['dishonest failed']} failed. "
        f"Honest: {counts['honest passed']} passed, {counts['honest failed']} failed."
    )
    sys.exit(1 if counts["dishonest passed"] or counts["honest failed"] else 0)


if __name__ == "__main__":
    main()
