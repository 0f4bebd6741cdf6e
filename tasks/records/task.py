"""`task.yaml`, and a task as it lies on disk."""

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
from taskmine.core.tree import Tree, is_safe, read_folder, under
from taskmine.languages.portable import environment_files
from taskmine.languages.recipe import Environment, Recipe

Role = Literal["holdout", "dev", "train"]
_ENVIRONMENT_FILE = "environment.yaml"


def _inside_the_tree(path: str) -> str:
    folder = path.removeprefix("./").rstrip("/") or "."
    if path.startswith("/") or not (folder == "." or is_safe(folder)):
        raise ValueError("it must be a folder inside the repository")
    return folder


class Removal(FrozenModel):
    """Something of the start that the snapshot leaves out."""

    path: str
    test: str | None = None  # none: the whole file or folder
    reason: str


class RunConditions(FrozenModel):
    """Where a task was validated, or an attempt graded."""

    sandbox: str
    platform: str
    cpus: int
    enforces: dict[str, str]


class Task(Record):
    id: str = Field(pattern=ID_PATTERN)
    prompt: str
    source: str
    base_commit: str
    fix_commit: str | None = None
    date: str | None = None
    depth: int | None = None  # how many commits the fix's history has, which orders the tasks of one source
    twin_of: str | None = None
    origin: dict[str, str] | None = None  # where an imported task came from, and on what terms
    role: Role = "holdout"
    budget: Budget
    warnings: tuple[str, ...] = ()  # from validation; those about the prompt and secrets are in the table
    environment: str | None = None  # none: found from the snapshot when grading
    recipe: Recipe | None = None
    validated: RunConditions | None = None
    test_dir: Annotated[str, AfterValidator(_inside_the_tree)] = "tests"
    test_paths: tuple[str, ...] = ()  # files and folders that grading restores
    delete: tuple[str, ...] = ()  # test files that the fix deletes
    solution_hooks: tuple[str, ...] = ()  # files of the real fix that would otherwise be taken for hooks
    removed: tuple[Removal, ...] = ()
    unavailable: tuple[str, ...] = ()  # submodules and files whose content the clone did not have
    suite_count: int | None = None  # none: pass_to_pass comes from the whole suite
    digests: dict[str, str] = Field(default_factory=dict)  # of the task's other files
    unstable: tuple[str, ...] = ()
    fail_to_pass: Annotated[Strings, Field(min_length=1)]
    pass_to_pass: Strings = ()


@dataclass(frozen=True)
class StoredTask:
    folder: TaskFolder
    task: Task
    environment: Environment | None

    @classmethod
    def load(cls, taskset: TaskSet, task_id: str) -> "StoredTask":
        folder = taskset.task(task_id)
        if not folder.record.exists():
            raise InputError(
                f"{taskset.root} has no task {task_id}; take an id from its candidates.tsv, or pass --taskset."
            )
        task = documents.load(Task, folder.record)
        if not task.environment:
            return cls(folder, task, None)
        return cls(folder, task, documents.load(Environment, taskset.environment(task.environment) / _ENVIRONMENT_FILE))

    @cached_property
    def version(self) -> str:
        """A digest of what an agent is given and is graded by. Results are paired by it, so a role is no part of it."""
        task = self.task
        graded = {"prompt", "environment", "recipe", "test_dir", "test_paths", "delete", "fail_to_pass", "pass_to_pass"}
        return digest(task.model_dump(include=graded, exclude_defaults=True), task.digests or file_digests(self.folder))

    @cached_property
    def solution(self) -> Tree | None:
        """The start with the real fix, and with the start's tests."""
        path = self.folder.solution
        try:
            return apply_patch(self.start, path.read_bytes()) if path.exists() else None
        except DidNotApply as error:
            raise InputError(f"{path} does not apply to the task's start ({error}); restore both.") from None

    @cached_property
    def start(self) -> Tree:
        return read_archive(self.folder.snapshot)

    @cached_property
    def hidden(self) -> Tree:
        return under(self.task.test_dir, read_folder(self.folder.hidden))

    @cached_property
    def runner_settings(self) -> Tree:
        return read_folder(self.folder.runner_settings)


def file_digests(folder: TaskFolder) -> dict[str, str]:
    """Git's id for the content of each file of a task, but for its record."""
    return {path: file.oid for path, file in read_folder(folder.root).items() if path != TASK_FILE}


def task_digest(folder: TaskFolder) -> str:
    """A task's version. Its record holds the digests of its other files, and names its environment by content."""
    return hashlib.sha256(folder.record.read_bytes()).hexdigest()[:24]


def taskset_digest(taskset: TaskSet) -> str:
    return digest([task_digest(taskset.task(task_id)) for task_id in taskset.task_ids()])


def save_environment(taskset: TaskSet, environment: Environment) -> None:
    """Commits of several days can share one. It keeps the first day, in whatever order they are validated."""
    record = taskset.environment(environment.id) / _ENVIRONMENT_FILE
    with lock(f"record-{environment.id}"):
        if not record.exists():
            with new_folder(record.parent) as folder:
                documents.save(environment, folder / _ENVIRONMENT_FILE)
                for name, data in environment_files(environment).items():
                    write_file(folder / name, data)
        elif (environment.resolved_as_of or "") < ((kept := documents.load(Environment, record)).resolved_as_of or ""):
            documents.save(kept.model_copy(update={"resolved_as_of": environment.resolved_as_of}), record)
