"""Choosing the major version of Node.js on which a project's tests run."""

import re
from datetime import date
from functools import lru_cache

from taskmine.core.configfiles import table
from taskmine.core.tree import Tree, ancestors, join
from taskmine.languages.node.packages import read_package
from taskmine.languages.recipe import Suite

_OLDEST = 14
_OLDEST_BY_DEFAULT = 18
_OLDEST_FOR_NODE_TEST = 20  # the first long-term release whose built-in runner takes a reporter
_NEWEST = 24
_CONCEIVABLE_MAJORS = range(60)


def versions_to_try(tree: Tree, suites: list[Suite], day: date) -> list[str]:
    """Return the major versions of Node.js to try, best first. All are long-term releases, which have even numbers.

    The first is the version that the project pins, or else that of the day as far as `engines` allows it. Its older and
    its newer neighbour follow.
    """
    major = _long_term_release(day)
    for folder in reversed(ancestors(join(suites[0].root, "_"))):  # The nearest folder has the last word.
        if engines := table(read_package(tree, folder), "engines").get("node"):
            major = _fit_to_engines(major, str(engines))
        pinned = _pinned_major(tree, folder)
        if pinned is not None:
            major = pinned
    if major % 2:
        major += 1
    oldest = _OLDEST_FOR_NODE_TEST if any(suite.runner == "node" for suite in suites) else _OLDEST
    major = max(major, oldest)
    neighbours = [other for other in (major - 2, major + 2) if oldest <= other <= _NEWEST]
    return [str(number) for number in (major, *neighbours)]


def _long_term_release(day: date) -> int:
    """Return the newest long-term release on a day. There is a new one by each November: 18 in 2022, 20 in 2023."""
    year = day.year if day.month >= 11 else day.year - 1
    major = 18 + 2 * (year - 2022)
    return min(max(major, _OLDEST_BY_DEFAULT), _NEWEST)


def _pinned_major(tree: Tree, folder: str) -> int | None:
    """Return the major version in a folder's .nvmrc or .node-version, or None if neither starts with a number."""
    for name in (".nvmrc", ".node-version"):
        file = tree.get(join(folder, name))
        found = re.match(r"\s*v?(\d+)", file.text()) if file else None
        if found:
            return int(found[1])
    return None


@lru_cache(maxsize=256)
def _fit_to_engines(major: int, engines: str) -> int:
    """Return `major` if an npm range such as `^18 || >=20 <23` allows it or is malformed, and else an allowed version.

    Long-term releases are preferred. A range with a lower bound gives the nearest, and a list of releases its newest.
    """
    allowed = _allowed_majors(engines)
    if major in allowed or not allowed:
        return major
    candidates = [number for number in allowed if number % 2 == 0] or allowed
    if ">" not in engines:
        return max(candidates)
    return min(candidates, key=lambda number: (abs(number - major), -number))


def _allowed_majors(engines: str) -> list[int]:
    """Return the major versions of which an npm range allows some release, or nothing if the range is malformed."""
    import nodesemver  # It is imported here because it is slow to load.

    try:
        # npm knows no commas, but people write `>=18, <21`.
        allowed = nodesemver.make_range(engines.replace(",", " "), loose=True)
    except ValueError:
        return []
    # A range may allow only part of a major version, so its own bounds are tried besides a late release of each.
    samples = re.findall(r"\d+\.\d+\.\d+", str(allowed)) + [f"{major}.999.0" for major in _CONCEIVABLE_MAJORS]
    samples += [f"{major}.0.0" for major in _CONCEIVABLE_MAJORS]
    return sorted({int(version.partition(".")[0]) for version in samples if allowed.test(version)})
