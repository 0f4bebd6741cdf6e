"""Pairing the original's tests with the twin's, one to one. Ids cannot be renamed as text, so runs supply them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from taskmine.languages.running import file_of


def _parameters(test: str) -> str:
    return "".join(test.partition("::")[2].partition("[")[1:])


def by_name(listed: Iterable[str], twins: Collection[str], function: Callable[[str], str]) -> dict[str, str]:
    guesses = ((test, function(test) + _parameters(test)) for test in listed)
    return {test: guess for test, guess in guesses if guess in twins}


def by_position(
    originals: Iterable[str], twins: Iterable[str], known: dict[str, str], function: Callable[[str], str]
) -> dict[str, str]:
    """Both are in the order that they ran. Cases pair within their function, and made-up tests within their file."""
    found = dict(known)
    originals, twins = list(originals), list(twins)
    found |= by_name(originals, set(twins) - set(found.values()), function)
    for key in (lambda test: test.removesuffix(_parameters(test)), file_of):
        groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        taken = set(found.values())
        for test in (test for test in originals if test not in found):
            groups[key(function(test))][0].append(test)
        for test in (test for test in twins if test not in taken):
            groups[key(test)][1].append(test)
        for theirs, ours in groups.values():
            found.update(zip(theirs, ours, strict=True) if len(theirs) == len(ours) else ())
    return found
