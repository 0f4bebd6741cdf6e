"""`task.yaml`, the record of one task, and the reading of a task's other files from its folder."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from taskmine.core import documents
from taskmine.core.agent_settings import Budget
from taskmine.core.archives import read_archive
from taskmine.core.atomic import new_folder, write_file
from taskmine.core.cache import digest, lock
from taskmine.core.documents import FrozenModel, Record, Strings
from taskmine.core.errors import InputError
from taskmine.core.patches import DidNotApply, apply_patch
from taskmine.core.taskset import ID_PATTERN, TASK_FILE, TaskFolder, TaskSet
from taskmine.core.tree import Tree, is_safe, prefix_paths, read_folder
from taskmine.languages.portable import environment_files
from taskmine.languages.recipe import Environment, Recipe

Role = Literal["holdout", "dev", "train"]
_ENVIRONMENT_FILE = "environment.yaml"
# These fields of task.yaml decide what an agent is given and how its work is graded.
_VERSIONED_FIELDS = {
    "prompt",
    "environment",
    "recipe",
    "test_dir",
    "test_paths",
    "delete",
    "fail_to_pass",
    "pass_to_pass",
}


def _validate_test_dir(path: str) -> str:
    """Return a folder's path without a leading `./` or a final slash, so that `./tests/` gives `tests`.

    Raises ValueError if the path is absolute or leads out of the repository.
    """
    folder = path.removeprefix("./").rstrip("/") or "."
    if path.startswith("/") or not (folder == "." or is_safe(folder)):
        raise ValueError("it must be a folder inside the repository")
    return folder


class Removal(FrozenModel):
    """A note that something in the repository was kept from the agent, and why.

    It may be a file, a folder, a test, or a part of a file such as a secret.
    """

    path: str
    test: str | None = None  # The test that was cut out of the file, if that is what was removed.
    reason: str


class RunConditions(FrozenModel):
    """The sandbox and machine on which a task was validated or an attempt was graded."""

    sandbox: str
    platform: str
    cpus: int
    enforces: dict[str, str]  # How the sandbox enforced each kind of limit.


class Task(Record):
    """The content of a task.yaml: the prompt, where the task came from, and the tests by which it is graded."""

    id: str = Field(pattern=ID_PATTERN)
    prompt: str
    source: str
    base_commit: str
    fix_commit: str | None = None
    date: str | None = None
    depth: int | None = None  # How many commits the fix's history has, which orders the tasks of one repository.
    twin_of: str | None = None  # The id of the original, if this task is a renamed copy.
    origin: dict[str, str] | None = None  # Where an imported task came from, and under what licence.
    role: Role = "holdout"
    budget: Budget
    warnings: tuple[str, ...] = ()  # From validation. Those about the prompt and secrets are in candidates.jsonl.
    environment: str | None = None  # With None, an environment is worked out from the snapshot when grading.
    recipe: Recipe | None = None
    validated: RunConditions | None = None
    test_dir: Annotated[str, AfterValidator(_validate_test_dir)] = "tests"  # Grading copies hidden/ to here.
    test_paths: tuple[str, ...] = ()  # The files and folders that grading restores, undoing an attempt's edits.
    delete: tuple[str, ...] = ()  # The test files that the fix deletes.
    solution_hooks: tuple[str, ...] = ()  # Files of the real fix that grading would otherwise take for tampering.
    removed: tuple[Removal, ...] = ()
    unavailable: tuple[str, ...] = ()  # The submodules and files whose content the clone did not have.
    suite_count: int | None = None  # How many test functions pass_to_pass was drawn from. None means all.
    digests: dict[str, str] = Field(default_factory=dict)  # The digests of the task's other files, by path.
    unstable: tuple[str, ...] = ()  # The tests that were left out of the two lists below because their results vary.
    fail_to_pass: Annotated[Strings, Field(min_length=1)]
    pass_to_pass: Strings = ()


@dataclass(frozen=True)
class StoredTask:
    """A task on disk: its folder, its parsed task.yaml and its environment. Its other files are read on first use."""

    folder: TaskFolder
    task: Task
    environment: Environment | None

    @classmethod
    def load(cls, taskset: TaskSet, task_id: str) -> "StoredTask":
        """Read a task's task.yaml, and the environment that it names, if any, from a task set.

        Raises InputError if either file is missing or not valid.
        """
        folder = taskset.task(task_id)
        if not folder.record.exists():
            raise InputError(
                f"{taskset.root} has no task {task_id}; take an id from its candidates.tsv, or pass --taskset."
            )
        task = documents.load(Task, folder.record)
        if not task.environment:
            return cls(folder, task, None)
        environment = documents.load(Environment, taskset.environment(task.environment) / _ENVIRONMENT_FILE)
        return cls(folder, task, environment)

    @cached_property
    def version(self) -> str:
        """Return a digest of the task's prompt, files, environment, test commands and lists of tests.

        Attempts are compared only if they share a version. Editing other parts of task.yaml, such as `role` or
        `budget`, does not change the version.
        """
        fields = self.task.model_dump(include=_VERSIONED_FIELDS, exclude_defaults=True)
        return digest(fields, self.task.digests or file_digests(self.folder))

    @cached_property
    def solution(self) -> Tree | None:
        """Return the starting code with solution.patch applied, or None if the task has no solution.patch.

        The hidden tests are not part of the result. Raises InputError if the patch does not apply.
        """
        path = self.folder.solution
        if not path.exists():
            return None
        try:
            return apply_patch(self.start, path.read_bytes())
        except DidNotApply as error:
            raise InputError(f"{path} does not apply to the task's start ({error}); restore both.") from None

    @cached_property
    def start(self) -> Tree:
        """Return the code that an agent starts from, read from start.tar.gz."""
        return read_archive(self.folder.snapshot)

    @cached_property
    def hidden(self) -> Tree:
        """Return the hidden test files, keyed by the repository paths to which they are copied for grading."""
        return prefix_paths(self.task.test_dir, read_folder(self.folder.hidden))

    @cached_property
    def runner_settings(self) -> Tree:
        """Return the fix's settings files for the test runner, which grading uses in place of an attempt's."""
        return read_folder(self.folder.runner_settings)


def solution_text(folder: TaskFolder) -> str:
    """Return a task's solution.patch as text to be shown, or "" if the task has none."""
    if not folder.solution.exists():
        return ""
    return folder.solution.read_bytes().decode(errors="replace")


