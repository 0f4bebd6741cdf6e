"""Where each file of a task set lies on disk, and the lock that lets one command at a time write there."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from taskmine.core.atomic import remove_partial_writes, write_file
from taskmine.core.errors import InputError
from taskmine.core.settings import Settings, load_settings

# An id is also a folder's name, such as `fix-orders-4fbad36a49`, so it holds no slash and does not start with a dot.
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
    """Return a task's or an environment's id unchanged. Raises InputError if it is not safe as a folder's name."""
    if not re.fullmatch(ID_PATTERN, name):
        raise InputError(f"{name!r} is not a usable id; use up to 100 letters, digits, dots, dashes and underscores.")
    return name


def twin_id(original: str, seed: int) -> str:
    """Return the id of a task's twin, the copy of the task whose identifiers were renamed with this seed."""
    return f"{original}-twin-{seed}"


@contextmanager
def locked_folder(folder: Path, wait_seconds: float = 1) -> Iterator[None]:
    """Create a folder if necessary, and hold the exclusive right to write to it for the length of the block.

    The operating system frees the lock if this process is killed. Raises InputError if another command still holds
    the lock after `wait_seconds`, or if the folder cannot be written.
    """
    lock = FileLock(folder / ".lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=wait_seconds)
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
    """The paths of the files of one task. None of them need exist."""

    root: Path

    @property
    def record(self) -> Path:
        """Return the path of `task.yaml`, which holds the prompt and the lists of tests."""
        return self.root / TASK_FILE

    @property
    def snapshot(self) -> Path:
        """Return the path of the archive of the code before the fix."""
        return self.root / SNAPSHOT_FILE

    @property
    def hidden(self) -> Path:
        """Return the folder of test files that are laid over an attempt when it is graded."""
        return self.root / "hidden"

    @property
    def solution(self) -> Path:
        """Return the path of the patch that holds the real fix."""
        return self.root / "solution.patch"

    @property
    def evidence(self) -> Path:
        """Return the path of the file that says what the tests need, why each failed, and what would leak the fix."""
        return self.root / "evidence.json"

    @property
    def renaming(self) -> Path:
        """Return the path of the file that maps old names to new ones. Only a twin (a renamed task) has this file."""
        return self.root / TWIN_FILE

    @property
    def runner_settings(self) -> Path:
        """Return the folder that holds the test runner's settings file as it is after the fix."""
        return self.root / "runner-settings"


@dataclass(frozen=True)
class TaskSet:
    """A task set's folder: the paths of its files, its settings and its lock. The folder need not exist yet."""

    root: Path

    @property
    def table(self) -> Path:
        """Return the path of the table of candidates, which the curator edits."""
        return self.root / TABLE_FILE

    @property
    def ledger(self) -> Path:
        """Return the path of taskmine's own record of every candidate, from which the curator's table is written."""
        return self.root / LEDGER_FILE

    @property
    def exposures(self) -> Path:
        """Return the path of the log of when each task was sent to a model, exported or taken out of the holdout."""
        return self.root / "exposures.jsonl"

    @property
    def results(self) -> Path:
        """Return the folder that holds the results of running agents on the tasks."""
        return self.root / "results"

    @property
    def canaries(self) -> Path:
        """Return the folder that records the canary strings minted for this task set."""
        return self.root / "canaries"

    @property
    def audits(self) -> Path:
        """Return the folder that holds the results of contamination audits."""
        return self.root / "audits"

    @property
    def twin_words(self) -> Path:
        """Return the path of the user's list of synonyms for renaming identifiers in twins."""
        return self.root / "twins" / "words.txt"

    def task_ids(self) -> list[str]:
        """Return the sorted ids of the tasks, leaving out twins: a renamed copy never counts as a second task."""
        return sorted(self._ids_with_file(TASK_FILE) - self._ids_with_file(TWIN_FILE))

    def twins(self) -> dict[str, str]:
        """Map the id of each twin to the id of the task that it is a renamed copy of."""
        return {name: name.rpartition("-twin-")[0] for name in sorted(self._ids_with_file(TWIN_FILE))}

    def check_result(self, task_id: str) -> Path:
        """Return the path at which `taskmine check` records its result for a task."""
        return self.root / "checks" / f"{checked_id(task_id)}.yaml"

    def task(self, task_id: str) -> TaskFolder:
        """Return the folder of a task, which need not exist. Raises InputError if the id is not a usable one."""
        return TaskFolder(self.root / "tasks" / checked_id(task_id))

    def environment(self, environment_id: str) -> Path:
        """Return the folder that describes an environment: its interpreter, exact package versions and Dockerfile."""
        return self.root / "environments" / checked_id(environment_id)

    def suite_notes(self, source: str) -> Path:
        """Return the path of the notes on a repository's tests: how many fit the time budget, and which are flaky."""
        return self._notes_path("suites", source)

    def twin_notes(self, source: str) -> Path:
        """Return the path of the notes on which of a repository's names cannot be renamed in twins."""
        return self._notes_path("twins", source)

    def settings(self) -> Settings:
        """Read `taskmine.yaml`, or return the defaults if there is none. Raises InputError if it is invalid."""
        path = self.root / "taskmine.yaml"
        misspelt = path.with_suffix(".yml")
        if not path.exists() and misspelt.exists():
            raise InputError(f"{misspelt} would be ignored; rename it to {path.name}.")
        return load_settings(path)

    def require_existing(self) -> "TaskSet":
        """Return this task set, or raise InputError if its folder holds neither candidates nor tasks."""
        if not self.ledger.exists() and not self.task_ids():
            raise InputError(f"{self.root} is not a task set; harvest one, or pass --taskset.")
        return self

    @contextmanager
    def locked(self, wait_seconds: float = 1) -> Iterator[None]:
        """Hold the task set's write lock for the length of the block, after clearing up what killed commands left.

        Raises InputError if another command still holds the lock after `wait_seconds`.
        """
        with locked_folder(self.root, wait_seconds):
            self._remove_partial_writes()
            for name, content in _GIT_FILES.items():
                if not (self.root / name).exists():
                    write_file(self.root / name, content)
            yield

    def _remove_partial_writes(self) -> None:
        remove_partial_writes(self.root)
        for name in ("tasks", "environments", "suites", "checks", "canaries", "twins"):
            remove_partial_writes(self.root / name)
        for folder in (*self.root.glob("tasks/*/"), *self.root.glob("environments/*/")):
            remove_partial_writes(folder)

    def _ids_with_file(self, name: str) -> set[str]:
        # A folder whose name starts with a dot is still being written.
        return {path.parent.name for path in self.root.glob(f"tasks/[!.]*/{name}")}

    def _notes_path(self, folder: str, source: str) -> Path:
        file_name = re.sub(r"[^A-Za-z0-9._-]", "-", source)
        return self.root / folder / f"{file_name}.yaml"
