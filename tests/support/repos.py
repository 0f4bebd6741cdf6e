"""Real git repositories for tests, and short ways to mine them."""

import csv
import hashlib
import json
import os
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path

import taskmine

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    return 2 * a\n"
FIXED = BUGGY.replace("a - b", "a + b")
OLD_TEST = "from calc import add, double\n\n\ndef test_double():\n    assert double(2) == 4\n"
NEW_TEST = OLD_TEST + "\n\ndef test_add():\n    assert add(2, 3) == 5\n"
MESSAGE = "Adding two numbers gives their difference instead of their sum, whatever signs they have"
ADD, DOUBLE = "tests/test_calc.py::test_add", "tests/test_calc.py::test_double"
FLIT = """
[build-system]
requires = ["flit_core>=3.4"]
build-backend = "flit_core.buildapi"
[project]
name = "calc"
version = "1.0"
description = "Sums"
"""


def write(folder, files):
    """Text is dedented, bytes are kept, None deletes, and a Path makes a link."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
    return Path(folder)


def digest_of(folder):
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def command(*arguments):
    return [str(Path(sys.executable).with_name("taskmine")), *map(str, arguments)]


def cli(*arguments, cwd=None, **variables):
    done = subprocess.run(command(*arguments), cwd=cwd, env=os.environ | variables, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


class Repo:
    def __init__(self, folder, name="project", day="2025-03-01"):
        self.path, self.taskset, self.day, self._ticks = folder / name, folder / "taskset", day, 0
        self.path.mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        self._ticks += 1
        variables = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_ALLOW_PROTOCOL": "file"}
        for who in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{who}_NAME": "test", f"GIT_{who}_EMAIL": "test@example.invalid"}
            variables[f"GIT_{who}_DATE"] = f"{self.day}T10:{self._ticks // 60:02}:{self._ticks % 60:02}Z"
        done = subprocess.run(["git", *map(str, arguments)], cwd=self.path, env=variables, capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).strip()

    def commit(self, files, message=MESSAGE):
        write(self.path, files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def merge(self, branch, message=None):
        self.git("switch", "main")
        self.git("merge", "--no-ff", branch, "-m", message or f"Merge branch '{branch}'")
        return self.git("rev-parse", "HEAD")

    def with_calc(self, files=None):
        self.commit({"calc.py": BUGGY, "tests/test_calc.py": OLD_TEST, **(files or {})}, "Start")
        return self

    def fix(self, files=None, **options):
        return self.commit({"calc.py": FIXED, "tests/test_calc.py": NEW_TEST, **(files or {})}, **options)

    def settings(self, text):
        write(self.taskset, {"taskmine.yaml": text})

    def harvest(self, **options):
        return taskmine.harvest(self.path, self.taskset, **options)

    def listings(self, **options):
        return {listing.commit: listing for listing in taskmine.list_candidates(self.path, self.taskset, **options)}

    def rows(self):
        with (self.taskset / "candidates.tsv").open(newline="", encoding="utf-8") as stream:
            return {row["commit"]: row for row in csv.DictReader(stream, delimiter="\t")}

    def verdict(self, **options):
        """Harvest, and give the newest commit's row."""
        self.harvest(**options)
        return self.rows()[self.git("rev-parse", "HEAD")]

    def task(self, **options):
        """Harvest, and give the newest commit's task."""
        row = self.verdict(**options)
        assert row["status"] in ("ready", "review"), row["reason"]
        return taskmine.load_task(row["id"], self.taskset)

    def folder(self, task):
        return self.taskset / "tasks" / task.id

    def snapshot(self, task):
        with tarfile.open(self.folder(task) / "start.tar.gz") as archive:
            return {m.name: Path(m.linkname) if m.issym() else archive.extractfile(m).read() for m in archive}

    def pins(self, task):
        lock = (self.taskset / "environments" / task.environment / "requirements.lock").read_text()
        return dict(line.split("==") for line in lock.splitlines())

    def grade(self, task, patch=None, **options):
        """With no patch, the solution."""
        patch = (self.folder(task) / "solution.patch").read_bytes() if patch is None else patch
        return taskmine.grade(task.id, self.taskset, patch=patch, **options)

    def grade_files(self, task, files, scratch):
        """Grade the start with some files changed."""
        return taskmine.grade(task.id, self.taskset, folder=write(write(scratch, self.snapshot(task)), files))

    def ledger(self):
        return [json.loads(line) for line in (self.taskset / "candidates.jsonl").read_text().splitlines()]
