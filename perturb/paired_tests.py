"""Matches each test of a task with the corresponding test of its twin (a renamed copy).

A test's id cannot simply be renamed as text, because the parameters in its brackets are computed when the tests run. So
the twin's ids are taken from a run of its tests.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from taskmine.languages.run_records import file_of

# A function that returns the twin's id for one of the original's tests, without the parameters in brackets.
RenameFunction = Callable[[str], str]


def pair_by_name(originals: Iterable[str], twins: Collection[str], rename: RenameFunction) -> dict[str, str]:
    """Return a dict that maps test ids in `originals` to the matching ids in `twins`, judging by name.

    `rename` gives the twin's id for an original test, without its parameters. So `a.py::test_add[1]` might match
    `b.py::test_sum[1]`. The parameters must be identical. A test with no match is left out.
    """
    pairs = {}
    for test in originals:
        expected = rename(test) + _parameters(test)
        if expected in twins:
            pairs[test] = expected
    return pairs


def pair_by_position(
    originals: Collection[str], twins: Collection[str], known: dict[str, str], rename: RenameFunction
) -> dict[str, str]:
    """Return a dict that maps test ids in `originals` to ids in `twins`. The dict includes the `known` pairs.

    Tests are paired by name first. `rename` gives the twin's id for an original test, without parameters.

    The remaining tests are paired by position, so both collections must be in the order in which the tests ran. This is
    tried within each test function, and then within each file. It needs `originals` and `twins` to have equally many
    unpaired tests in that function or file.
    """
    pairs = known | pair_by_name(originals, set(twins) - set(known.values()), rename)
    for group_of in (_without_parameters, file_of):
        taken = set(pairs.values())
        original_groups = defaultdict(list)
        twin_groups = defaultdict(list)
        for test in originals:
            if test not in pairs:
                original_groups[group_of(rename(test))].append(test)
        for test in twins:
            if test not in taken:
                twin_groups[group_of(test)].append(test)
        for group, tests in original_groups.items():
            if len(tests) == len(twin_groups[group]):
                pairs.update(zip(tests, twin_groups[group], strict=True))
    return pairs


def _parameters(test: str) -> str:
    """Return the `[1-2]` of a test id such as `test_a.py::test_add[1-2]`, or an empty string if it has none."""
    _, bracket, rest = test.partition("::")[2].partition("[")
    return bracket + rest


def _without_parameters(test: str) -> str:
    return test.removesuffix(_parameters(test))
