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
    """Return `ORIGINAL-twin-SEED`, the id for a renamed copy (a twin) of the task `original`."""
    return f"{original}-twin-{seed}"


@contextmanager
def locked_folder(folder: Path, wait_seconds: float = 1) -> Iterator[None]:
    """Create `folder` if necessary, and lock it against other taskmine commands for the length of the `with` block.

    The operating system frees the lock if this process is killed. Raises InputError if another command still holds the
    lock after `wait_seconds`, or if the folder cannot be written.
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
    """The paths of the files in one task's folder, `root`. The files may not exist yet."""

    root: Path

    @property
    def record(self) -> Path:
        """Return the path of `task.yaml`, which holds the prompt and the fail_to_pass and pass_to_pass lists."""
        return self.root / TASK_FILE

    @property
    def snapshot(self) -> Path:
        """Return the path of the archive of the code before the fix."""
        return self.root / SNAPSHOT_FILE

    @property
    def hidden(self) -> Path:
        """Return the folder of the hidden tests, which are copied over an attempt when it is graded."""
        return self.root / "hidden"

    @property
    def solution(self) -> Path:
        """Return the path of the patch that holds the real fix."""
        return self.root / "solution.patch"

    @property
    def evidence(self) -> Path:
        """Return the path of `evidence.json`, which taskmine uses to check that the task's prompt is fair.

        The file says which identifiers and strings the tests rely on, and why each test failed before the fix. It also
        lists the details of the fix that the prompt must not reveal.
        """
        return self.root / "evidence.json"

    @property
    def renaming(self) -> Path:
        """Return the path of the file that maps old names to new ones. Only a twin (a renamed task) has this file."""
        return self.root / TWIN_FILE

    @property
    def runner_settings(self) -> Path:
        """Return the folder that holds the fix commit's copies of the test runner's settings, such as `pytest.ini`."""
        return self.root / "runner-settings"


@dataclass(frozen=True)
class TaskSet:
    """A task set's folder: the paths of its files, its settings and its lock. The folder need not exist yet."""

    root: Path

    @property
    def table(self) -> Path:
        """Return the path of `candidates.tsv`, the table of candidate commits that the user edits to choose tasks."""
        return self.root / TABLE_FILE

    @property
    def ledger(self) -> Path:
        """Return the path of `candidates.jsonl`, taskmine's own record of every commit that might become a task.

        The table that the user edits, `candidates.tsv`, is generated from this file.
        """
        return self.root / LEDGER_FILE

    @property
    def exposures(self) -> Path:
        """Return the path of `exposures.jsonl`, the log of events that may have let a model see a task.

        The log records when a task is sent to a model or exported. It also records when the user stops keeping a task
        for evaluation only.
        """
        return self.root / "exposures.jsonl"

    @property
    def results(self) -> Path:
        """Return the folder that holds the results of running agents on the tasks."""
        return self.root / "results"

    @property
    def canaries(self) -> Path:
        """Return the folder that records this task set's canaries.

        A canary is a random string planted in private text, to reveal whether a model was trained on that text.
        """
        return self.root / "canaries"

    @property
    def audits(self) -> Path:
        """Return the folder that holds the results of audits, which test whether a model has seen the tasks."""
        return self.root / "audits"

    @property
    def twin_words(self) -> Path:
        """Return the path of the user's list of synonyms, which supplies new names for twins (renamed tasks)."""
        return self.root / "twins" / "words.txt"

    def task_ids(self) -> list[str]:
        """Return the sorted ids of the tasks, leaving out twins: a renamed copy never counts as a second task."""
        return sorted(self._ids_with_file(TASK_FILE) - self._ids_with_file(TWIN_FILE))

    def twins(self) -> dict[str, str]:
        """Return a dict that maps the id of each twin (a renamed copy of a task) to the id of the original task."""
        return {name: name.rpartition("-twin-")[0] for name in sorted(self._ids_with_file(TWIN_FILE))}

    def check_result(self, task_id: str) -> Path:
        """Return the path at which `taskmine check` records its result for a task."""
        return self.root / "checks" / f"{checked_id(task_id)}.yaml"

    def task(self, task_id: str) -> TaskFolder:
        """Return the paths of a task's files, which may not exist yet.

        Raises InputError if `task_id` is not safe as a folder's name.
        """
        return TaskFolder(self.root / "tasks" / checked_id(task_id))

    def environment(self, environment_id: str) -> Path:
        """Return the folder that describes an environment: its interpreter, exact package versions and Dockerfile."""
        return self.root / "environments" / checked_id(environment_id)

    def suite_notes(self, source: str) -> Path:
        """Return the path of the YAML file that describes the test suite of the repository named `source`.

        The file says which tests are flaky, and how many tests can run within the `suite_seconds` setting.
        """
        return self._notes_path("suites", source)

    def twin_notes(self, source: str) -> Path:
        """Return the path of the YAML file that lists the identifiers to keep in twins (renamed copies of tasks).

        Renaming these identifiers has proved unsafe. Each repository has its own file, and `source` is the repository's
        name.
        """
        return self._notes_path("twins", source)

    def settings(self) -> Settings:
        """Read `taskmine.yaml`, or return the defaults if there is none.

        Raises InputError if the file is invalid, or is misnamed `taskmine.yml`.
        """
        path = self.root / "taskmine.yaml"
        misspelt = path.with_suffix(".yml")
        if not path.exists() and misspelt.exists():
            raise InputError(f"{misspelt} would be ignored; rename it to {path.name}.")
        return load_settings(path)

    def require_existing(self) -> "TaskSet":
        """Return this task set, or raise InputError if its folder has no `candidates.jsonl` and no tasks."""
        if not self.ledger.exists() and not self.task_ids():
            raise InputError(f"{self.root} is not a task set; harvest one, or pass --taskset.")
        return self

    @contextmanager
    def locked(self, wait_seconds: float = 1) -> Iterator[None]:
        """Lock the task set against other taskmine commands for the length of the `with` block.

        This also removes half-written temporary files, and creates `.gitattributes` and `.gitignore` if they are
        missing. Raises InputError if another command still holds the lock after `wait_seconds`.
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
