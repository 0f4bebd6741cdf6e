"""Working out how a task must change when some of its repository's tests prove to be flaky."""

from taskmine.core.cache import digest
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import Task


def flaky_tests_digest(notes: SuiteNotes) -> str:
    """Return a short digest of a repository's known flaky tests, or "" if it has none."""
    if not notes.flaky:
        return ""
    return digest(sorted(notes.flaky))[:8]


def changes_for_flaky_tests(task: Task, notes: SuiteNotes) -> dict[str, object]:
    """Return the new values for a task's task.yaml that take account of the known flaky tests in `notes`.

    A flaky pass_to_pass test moves to the `unstable` list. A flaky fail_to_pass test stays, because the task's fix may
    cure the flakiness, but the task gets a warning. The dict is empty if the task has no flaky test.
    """
    changes: dict[str, object] = {}
    if flaky := notes.flaky_among(task.pass_to_pass):
        changes["unstable"] = sorted({*task.unstable, *flaky})
        changes["pass_to_pass"] = [test for test in task.pass_to_pass if test not in flaky]
    if flaky := notes.flaky_among(task.fail_to_pass):
        warning = f"flaky_test: {min(flaky)} is in fail_to_pass, and its function has been flaky in another task."
        changes["warnings"] = list(dict.fromkeys([*task.warnings, warning]))
    return changes
