"""A task's fail_to_pass and pass_to_pass lists, and how the outcome of each run narrows them."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

from taskmine.languages.inside.outcomes import PASSED, UNREACHED
from taskmine.tasks.rejection import Rejected


@dataclass(frozen=True)
class GradedTests:
    """The ids of the tests that grade an attempt, and of those that were left out as unstable."""

    fail_to_pass: frozenset[str]
    pass_to_pass: frozenset[str]
    unstable: frozenset[str]

    @property
    def listed(self) -> frozenset[str]:
        """Return the fail_to_pass and pass_to_pass tests together."""
        return self.fail_to_pass | self.pass_to_pass

    def without(self, tests: Set[str]) -> "GradedTests":
        """Return the lists with some tests moved to `unstable`. A test that was in neither list is ignored."""
        return GradedTests(self.fail_to_pass - tests, self.pass_to_pass - tests, self.unstable | (self.listed & tests))

    def after_green(self, passed: Set[str]) -> "GradedTests":
        """Return the lists without the tests that did not pass in a further run on the fix."""
        return self.without(self.listed - passed)

    def after_red(self, outcomes: Mapping[str, str]) -> "GradedTests":
        """Return the lists without the fail_to_pass tests that passed in a further run on the start.

        A test whose turn never came in that run goes too, since it was not shown to fail.
        """
        return self.without({test for test in self.fail_to_pass if outcomes.get(test) in (PASSED, UNREACHED)})


def first_lists(green: Set[str], red: Mapping[str, str], blocked_old_tests: Set[str]) -> GradedTests:
    """Split the tests that passed in the first green run into the two lists, by their outcomes in the first red run.

    `blocked_old_tests` are unchanged tests that pass on the untouched start, and that are missing from the red run
    because their file no longer imports. They show no bug, so they count as pass_to_pass.
    """
    pass_to_pass = frozenset(test for test in green if red.get(test) == PASSED or test in blocked_old_tests)
    return GradedTests(frozenset(green) - pass_to_pass, pass_to_pass, frozenset())


def require_fail_to_pass(lists: GradedTests) -> GradedTests:
    """Return the lists as they are, or raise Rejected if leaving out unstable tests has emptied fail_to_pass."""
    if not lists.fail_to_pass:
        raise Rejected("unstable", "Each test that turned green also depends on luck, order or the clock.")
    return lists
