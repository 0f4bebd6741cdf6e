"""Reading an attempt from a folder on the host, leaving out caches, installed packages and ignored files.

`taskmine.tasks.rules.attempt_files` has the rule that says which files count.
"""

from collections.abc import Sequence
from pathlib import Path

from taskmine.core.errors import MachineryError, one_line
from taskmine.core.tree import File, Tree, read_folder
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.attempt_files import AttemptFilter
from taskmine.tasks.rules.gitignore import IgnoreCheckFailed


def attempt_filter_for(stored: StoredTask) -> AttemptFilter:
    """Return a filter that says which files of a working folder count as part of an attempt at the task `stored`."""
    return AttemptFilter(stored.start, stored.solution or ())


def select_attempt(
    attempt_filter: AttemptFilter, work_tree: Tree, staged: Tree | None = None, scratch_patterns: Sequence[str] = ()
) -> dict[str, File]:
    """Return all the files of an attempt: the task's start, plus the changes in `work_tree` that the filter keeps.

    `staged` is the work tree as the agent received it, after any build; None means the start. `scratch_patterns` are
    .gitignore patterns for further new files to leave out. This wraps `AttemptFilter.select`, and raises MachineryError
    if git cannot say which files are ignored.
    """
    try:
        return attempt_filter.select(work_tree, staged, scratch_patterns)
    except IgnoreCheckFailed as error:
        raise MachineryError(
            f"git cannot say which files are ignored ({one_line(str(error))}); run `taskmine doctor`."
        ) from None


def read_work_tree(folder: Path, stored: StoredTask | None = None) -> dict[str, File]:
    """Return a folder's files by path, without caches, installed packages and files that .gitignore ignores.

    If the folder is an attempt at a task, pass the task as `stored`. A file is then never left out if the task has the
    same path before or after the real fix.
    """
    attempt_filter = attempt_filter_for(stored) if stored else AttemptFilter({})
    work_tree = read_folder(folder, lambda inner: attempt_filter.may_skip_folder(str(folder), str(inner)))
    return select_attempt(attempt_filter, work_tree)
