"""Making a hand-written task from two folders and a prompt, by the same stages as a mined task."""

from datetime import date
from pathlib import Path

from taskmine.core.cache import digest
from taskmine.core.errors import InputError
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree
from taskmine.curation.editor import TaskSetEditor
from taskmine.prompts.evidence import collect_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.attempts import read_work_tree
from taskmine.tasks.changes.change import Change
from taskmine.tasks.packaging.task_folder import publish
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.validation.record import TaskMetadata
from taskmine.tasks.validation.stages import validate

SOURCE = "hand-written"  # This stands in a task's record, and in the settings, where a repository's name would.


def read_change(start: Path, fixed: Path, settings: RepositorySettings) -> Change:
    """Return the change from one folder to another. Raises InputError if it has no fix, or the fix has no tests."""
    change = Change(_read_unignored_files(start), _read_unignored_files(fixed), settings, date.today())
    if len(change.paths) == len(change.test_paths):
        raise InputError(f"{start} and {fixed} differ in nothing but tests, if at all; put the fix in --fixed.")
    if not any(map(change.classify.is_test_module, change.fix)):
        raise InputError(f"{fixed} has no tests; add some, or list them under `files.test` in taskmine.yaml.")
    return change


def package(sandbox: Sandbox, editor: TaskSetEditor, change: Change, task_id: str, prompt: str) -> Candidate:
    """Validate a change, publish it as a task with this prompt, and return the task's row in the ledger.

    Raises InputError if the id is taken, Rejected if the change is no task, and MachineryError if we cannot tell.
    """
    taskset = editor.taskset
    if taskset.task(task_id).root.exists():
        raise InputError(f"{taskset.root} already has a task {task_id}; choose another id, or delete its folder.")
    row = Candidate(id=task_id, source=SOURCE, status="ready", subject=prompt.partition("\n")[0], prompt_by="curator")
    metadata = TaskMetadata(
        id=task_id,
        source=SOURCE,
        # There is no commit, so a digest of the start's files stands in for its hash.
        base_commit=digest([(path, file.mode, file.oid) for path, file in sorted(change.start.items())]),
        role="dev" if editor.holdout_guard().refusal_reason(row) else "holdout",
    )
    with validate(sandbox, taskset, change, metadata, SuiteNotes()) as task:
        evidence = collect_evidence(task.change, task.snapshot, task.why_red, task.listed, task.import_roots)
        publish(taskset, task.pending, prompt, evidence)
    editor.ledger.record([editor.assess(row.model_copy(update={"date": task.pending.task.date}))])
    return editor.ledger.candidates[task_id]


def _read_unignored_files(folder: Path) -> Tree:
    """Return the files of a folder that git would add. People keep their secrets and build products in the others."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path.")
    return read_work_tree(folder)
