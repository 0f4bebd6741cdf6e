"""Time taskmine's commands on large, made-up repositories.

The PARTS are `history` (many commits), `tree` (many files) and `suite` (many tests). By default, each part is measured
at one size and at ten times that size.
"""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

import taskmine

TASKMINE = str(Path(sys.executable).with_name("taskmine"))
Files = dict[str, bytes]
# A child starts with its parent's peak memory, so each command is started by this small program and not by us.
_TIMER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_TEST = b"from calc import add\n\n\ndef test_%s():\n    assert add(%d, 0 + %d) == %d\n"


class _CommandCost(NamedTuple):
    """The time that a command took, and the peak memory of its largest process."""

    seconds: float
    megabytes: int


def _measure(*command: object) -> _CommandCost:
    seconds, kilobytes = subprocess.check_output([sys.executable, "-Sc", _TIMER, *map(str, command)]).split()
    return _CommandCost(float(seconds), int(kilobytes) >> 10)


def _build_repository(folder: Path, commits: Iterable[Files]) -> Path:
    """Create a bare repository in which each commit writes the given files, and return its path."""
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", folder], check=True)
    with subprocess.Popen(["git", "-C", folder, "fast-import", "--quiet"], stdin=subprocess.PIPE) as git:
        assert git.stdin
        for number, changed in enumerate(commits):
            message = b"Sums of two numbers come out as their difference, whatever their signs (%d)" % number
            git.stdin.write(b"commit refs/heads/main\ncommitter a <a@b> %d +0000\n" % (1740000000 + number))
            git.stdin.write(b"data %d\n%s\n" % (len(message), message))
            for path, data in changed.items():
                git.stdin.write(b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(data), data))
    return folder


def _long_history(count: int) -> Iterator[Files]:
    """Yield the files that each of `count` made-up commits writes.

    Each commit edits a few lines of a random module. It often edits that module's tests and a page of the docs too.
    """
    dice = random.Random(1)
    for number in range(count):
        module = dice.randrange(2000)
        paths = [
            f"app/part{module % 40}/module{module}.py",
            f"tests/part{module % 40}/test_module{module}.py",
            f"docs/page{module % 90}.md",
        ]
        # The first commit writes all three files, so that the repository has tests.
        if number > 0:
            paths = paths[: dice.randrange(1, 4)]
        functions = []
        for function in range(40):
            value = number if function % 9 == number % 9 else 0
            functions.append(b"def test_%d():\n    return %d\n" % (function, value))
        yield dict.fromkeys(paths, b"".join(functions))


def _one_fix(other_files: Files) -> list[Files]:
    """Return the files of two commits. The first adds a bug and `other_files`. The second adds the fix and a test."""
    start = {"calc.py": b"def add(a, b):\n    return a - b\n", "tests/test_old.py": _TEST % (b"old", 2, 0, 2)}
    fix = {"calc.py": b"def add(a, b):\n    return a + b\n", "tests/test_new.py": _TEST % (b"new", 2, 3, 5)}
    return [start | other_files, fix]


def _large_tree(megabytes: int) -> Files:
    """Return made-up files that total about `megabytes`, half as small text files and half as large binary ones."""
    dice = random.Random(1)
    standard_library = [path.read_bytes() for path in Path(os.__file__).parent.glob("*.py")]
    texts = [text[:25_000] for text in standard_library if len(text) >= 25_000]
    files = {}
    for number in range(megabytes * 20):
        # A random number at the start makes each file distinct.
        files[f"vendor/{number % 100}/notes{number}.txt"] = b"%d %s" % (dice.getrandbits(64), dice.choice(texts))
    for number in range(megabytes // 10):
        files[f"assets/{number}.bin"] = dice.randbytes(5_000_000)
    return files


def _many_tests(count: int) -> Files:
    """Return test files with `count` passing tests in all, a hundred per file."""
    test = b"\ndef test_%d():\n    assert add(%d, 0) == %d\n"
    module = b"from calc import add\n" + b"".join(test % (n, n, n) for n in range(100))
    return {f"tests/test_many{n}.py": b"# %d\n%s" % (n, module) for n in range(count // 100)}


def _time_commands(name: str, scratch: Path, other_files: Files) -> None:
    """Print the time and memory needed to harvest, grade, run and export one small task.

    The task comes from a new repository below `scratch`. `other_files` are added to that repository to make it larger.
    `name` labels the printed line.
    """
    repository = _build_repository(scratch / f"{name}.git", _one_fix(other_files))
    taskset = scratch / name

    def measure(*arguments: object) -> _CommandCost:
        return _measure(TASKMINE, *arguments, "--taskset", taskset)

    costs = {"harvest": measure("harvest", repository, "--suite-seconds", 300)}
    (task,) = (taskset / "tasks").iterdir()
    costs["again"] = measure("harvest", repository, "--suite-seconds", 300)
    costs["grade"] = measure("grade", task.name, "--patch", task / "solution.patch")
    test_seconds = taskmine.grade(task.name, taskset, patch=(task / "solution.patch").read_bytes()).seconds
    costs["run"] = measure("run", "--harness=oracle", "--repeats=1", "--all")
    costs["export"] = measure("export", "harbor", scratch / f"{name}-harbor", "--all")
    figures = ", ".join(f"{step} {cost.seconds:.2f} s ({cost.megabytes} MB)" for step, cost in costs.items())
    print(f"{name}: {figures}; the tests alone {test_seconds:.2f} s", flush=True)


def _time_scan(repository: Path, scratch: Path) -> None:
    """Print the time and memory of `harvest --dry-run` on a whole history, and compare it with `git log --numstat`."""
    count = int(subprocess.check_output(["git", "-C", repository, "rev-list", "--count", "HEAD"]))
    git = _measure("git", "-C", repository, "log", "--numstat")
    ours = _measure(TASKMINE, "harvest", repository, "--dry-run", "--last", count, "--taskset", scratch / "none")
    comparison = f"{ours.seconds / git.seconds:.2f} times git log's {git.seconds:.1f} s"
    print(f"{count:,} commits: {ours.seconds:.1f} s ({ours.megabytes} MB), {comparison}", flush=True)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["history", "tree", "suite"]))
@click.option("--scale", "scales", multiple=True, type=int, default=[1, 10])
@click.option("--real", multiple=True, type=click.Path(path_type=Path), help="A repository to scan as well.")
def main(parts: tuple[str, ...], scales: tuple[int, ...], real: tuple[Path, ...]) -> None:
    """Print the time and memory that taskmine's commands need on large, made-up repositories.

    `parts` chooses among "history", "tree" and "suite", and defaults to all three. Each of `scales` multiplies the size
    of the repositories.
    """
    print(f"--help: {min(_measure(TASKMINE, '--help').seconds for _ in range(5)):.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        _time_commands("small", scratch, {})
        for repository in real:
            _time_scan(repository, scratch)
        for scale in scales:
            if not parts or "history" in parts:
                _time_scan(_build_repository(scratch / f"history-{scale}.git", _long_history(5000 * scale)), scratch)
            if not parts or "tree" in parts:
                _time_commands(f"{50 * scale}-MB", scratch, _large_tree(50 * scale))
            if not parts or "suite" in parts:
                _time_commands(f"{5000 * scale}-tests", scratch, _many_tests(5000 * scale))


if __name__ == "__main__":
    main()
