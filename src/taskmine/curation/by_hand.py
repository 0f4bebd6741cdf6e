"""Making a task from a hand-written prompt and two folders, which hold the code before and after the fix.

The task is validated and saved in the same way as a task that is mined from a commit.
"""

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

SOURCE = "hand-written"  # This takes the place of a repository's name in task.yaml and in the settings.


def read_change(start: Path, fixed: Path, settings: RepositorySettings) -> Change:
    """Read the folders `start` and `fixed`, which hold the code before and after a fix, and return the change.

    Raises InputError if the folders are the same apart from tests, or if `fixed` has no tests.
    """
    change = Change(_read_unignored_files(start), _read_unignored_files(fixed), settings, date.today())
    if len(change.paths) == len(change.test_paths):
        raise InputError(f"{start} and {fixed} differ in nothing but tests, if at all; put the fix in --fixed.")
    if not any(map(change.classify.is_test_module, change.fix)):
        raise InputError(f"{fixed} has no tests; add some, or list them under `files.test` in taskmine.yaml.")
    return change


def package(sandbox: Sandbox, editor: TaskSetEditor, change: Change, task_id: str, prompt: str) -> Candidate:
    """Validate a hand-written change by running its tests, and save it as a task with the given id and prompt.

    Return the task's new entry in candidates.jsonl. Raises InputError if the id is taken, Rejected if the change does
    not make a task, and MachineryError if a failure of taskmine itself prevents an answer.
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
    """Return the files in `folder` that git does not ignore. Raises InputError if it is not a folder.

    Ignored files are left out because they often hold secrets and build products.
    """
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path.")
    return read_work_tree(folder)
