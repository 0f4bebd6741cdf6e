"""A task from two folders and a prompt."""

from datetime import date
from pathlib import Path

from sandbox.isolation import Sandbox
from sandbox.tree import Tree, read_work_tree
from tasks.curation.desk import Desk
from tasks.ignores import ignored_by
from tasks.packaging.packager import Label, make_task
from tasks.records.ledger import Candidate
from tasks.records.suites import SuiteNotes
from tasks.validation.change import Change
from workspace.cache import digest
from workspace.errors import InputError
from workspace.settings import RepositorySettings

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


def package(sandbox: Sandbox, desk: Desk, change: Change, task_id: str, prompt: str) -> Candidate:
    if desk.taskset.task(task_id).root.exists():
        raise InputError(f"{desk.taskset.root} already has a task {task_id}; choose another id, or delete its folder.")
    content = digest([(path, file.mode, file.oid) for path, file in sorted(change.start.items())])
    row = Candidate(id=task_id, source=SOURCE, status="ready", subject=prompt.partition("\n")[0], prompt_by="curator")
    label = Label(task_id, lambda *_: prompt, SOURCE, content, role="dev" if desk.spent().why(row) else "holdout")
    task = make_task(sandbox, desk.taskset, change, label, SuiteNotes())
    desk.ledger.record([desk.assessed(row.model_copy(update={"date": task.date}))])
    return desk.ledger.candidates[task_id]
