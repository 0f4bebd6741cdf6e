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
    """Return up to three major versions of Node.js to try, best first, such as `["20", "18", "22"]`.

    The project's .nvmrc or .node-version gives the first version. Without such a file, the first version is the newest
    long-term release on `day`, adjusted to fit `engines` in package.json. An odd-numbered or very old version is raised
    to a supported long-term release.

    The other versions are the long-term releases just before and after the first.
    """
    major = _long_term_release(day)
    for folder in reversed(ancestors(join(suites[0].root, "_"))):  # A nearer folder overrides those above it.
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
    """Return the major version of Node.js that was the newest long-term release on `day`.

    A new one appears by each November: 18 in 2022, 20 in 2023, and so on. The result is never below 18 or above 24.
    """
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
    """Return a major version of Node.js that fits `engines`, an npm version range such as `^18 || >=20 <23`.

    Return `major` if it fits, or if the range is malformed. Otherwise choose among the even-numbered (long-term)
    versions that fit, or among the odd-numbered ones as a last resort. If the range contains `>`, choose the version
    nearest to `major`. If not, choose the newest.
    """
    allowed = _allowed_majors(engines)
    if major in allowed or not allowed:
        return major
    candidates = [number for number in allowed if number % 2 == 0] or allowed
    if ">" not in engines:
        return max(candidates)
    return min(candidates, key=lambda number: (abs(number - major), -number))


def _allowed_majors(engines: str) -> list[int]:
    """Return the major versions that an npm version range allows, wholly or in part: `>=18.2 <21` gives 18, 19 and 20.

    The list is empty if the range is malformed.
    """
    import nodesemver  # It is imported here because it is slow to load.

    try:
        # npm knows no commas, but people write `>=18, <21`.
        allowed = nodesemver.make_range(engines.replace(",", " "), loose=True)
    except ValueError:
        return []
    # A range may allow only part of a major version. So test its own bounds, and each major's first and last release.
    samples = re.findall(r"\d+\.\d+\.\d+", str(allowed)) + [f"{major}.999.0" for major in _CONCEIVABLE_MAJORS]
    samples += [f"{major}.0.0" for major in _CONCEIVABLE_MAJORS]
    return sorted({int(version.partition(".")[0]) for version in samples if allowed.test(version)})
