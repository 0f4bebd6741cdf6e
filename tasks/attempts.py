"""Reading an attempt from a work tree on the host, by the rule in `taskmine.tasks.rules.attempt_files`."""

from collections.abc import Sequence
from pathlib import Path

from taskmine.core.errors import MachineryError, one_line
from taskmine.core.tree import File, Tree, read_folder
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.attempt_files import AttemptFilter
from taskmine.tasks.rules.gitignore import IgnoreCheckFailed


def attempt_filter_for(stored: StoredTask) -> AttemptFilter:
    """Return the filter that picks an attempt at this task out of a work tree."""
    return AttemptFilter(stored.start, stored.solution or ())


def select_attempt(
    attempt_filter: AttemptFilter, work_tree: Tree, staged: Tree | None = None, scratch_patterns: Sequence[str] = ()
) -> dict[str, File]:
    """Call `AttemptFilter.select`, and raise MachineryError if git cannot say which files are ignored."""
    try:
        return attempt_filter.select(work_tree, staged, scratch_patterns)
    except IgnoreCheckFailed as error:
        raise MachineryError(
            f"git cannot say which files are ignored ({one_line(str(error))}); run `taskmine doctor`."
        ) from None


def read_work_tree(folder: Path, stored: StoredTask | None = None) -> dict[str, File]:
    """Return the files of a folder, without caches, installed packages and what its .gitignore files ignore.

    If the folder is an attempt at the task `stored`, the paths that its start or its fix has are never left out.
    """
    attempt_filter = attempt_filter_for(stored) if stored else AttemptFilter({})
    work_tree = read_folder(folder, lambda inner: attempt_filter.may_skip_folder(str(folder), str(inner)))
    return select_attempt(attempt_filter, work_tree)
