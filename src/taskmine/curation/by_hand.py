"""A task from two folders and a prompt."""

from datetime import date
from pathlib import Path

from taskmine.core.cache import digest
from taskmine.core.errors import InputError
from taskmine.core.ignores import ignored_by
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import Tree
from taskmine.curation.editor import TaskSetEditor
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.attempts import read_work_tree
from taskmine.tasks.changes.change import Change
from taskmine.tasks.packaging.packager import TaskMetadata, make_task
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.suites import SuiteNotes

SOURCE = "hand-written"


def _as_git_would_add(folder: Path) -> Tree:
    """Ignored files are where people keep their secrets and build products."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; check the path.")
    tree = read_work_tree(folder)
    ignored = ignored_by(tree)
    return {path: file for path, file in tree.items() if not ignored(path)}


def read_change(start: Path, fixed: Path, settings: RepositorySettings) -> Change:
    before, after = _as_git_would_add(start), _as_git_would_add(fixed)
    change = Change(before, after, settings, date.today())
    if len(change.paths) == len(change.test_paths):
        raise InputError(f"{start} and {fixed} differ in nothing but tests, if at all; put the fix in --fixed.")
    if not any(map(change.classify.is_test_module, after)):
        raise InputError(f"{fixed} has no tests; add some, or list them under `files.test` in taskmine.yaml.")
    return change


def package(sandbox: Sandbox, editor: TaskSetEditor, change: Change, task_id: str, prompt: str) -> Candidate:
    if editor.taskset.task(task_id).root.exists():
        raise InputError(
            f"{editor.taskset.root} already has a task {task_id}; choose another id, or delete its folder."
        )
    content = digest([(path, file.mode, file.oid) for path, file in sorted(change.start.items())])
    row = Candidate(id=task_id, source=SOURCE, status="ready", subject=prompt.partition("\n")[0], prompt_by="curator")
    label = TaskMetadata(
        task_id, lambda *_: prompt, SOURCE, content, role="dev" if editor.spent().why(row) else "holdout"
    )
    task = make_task(sandbox, editor.taskset, change, label, SuiteNotes())
    editor.ledger.record([editor.assessed(row.model_copy(update={"date": task.date}))])
    return editor.ledger.candidates[task_id]
