"""From the outcomes of red and green runs to fail_to_pass and pass_to_pass. Pure functions."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import datetime, timedelta

from taskmine.languages.inside.outcomes import PASSED, UNREACHED

_READS_CLOCK = re.compile(rb"(?i)now\b|today|time(_ns)?\(|year|timestamp")


@dataclass(frozen=True)
class GradedTests:
    fail_to_pass: frozenset[str]
    pass_to_pass: frozenset[str]
    unstable: frozenset[str]

    @property
    def listed(self) -> frozenset[str]:
        return self.fail_to_pass | self.pass_to_pass

    def without(self, tests: Set[str]) -> "GradedTests":
        return GradedTests(self.fail_to_pass - tests, self.pass_to_pass - tests, self.unstable | (self.listed & tests))

    def after_green(self, passed: Set[str]) -> "GradedTests":
        """After a further green run of every listed test."""
        return self.without(self.listed - passed)

    def after_red(self, outcomes: Mapping[str, str]) -> "GradedTests":
        """After a further red run of fail_to_pass. A test whose turn never came was not shown to be red."""
        return self.without({test for test in self.fail_to_pass if outcomes.get(test) in (PASSED, UNREACHED)})


def first_lists(green: Set[str], red: Mapping[str, str], casualties: Set[str]) -> GradedTests:
    """`casualties` are unchanged old tests that are missing from the red run but pass on the untouched start."""
    kept = frozenset(test for test in green if red.get(test) == PASSED or test in casualties)
    return GradedTests(frozenset(green) - kept, kept, frozenset())


def clock_bound(tests: Iterable[str], moments: Sequence[datetime], text_of: Callable[[str], bytes]) -> set[str]:
    """Ids that spell the present year, day or minute, where the test code reads a clock and does not spell it itself.

    They would not exist later, which runs that are seconds apart cannot show. `text_of` gives an id's test code.
    """
    minutes = int((moments[-1] - moments[0]).total_seconds() // 60) + 1
    marks = {f"{moments[0] + timedelta(minutes=minute):%H:%M}" for minute in range(minutes + 1)}
    for moment in (moments[0], moments[-1]):
        marks |= {str(moment.year + offset) for offset in (-1, 0, 1)} | {f"{moment:%Y%m%d}", f"{moment:%y%m%d}"}
    seconds = "|".join(rf"{str(int(moment.timestamp()))[:6]}\d{{4,13}}" for moment in moments)
    pattern = re.compile(rf"(?<!\d)({'|'.join(sorted(marks))}|{seconds})(?!\d)((?:[-/:.]\d\d){{0,2}})")
    bound = set()
    for test in tests:
        found = pattern.findall(test.partition("::")[2])
        # `2030-05-17` is fixed if a file spells it, or its parts as in `date(2030, 5, 17)`; today's date never is.
        today = any(mark + rest == f"{moment:%Y-%m-%d}" for mark, rest in found for moment in moments)
        spelt = ((mark + rest if today else mark).encode() for mark, rest in found)
        if found and any(text not in text_of(test) for text in spelt) and _READS_CLOCK.search(text_of(test)):
            bound.add(test)
    return bound
