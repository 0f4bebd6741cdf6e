"""Finds a minimal subset of some changes that cures a failure, with few trials."""

from collections.abc import Callable, Sequence

# A function that tries some changes and returns whether they cure the failure. More changes never undo a cure.
CureTest = Callable[[list[str]], bool]

_GROWTH = 4


def find_minimal_cure(candidates: Sequence[str], cures: CureTest) -> list[str] | None:
    """Return a subset of the candidates that cures and has none to spare, or None if even all together do not cure.

    The nearer the needed candidates are to the front, the fewer trials it takes.
    """
    needed: list[str] = []
    while candidates:
        length = _shortest_curing_prefix(needed, candidates, cures)
        if length is None:
            return None
        # The last of the shortest prefix is needed, and whatever else is needed comes before it.
        needed.append(candidates[length - 1])
        candidates = candidates[: length - 1]
        if not candidates or cures(needed):
            return needed
    return None


def _shortest_curing_prefix(needed: list[str], candidates: Sequence[str], cures: CureTest) -> int | None:
    """Return how many candidates from the front must be added to `needed` for a cure, or None if all are too few."""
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
