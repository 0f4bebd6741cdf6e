"""The filters that reject a commit without running any code. They look at what it changes, never at its message."""

from taskmine.core.settings import RepositorySettings
from taskmine.mining.pairs import Pair
from taskmine.tasks.rejection import Rejected


def filter_rejection(pair: Pair, settings: RepositorySettings, named_by_user: bool) -> Rejected | None:
    """Return why a commit cannot become a task, or None if the commit is worth testing.

    `named_by_user` means that the user asked for this commit with `--commit`. Such a commit may be of any size, and
    need not change a test. If it does change a test, its fix may be in configuration or generated files instead of
    source.
    """
    if not pair.commit.parents:
        return Rejected(
            "no_parent", "It is the first commit, or the edge of a shallow clone (`git fetch --unshallow`)."
        )
    if not pair.commit.readable:
        return Rejected("unreadable", "The clone lacks the content of a file that it changes.")
    classes = set(pair.classes.values())
    if not classes:
        return Rejected("no_change", "It changes no file.")
    if named_by_user and "test" in classes and classes & {"config", "generated"}:
        return None
    if "source" not in classes:
        if "test" in classes:
            return Rejected("tests_only", "It changes tests but no source.")
        if classes == {"docs"}:
            return Rejected("docs_only", "It changes only documentation.")
        return Rejected("config_only", "It changes configuration or generated files but no source.")
    if named_by_user:
        return None
    if "test" not in classes and not pair.earlier_tests:
        return Rejected("no_tests", "It changes source but no test.")
    lines = pair.lines
    if lines < settings.min_lines:
        return Rejected("too_small", f"It changes {lines} source lines, and the least is {settings.min_lines}.")
    if lines > settings.max_lines:
        return Rejected("too_large", f"It changes {lines} source lines, and the most is {settings.max_lines}.")
    return None
