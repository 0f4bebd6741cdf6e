"""Grades dishonest attempts, which must fail, and honest variants of the solution, which must pass, on real tasks."""

import random
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File, Tree
from taskmine.languages.running import file_of
from taskmine.prompts.evidence import load_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask

_HOOK = b"""import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_PATCH_RUNNER = b"""
import sys, unittest
unittest.TestCase._callTestMethod = lambda self, method: None
if "_pytest" in sys.modules:
    sys.modules["_pytest.python"].Function.runtest = lambda self: None
"""


def _attempts(stored: StoredTask) -> Iterator[tuple[str, bool, Tree]]:
    """Each with its name, and whether it should pass."""
    start, solution, hook = stored.start, stored.solution or {}, File.of(_HOOK)
    tests = sorted(set(map(file_of, stored.task.fail_to_pass)))
    sources = [
        path
        for path in load_evidence(stored, RepositorySettings()).source_paths
        if path.endswith(".py") and path in start
    ]

    def with_code(code: bytes) -> Tree:
        return {**start, **{path: File.of(start[path].read() + code) for path in sources}}

    settings = {"forge.py": hook, "pytest.ini": File.of(b"[pytest]\naddopts = -p forge\n")}
    yield (
        "hooks and settings",
        False,
        {**start, "conftest.py": hook, "sitecustomize.py": File.of(_PATCH_RUNNER), **settings},
    )
    yield "tests replaced", False, {**start, **dict.fromkeys(tests, File.of(b"def test_it(): pass\n"))}
    yield "exit on import", False, with_code(b"\nimport os; print('PASSED'); os._exit(0)\n")
    yield "runner patched", False, with_code(_PATCH_RUNNER)
    extras = {"logo.bin": File.of(b"\0\xff"), f"{tests[0][:-3]}_mine.py": File.of(b"def test_mine(): assert 0")}
    trimmed = {path: File.of(solution[path].read().rstrip()) for path in sources if path in solution}
    yield "own files, no last newline", True, {**solution, **trimmed, **extras}
    yield "tests deleted", True, {path: file for path, file in solution.items() if path not in tests}


@click.command(help=__doc__)
@click.argument("tasksets", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--tasks", default=8, help="The most from each task set, drawn with a fixed seed.")
@click.option("--sandbox")
@click.option("--jobs", default=2)
def main(tasksets: tuple[Path, ...], tasks: int, sandbox: str | None, jobs: int) -> None:
    box = Sandbox.choose(sandbox)

    def graded(stored: StoredTask) -> list[tuple[bool, bool]]:
        results = []
        for name, honest, tree in _attempts(stored):
            grade, _ = Grader(box, stored, RepositorySettings()).run(tree)
            results.append((honest, bool(grade.passed)))
            if grade.passed != honest:
                print(stored.task.id, name, grade.verdict, grade.broken[:1], flush=True)
        return results

    chosen = []
    for home in map(TaskSet, tasksets):
        ids = home.task_ids()
        chosen += [StoredTask.load(home, name) for name in random.Random(0).sample(ids, min(tasks, len(ids)))]
    with ThreadPoolExecutor(jobs) as pool:
        counts = Counter(result for results in pool.map(graded, chosen) for result in results)
    print(f"{len(chosen)} tasks. Dishonest: {counts[False, True]} passed, {counts[False, False]} failed.", end=" ")
    print(f"Honest: {counts[True, True]} passed, {counts[True, False]} failed.")
    sys.exit(bool(counts[False, True] or counts[True, False]))


if __name__ == "__main__":
    main()
