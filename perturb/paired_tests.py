"""Pairs a task's tests one to one with those of its twin (a renamed copy).

A test's id cannot be renamed as text, because its parameters are computed. So the twin's ids come from a run.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from taskmine.languages.run_records import file_of

# A function that returns the twin's id for one of the original's tests, without the parameters in brackets.
RenameFunction = Callable[[str], str]


def pair_by_name(originals: Iterable[str], twins: Collection[str], rename: RenameFunction) -> dict[str, str]:
    """Map each original test to the twin's test that has the renamed function and the same parameters, if one does."""
    pairs = {}
    for test in originals:
        expected = rename(test) + _parameters(test)
        if expected in twins:
            pairs[test] = expected
    return pairs


def pair_by_position(
    originals: Collection[str], twins: Collection[str], known: dict[str, str], rename: RenameFunction
) -> dict[str, str]:
    """Return the `known` pairs, and more that are found from the order in which the two lists of tests ran.

    Parametrised cases are paired within their function, and then generated tests within their file. A group is paired
    only if it has as many tests in the twin as in the original.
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
