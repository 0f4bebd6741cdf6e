"""`task.yaml`, and a task as it lies on disk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from sandbox.ecosystem import ecosystem
from sandbox.recipe import Environment, Recipe
from sandbox.tree import Tree, is_safe, read_archive, read_folder, under
from workspace import documents
from workspace.atomic import new_folder, write_file
from workspace.documents import Model, Record
from workspace.errors import InputError
from workspace.settings import Budget, Strings
from workspace.taskset import ID_PATTERN, TaskFolder, TaskSet

Role = Literal["holdout", "dev", "train"]
_ENVIRONMENT_FILE = "environment.yaml"


def _inside_the_tree(path: str) -> str:
    folder = path.removeprefix("./").rstrip("/") or "."
    if path.startswith("/") or not (folder == "." or is_safe(folder)):
        raise ValueError("it must be a folder inside the repository")
    return folder


class Removal(Model):
    """Something of the start that the snapshot leaves out."""

    path: str
    test: str | None = None  # none: the whole file or folder
    reason: str


class Conditions(Model):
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
    role: Role = "holdout"
    budget: Budget
    warnings: tuple[str, ...] = ()
    environment: str | None = None  # none: found from the snapshot when grading
    recipe: Recipe | None = None
    validated: Conditions | None = None
    test_dir: Annotated[str, AfterValidator(_inside_the_tree)] = "tests"
    test_paths: tuple[str, ...] = ()  # files and folders that grading restores
    delete: tuple[str, ...] = ()  # test files that the fix deletes
    solution_hooks: tuple[str, ...] = ()  # files of the real fix that would otherwise be taken for hooks
    removed: tuple[Removal, ...] = ()
    unavailable: tuple[str, ...] = ()  # submodules and files whose content the clone did not have
    suite_count: int | None = None  # none: pass_to_pass comes from the whole suite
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
    def start(self) -> Tree:
        return read_archive(self.folder.snapshot)

    @cached_property
    def hidden(self) -> Tree:
        return under(self.task.test_dir, read_folder(self.folder.hidden))

    @cached_property
    def runner_settings(self) -> Tree:
        return read_folder(self.folder.runner_settings)


def save_environment(taskset: TaskSet, environment: Environment) -> None:
    if not taskset.environment(environment.id).exists():
        with new_folder(taskset.environment(environment.id)) as folder:
            documents.save(environment, folder / _ENVIRONMENT_FILE)
            for name, data in ecosystem(environment.ecosystem).environment_files(environment).items():
                write_file(folder / name, data)
