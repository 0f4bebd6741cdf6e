"""The Python API for mining, packaging and grading. The commands are thin wrappers around it."""

import os
from collections.abc import Sequence
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from sandbox.tree import read_work_tree
from taskmine.machines import machines, open_sandbox
from tasks.records.ledger import Candidate
from tasks.records.task import StoredTask, Task, task_digest, taskset_digest
from workspace.errors import InputError, MachineryError
from workspace.taskset import TaskSet, checked_id

if TYPE_CHECKING:
    from harvest.summary import Listing, Summary
    from tasks.grading.grader import Grade

Location = str | os.PathLike[str]


def open_taskset(taskset: Location | None) -> TaskSet:
    return TaskSet(Path(taskset or os.environ.get("TASKMINE_TASKSET") or "taskset").expanduser())


def harvest(
    repo: Location,
    taskset: Location | None = None,
    *,
    last: int | None = None,
    since: date | None = None,
    commits: Sequence[str] = (),
    paths: Sequence[str] = (),
    sandbox: str | None = None,
    jobs: int | None = None,
    suite_seconds: int | None = None,
    cluster: str | None = None,
    cluster_plaintext: bool = False,
    progress: bool = False,
) -> "Summary":
    """Mine, validate and package. Only what the task set has no verdict on is run."""
    from harvest.pipeline import Harvest
    from harvest.repository import Repository
    from harvest.selection import Selection

    home = open_taskset(taskset)
    with closing(Repository.open(os.fspath(repo))) as repository:
        settings = home.settings().for_repository(repository.name)
        if suite_seconds:
            settings = settings.model_copy(update={"suite_seconds": suite_seconds})
        pairs = Selection(last, since, commits, paths).pairs(repository, settings)
        with machines(home, sandbox, jobs, progress, cluster, cluster_plaintext, repository.path) as (choose, workers):
            return Harvest(repository, home, settings, choose, workers).run(pairs)


def list_candidates(
    repo: Location,
    taskset: Location | None = None,
    *,
    last: int | None = None,
    since: date | None = None,
    commits: Sequence[str] = (),
    paths: Sequence[str] = (),
) -> "list[Listing]":
    """What `harvest` would look at, newest first. No code is run and the task set is not written."""
    from harvest.repository import Repository
    from harvest.selection import Selection, dry_run

    with closing(Repository.open(os.fspath(repo))) as repository:
        settings = open_taskset(taskset).settings().for_repository(repository.name)
        return dry_run(repository, Selection(last, since, commits, paths).pairs(repository, settings))


def package(
    task_id: str,
    taskset: Location | None = None,
    *,
    start: Location,
    fixed: Location,
    prompt: str,
    sandbox: str | None = None,
) -> Candidate:
    """Validate and package a hand-written task, and give its row. Raises Rejected if it is not one."""
    from tasks.curation.desk import Desk
    from tasks.packaging import by_hand

    home = open_taskset(taskset)
    checked_id(task_id)
    if not prompt.strip():
        raise InputError("The prompt is empty; write what the agent should do.")
    change = by_hand.read_change(Path(start), Path(fixed), home.settings().for_repository(by_hand.SOURCE))
    text = "\n".join(prompt.strip().splitlines()) + "\n"
    with Desk.open(home) as desk:
        return by_hand.package(open_sandbox(home, sandbox, Path(fixed)), desk, change, task_id, text)


def load_task(task_id: str, taskset: Location | None = None) -> Task:
    return StoredTask.load(open_taskset(taskset), task_id).task


def grade(
    task_id: str,
    taskset: Location | None = None,
    *,
    patch: bytes | None = None,
    folder: Location | None = None,
    sandbox: str | None = None,
) -> "Grade":
    """Grade a patch against the task's start, or a folder that holds the whole edited tree."""
    from tasks.grading.grader import Grade, Grader

    if (patch is None) == (folder is None):
        raise InputError("Give the attempt as either --patch or --dir.")
    if folder is not None and not os.path.isdir(folder):
        raise InputError(f"{folder} is not a folder; give the folder that holds the edited start.")
    home = open_taskset(taskset)
    stored = StoredTask.load(home, task_id)
    settings = home.settings().for_repository(stored.task.source)
    try:
        grader = Grader(open_sandbox(home, sandbox), stored, settings)
        result = grader.grade_patch(patch or b"") if folder is None else grader.grade(read_work_tree(Path(folder)))
    except MachineryError as error:
        result = Grade(task=task_id, passed=None, verdict="error", detail=str(error))
    return result.model_copy(update={"task_digest": task_digest(stored.folder), "taskset_digest": taskset_digest(home)})
