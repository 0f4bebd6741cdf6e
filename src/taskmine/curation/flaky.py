"""How a task must change once another task of the same repository has shown some tests to be flaky."""

from taskmine.core.cache import digest
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import Task


def flaky_tests_digest(notes: SuiteNotes) -> str:
    """Return a short digest of a repository's known flaky tests, or "" if it has none."""
    if not notes.flaky:
        return ""
    return digest(sorted(notes.flaky))[:8]


def changes_for_flaky_tests(task: Task, notes: SuiteNotes) -> dict[str, object]:
    """Return the new values for task.yaml that account for known flaky tests, or an empty dict if it lists none.

    A flaky test is moved out of pass_to_pass. In fail_to_pass it only gets a warning, because the task's fix may be
    the cure for the race that made it flaky.
    """
    changes: dict[str, object] = {}
    if flaky := notes.flaky_among(task.pass_to_pass):
        changes["unstable"] = sorted({*task.unstable, *flaky})
        changes["pass_to_pass"] = [test for test in task.pass_to_pass if test not in flaky]
    if flaky := notes.flaky_among(task.fail_to_pass):
        warning = f"flaky_test: {min(flaky)} is in fail_to_pass, and its function has been flaky in another task."
        changes["warnings"] = list(dict.fromkeys([*task.warnings, warning]))
    return changes
