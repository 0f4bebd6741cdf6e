"""Commands on made-up repositories at two sizes: a long history, a large tree, and a suite of many tests."""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

import taskmine

TASKMINE = str(Path(sys.executable).with_name("taskmine"))
Files = dict[str, bytes]
# A child starts with its parent's peak memory, so the parent must be small.
_TIMER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
_TEST = b"from calc import add\n\n\ndef test_%s():\n    assert add(%d, 0 + %d) == %d\n"


def timed(*command: object) -> tuple[float, int]:
    """Seconds, and the peak memory in MB of the largest process."""
    seconds, memory = subprocess.check_output([sys.executable, "-Sc", _TIMER, *map(str, command)]).split()
    return float(seconds), int(memory) >> 10


def build(folder: Path, commits: Iterable[Files]) -> Path:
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


def _history(count: int) -> Iterator[Files]:
    dice = random.Random(1)
    for number in range(count):
        at = dice.randrange(2000)
        paths = [
            f"app/part{at % 40}/module{at}.py",
            f"tests/part{at % 40}/test_module{at}.py",
            f"docs/page{at % 90}.md",
        ]
        lines = b"".join(b"def test_%d():\n    return %d\n" % (n, number * (n % 9 == number % 9)) for n in range(40))
        yield dict.fromkeys(paths[: dice.randrange(1, 4)] if number else paths, lines)


def _one_fix(beside: Files) -> list[Files]:
    start = {"calc.py": b"def add(a, b):\n    return a - b\n", "tests/test_old.py": _TEST % (b"old", 2, 0, 2)}
    return [
        start | beside,
        {"calc.py": b"def add(a, b):\n    return a + b\n", "tests/test_new.py": _TEST % (b"new", 2, 3, 5)},
    ]


def _large_tree(megabytes: int) -> Files:
    """Half is text in small files, and half is binary in large ones."""
    dice, library = random.Random(1), [path.read_bytes()[:25_000] for path in Path(os.__file__).parent.glob("*.py")]
    long = [text for text in library if len(text) == 25_000]
    texts = {
        f"vendor/{n % 100}/notes{n}.txt": b"%d %s" % (dice.getrandbits(64), dice.choice(long))
        for n in range(megabytes * 20)
    }
    return texts | {f"assets/{n}.bin": dice.randbytes(5_000_000) for n in range(megabytes // 10)}


def _many_tests(count: int) -> Files:
    one = b"\ndef test_%d():\n    assert add(%d, 0) == %d\n"
    module = b"from calc import add\n" + b"".join(one % (n, n, n) for n in range(100))
    return {f"tests/test_many{n}.py": b"# %d\n%s" % (n, module) for n in range(count // 100)}


def _commands(name: str, scratch: Path, beside: Files) -> None:
    repository, home = build(scratch / f"{name}.git", _one_fix(beside)), scratch / name
    steps = {"harvest": timed(TASKMINE, "harvest", repository, "--taskset", home, "--suite-seconds", 300)}
    (task,) = (home / "tasks").iterdir()
    steps["again"] = timed(TASKMINE, "harvest", repository, "--taskset", home, "--suite-seconds", 300)
    steps["grade"] = timed(TASKMINE, "grade", task.name, "--patch", task / "solution.patch", "--taskset", home)
    tests = taskmine.grade(task.name, home, patch=(task / "solution.patch").read_bytes()).seconds
    steps["run"] = timed(TASKMINE, "run", "--harness=oracle", "--repeats=1", "--all", "--taskset", home)
    steps["export"] = timed(TASKMINE, "export", "harbor", scratch / f"{name}-harbor", "--all", "--taskset", home)
    figures = ", ".join(f"{step} {seconds:.2f} s ({memory} MB)" for step, (seconds, memory) in steps.items())
    print(f"{name}: {figures}; the tests alone {tests:.2f} s", flush=True)


def _scan(repository: Path, scratch: Path) -> None:
    count = int(subprocess.check_output(["git", "-C", repository, "rev-list", "--count", "HEAD"]))
    bare, _ = timed("git", "-C", repository, "log", "--numstat")
    ours, memory = timed(TASKMINE, "harvest", repository, "--dry-run", "--last", count, "--taskset", scratch / "none")
    print(f"{count:,} commits: {ours:.1f} s ({memory} MB), {ours / bare:.2f} times git log's {bare:.1f} s", flush=True)


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["history", "tree", "suite"]))
@click.option("--scale", "scales", multiple=True, type=int, default=[1, 10])
@click.option("--real", multiple=True, type=click.Path(path_type=Path), help="A repository to scan as well.")
def main(parts: tuple[str, ...], scales: tuple[int, ...], real: tuple[Path, ...]) -> None:
    print(f"--help: {min(timed(TASKMINE, '--help')[0] for _ in range(5)):.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        _commands("small", scratch, {})
        for repository in real:
            _scan(repository, scratch)
        for scale in scales:
            if not parts or "history" in parts:
                _scan(build(scratch / f"history-{scale}.git", _history(5000 * scale)), scratch)
            if not parts or "tree" in parts:
                _commands(f"{50 * scale}-MB", scratch, _large_tree(50 * scale))
            if not parts or "suite" in parts:
                _commands(f"{5000 * scale}-tests", scratch, _many_tests(5000 * scale))


if __name__ == "__main__":
    main()