def file_digests(folder: TaskFolder) -> dict[str, str]:
    """Return a dict that maps the path of each file in a task's folder, except task.yaml, to its git blob hash."""
    return {path: file.oid for path, file in read_folder(folder.root).items() if path != TASK_FILE}


def task_digest(folder: TaskFolder) -> str:
    """Return a digest of a task's task.yaml.

    The digest identifies the whole task, because task.yaml holds digests of the task's other files and environment.
    """
    return hashlib.sha256(folder.record.read_bytes()).hexdigest()[:24]


def taskset_digest(taskset: TaskSet) -> str:
    """Return a digest that changes when any task is added, removed or edited. Twins do not count."""
    return digest([task_digest(taskset.task(task_id)) for task_id in taskset.task_ids()])


def save_environment(taskset: TaskSet, environment: Environment) -> None:
    """Write an environment's folder into the task set, or update its date if the folder is already there.

    The date, `resolved_as_of`, is the day for which the package versions were chosen. When several commits share an
    environment, the earliest date is kept. The order of validation then makes no difference.
    """
    record = taskset.environment(environment.id) / _ENVIRONMENT_FILE
    with lock(f"record-{environment.id}"):
        if not record.exists():
            with new_folder(record.parent) as folder:
                documents.save(environment, folder / _ENVIRONMENT_FILE)
                for name, data in environment_files(environment).items():
                    write_file(folder / name, data)
            return
        saved = documents.load(Environment, record)
        if (environment.resolved_as_of or "") < (saved.resolved_as_of or ""):
            documents.save(saved.model_copy(update={"resolved_as_of": environment.resolved_as_of}), record)


def altered_files(stored: StoredTask) -> list[str]:
    """Return the paths of a task's files that were changed, added or removed since its digests were recorded.

    A task that records no digests, such as one written by hand, has no altered files.
    """
    recorded = stored.task.digests
    if not recorded:
        return []
    actual = file_digests(stored.folder)
    return sorted(path for path in recorded.keys() | actual.keys() if recorded.get(path) != actual.get(path))
