"""Writing a task's folder. Mined, hand-written and imported tasks, and twins, are all written this way.

It takes two steps, so that the files can be graded in between. `new_task_folder` writes the code and the tests under a
temporary name, and `publish` adds the prompt and the records.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from taskmine.core import documents
from taskmine.core.archives import write_archive
from taskmine.core.atomic import new_folder
from taskmine.core.taskset import TaskFolder, TaskSet
from taskmine.core.tree import Tree, write_folder
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask, file_digests, save_environment


@dataclass(frozen=True)
class PackagedFiles:
    """The code and the tests that a task's folder holds."""

    start: Tree
    hidden: Tree
    solution_patch: bytes
    runner_settings: Tree = field(default_factory=dict)


@contextmanager
def new_task_folder(taskset: TaskSet, task_id: str, files: PackagedFiles) -> Iterator[TaskFolder]:
    """Write a task's files into a temporary folder, and yield that folder.

    The caller must call `publish` before its `with` block ends. The folder is then moved into the task set, or deleted
    if the block raises. A task therefore appears whole or not at all.
    """
    with new_folder(taskset.task(task_id).root) as temporary:
        folder = TaskFolder(temporary)
        with folder.snapshot.open("wb") as stream:
            write_archive(files.start, stream)
        write_folder(files.hidden, folder.hidden)
        if files.runner_settings:
            write_folder(files.runner_settings, folder.runner_settings)
        folder.solution.write_bytes(files.solution_patch)
        yield folder
        assert folder.evidence.exists(), "The task was not published."


def publish(taskset: TaskSet, pending: StoredTask, prompt: str, evidence: Evidence) -> None:
    """Finish the task `pending` by writing evidence.json and task.yaml into its folder.

    Call this inside the `with` block of `new_task_folder`. task.yaml gets `prompt` and the digests of the folder's
    other files. The task's environment is saved in `taskset` too.
    """
    folder = pending.folder
    documents.save_json(evidence, folder.evidence)
    task = pending.task.model_copy(update={"prompt": prompt, "digests": file_digests(folder)})
    documents.save(task, folder.record)
    if pending.environment:
        save_environment(taskset, pending.environment)
