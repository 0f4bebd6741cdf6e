"""Finding test ids that contain the current date or time, such as `test_report[2030-05-17]` on 17 May 2030.

Such a test will have a different id when an attempt is graded later. Repeating the test run does not reveal the
problem, because the repeats are only seconds apart.
"""

import os
import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import cache

from taskmine.languages.run_records import file_of
from taskmine.tasks.changes.change import Change

# This matches code such as `datetime.now()`, `date.today()` or `time.time()`.
_READS_CLOCK = re.compile(rb"(?i)now\b|today|time(_ns)?\(|year|timestamp")
_MAX_BYTES_PER_FILE = 1 << 18


def clock_dependent_ids(change: Change, tests: Iterable[str], began: datetime, ended: datetime) -> set[str]:
    """Return the ids in `tests` that seem to contain the current date or time, such as `test_report[2030-05-17]`.

    "Current" means between `began` and `ended`, when the tests ran. An id is returned only if the test code seems to
    read the clock, and does not have that date or time hard-coded. The test code is the test's file plus all helpers
    and fixtures.
    """
    present = _pattern_for_the_present(began, ended)
    days = {f"{began:%Y-%m-%d}", f"{ended:%Y-%m-%d}"}

    @cache
    def code_of(path: str) -> bytes:
        return _test_code(change, path)

    dependent = set()
    for test in tests:
        matches = present.findall(test.partition("::")[2])
        if not matches:
            continue
        # `2030-05-17` is a constant if the code spells just its year, as `date(2030, 5, 17)` does. Today's date is only
        # taken for a constant if the code spells all of it.
        spellings = [value + rest for value, rest in matches]
        if days.isdisjoint(spellings):
            spellings = [value for value, _ in matches]
        test_code = code_of(file_of(test))
        is_constant = all(spelling.encode() in test_code for spelling in spellings)
        if not is_constant and _READS_CLOCK.search(test_code):
            dependent.add(test)
    return dependent


def _pattern_for_the_present(began: datetime, ended: datetime) -> re.Pattern[str]:
    """Return a regular expression that matches dates and times from about `began` to `ended`.

    Examples are `14:05`, `2030`, `20300517` and a Unix timestamp. The previous and next years match too. In
    `2030-05-17`, group 1 is `2030` and group 2 is `-05-17`.
    """
    minutes = int((ended - began).total_seconds() // 60) + 1
    values = {f"{began + timedelta(minutes=minute):%H:%M}" for minute in range(minutes + 1)}
    timestamps = []
    for moment in (began, ended):
        values.update(str(moment.year + offset) for offset in (-1, 0, 1))
        values.update((f"{moment:%Y%m%d}", f"{moment:%y%m%d}"))
        # The first six digits of a Unix time hold for hours. The rest counts in anything from seconds to nanoseconds.
        leading_digits = str(int(moment.timestamp()))[:6]
        timestamps.append(leading_digits + r"\d{4,13}")
    alternatives = "|".join([*sorted(values), *timestamps])
    return re.compile(rf"(?<!\d)({alternatives})(?!\d)((?:[-/:.]\d\d){{0,2}})")


def _test_code(change: Change, test_file: str) -> bytes:
    """Return the paths and contents of `test_file` and of every test helper and fixture in the fix, joined together.

    Only the first `_MAX_BYTES_PER_FILE` bytes of each file are included.
    """
    classify = change.classify
    paths = [path for path in change.fix if classify.is_test(path) and not classify.is_test_module(path)]
    if test_file in change.fix:
        paths.insert(0, test_file)
    return b"\n".join(os.fsencode(path) + change.fix[path].read()[:_MAX_BYTES_PER_FILE] for path in paths)
