"""The layout of a task set on disk, and its lock."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from taskmine.core.atomic import sweep, write_file
from taskmine.core.errors import InputError
from taskmine.core.settings import Settings, load_settings

ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"
TASK_FILE = "task.yaml"
SNAPSHOT_FILE = "start.tar.gz"
TABLE_FILE = "candidates.tsv"
LEDGER_FILE = "candidates.jsonl"
TWIN_FILE = "twin.json"

# A task set is kept in git, where line-ending conversion or a user's ignore rules would corrupt its tests.
_GIT_FILES = {
    ".gitattributes": b"* -text -filter -ident\n",
    ".gitignore": b"!*\n.lock\n/review.html\n/report.html\n.partial-*\n",
}


def checked_id(name: str) -> str:
    if not re.fullmatch(ID_PATTERN, name):
        raise InputError(f"{name!r} is not a usable id; use up to 100 letters, digits, dots, dashes and underscores.")
    return name


def twin_id(original: str, seed: int) -> str:
    return f"{original}-twin-{seed}"


@contextmanager
def locked_folder(folder: Path, patience: float = 1) -> Iterator[None]:
    """Hold the right to write to a folder. The system frees the lock if we are killed."""
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=patience)
    except Timeout:
        raise InputError(f"Another taskmine command is writing to {folder}; wait for it to end.") from None
    except OSError as error:
        raise InputError(f"{folder} cannot hold a task set ({error.strerror}); pass another --taskset.") from None
    try:
        yield
    finally:
        lock.release()


@dataclass(frozen=True)
class TaskFolder:
    root: Path

    @property
    def record(self) -> Path:
        return self.root / TASK_FILE

    @property
    def snapshot(self) -> Path:
        return self.root / SNAPSHOT_FILE

    @property
    def hidden(self) -> Path:
        return self.root / "hidden"

    @property
    def solution(self) -> Path:
        return self.root / "solution.patch"

    @property
    def evidence(self) -> Path:
        return self.root / "evidence.json"

    @property
    def renaming(self) -> Path:
        return self.root / TWIN_FILE

    @property
    def runner_settings(self) -> Path:
        return self.root / "runner-settings"


@dataclass(frozen=True)
class TaskSet:
    root: Path

    @property
    def table(self) -> Path:
        return self.root / TABLE_FILE

    @property
    def ledger(self) -> Path:
        return self.root / LEDGER_FILE

    @property
    def exposures(self) -> Path:
        return self.root / "exposures.jsonl"

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def canaries(self) -> Path:
        return self.root / "canaries"

    @property
    def audits(self) -> Path:
        return self.root / "audits"

    @property
    def twin_words(self) -> Path:
        return self.root / "twins" / "words.txt"

    def _holding(self, name: str) -> set[str]:
        return {path.parent.name for path in self.root.glob(f"tasks/[!.]*/{name}")}

    def task_ids(self) -> list[str]:
        """A twin never counts as a second task."""
        return sorted(self._holding(TASK_FILE) - self._holding(TWIN_FILE))

    def twins(self) -> dict[str, str]:
        """Each twin's id, with its original's."""
        return {name: name.rpartition("-twin-")[0] for name in sorted(self._holding(TWIN_FILE))}

    def check(self, task_id: str) -> Path:
        return self.root / "checks" / f"{checked_id(task_id)}.yaml"

    def task(self, task_id: str) -> TaskFolder:
        return TaskFolder(self.root / "tasks" / checked_id(task_id))

    def environment(self, environment_id: str) -> Path:
        return self.root / "environments" / checked_id(environment_id)

    def _notes(self, folder: str, source: str) -> Path:
        return self.root / folder / f"{re.sub(r'[^A-Za-z0-9._-]', '-', source)}.yaml"

    def suite_notes(self, source: str) -> Path:
        return self._notes("suites", source)

    def twin_notes(self, source: str) -> Path:
        return self._notes("twins", source)

    def settings(self) -> Settings:
        path = self.root / "taskmine.yaml"
        if not path.exists() and path.with_suffix(".yml").exists():
            raise InputError(f"{path.with_suffix('.yml')} would be ignored; rename it to {path.name}.")
        return load_settings(path)

    def existing(self) -> "TaskSet":
        if not self.ledger.exists() and not self.task_ids():
            raise InputError(f"{self.root} is not a task set; harvest one, or pass --taskset.")
        return self

    @contextmanager
    def locked(self, patience: float = 1) -> Iterator[None]:
        with locked_folder(self.root, patience):
            for folder in ("", "tasks", "environments", "suites", "checks", "canaries", "twins"):
                sweep(self.root / folder)
            for inner in (*self.root.glob("tasks/*/"), *self.root.glob("environments/*/")):
                sweep(inner)
            for name, content in _GIT_FILES.items():
                if not (self.root / name).exists():
                    write_file(self.root / name, content)
            yield
