"""A task's fail_to_pass and pass_to_pass lists, and how the outcome of each run narrows them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from taskmine.languages.inside.outcomes import PASSED, UNREACHED
from taskmine.tasks.rejection import Rejected


@dataclass(frozen=True)
class GradedTests:
    """The ids of a task's fail_to_pass and pass_to_pass tests, and of tests left out because their results vary."""

    fail_to_pass: frozenset[str]
    pass_to_pass: frozenset[str]
    unstable: frozenset[str]

    @property
    def listed(self) -> frozenset[str]:
        """Return the fail_to_pass and pass_to_pass tests together."""
        return self.fail_to_pass | self.pass_to_pass

    def without(self, tests: Set[str]) -> "GradedTests":
        """Return a copy in which `tests` are moved from fail_to_pass and pass_to_pass to `unstable`.

        A test that is in neither list is ignored.
        """
        return GradedTests(self.fail_to_pass - tests, self.pass_to_pass - tests, self.unstable | (self.listed & tests))

    def after_green(self, passed: Set[str]) -> "GradedTests":
        """Return a copy in which each fail_to_pass or pass_to_pass test that is not in `passed` is moved to `unstable`.

        `passed` holds the tests that passed in a repeat run on the fix.
        """
        return self.without(self.listed - passed)

    def after_red(self, outcomes: Mapping[str, str]) -> "GradedTests":
        """Return a copy in which fail_to_pass tests that passed in a repeat run on the start are moved to `unstable`.

        `outcomes` maps test ids to their outcomes in that run. A test that the run never reached is moved too, since it
        was not shown to fail.
        """
        return self.without({test for test in self.fail_to_pass if outcomes.get(test) in (PASSED, UNREACHED)})


def first_lists(green: Set[str], red: Mapping[str, str], blocked_old_tests: Set[str]) -> GradedTests:
    """Split `green`, the tests that passed after the fix, into fail_to_pass and pass_to_pass.

    `red` maps test ids to their outcomes before the fix. A test is pass_to_pass if it passed in `red` or is in
    `blocked_old_tests`. Every other test is fail_to_pass.

    `blocked_old_tests` holds unchanged, passing tests that could not run in `red`, as when the fix adds an import to
    their file. Such tests show no bug.
    """
    pass_to_pass = frozenset(test for test in green if red.get(test) == PASSED or test in blocked_old_tests)
    return GradedTests(frozenset(green) - pass_to_pass, pass_to_pass, frozenset())


def require_fail_to_pass(lists: GradedTests) -> GradedTests:
    """Return `lists` unchanged, or raise Rejected with the code `unstable` if no fail_to_pass test is left in it."""
    if not lists.fail_to_pass:
        raise Rejected("unstable", "Each test that turned green also depends on luck, order or the clock.")
    return lists
