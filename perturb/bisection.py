"""Searches a list of changes for a minimal subset that cures a failure, while trying few combinations."""

from collections.abc import Callable, Sequence

# A function that tries some changes and returns whether they cure the failure. More changes never undo a cure.
CureTest = Callable[[list[str]], bool]

_GROWTH = 4


def find_minimal_cure(candidates: Sequence[str], cures: CureTest) -> list[str] | None:
    """Return a subset of `candidates` that cures a failure and has no unnecessary item.

    `cures` tries a list of candidates, and returns whether the failure is gone. Returns None if even the full list is
    no cure. Put the likeliest candidates first, because the search then calls `cures` less often.
    """
    needed: list[str] = []
    while candidates:
        length = _shortest_curing_prefix(needed, candidates, cures)
        if length is None:
            return None
        # The last item of the shortest prefix is needed, and any other needed item comes before it.
        needed.append(candidates[length - 1])
        candidates = candidates[: length - 1]
        if not candidates or cures(needed):
            return needed
    return None


def _shortest_curing_prefix(needed: list[str], candidates: Sequence[str], cures: CureTest) -> int | None:
    """Return the smallest `n`, from 1 up, for which `cures(needed + candidates[:n])` is true.

    Returns None if `cures` is false even with all the candidates.
    """
    too_few = 0
    enough = 1
    while not cures([*needed, *candidates[:enough]]):
        if enough >= len(candidates):
            return None
        too_few = enough
        enough = min(_GROWTH * enough, len(candidates))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if cures([*needed, *candidates[:middle]]):
            enough = middle
        else:
            too_few = middle
    return enough
