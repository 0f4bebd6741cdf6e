"""Which Node.js a project needs."""

import re
from datetime import date

from taskmine.core.tree import Tree, ancestors, join
from taskmine.languages.node.packages import package, table
from taskmine.languages.recipe import Suite

_OLDEST, _OLDEST_USUAL, _OLDEST_WITH_REPORTERS, _NEWEST = 14, 18, 20, 24


def _allowed(major: int, engines: str) -> int:
    """The nearest to `major` in a range such as `^18 || >=20 <23`."""
    bounds = re.findall(r"(<=?|>=?|) *v?(?<![\d.])(\d+)", engines)
    ceiling = max((int(number) - (sign == "<") for sign, number in bounds if "<" in sign), default=major)
    floors = [int(number) for sign, number in bounds if "<" not in sign] or [major]
    return min(max(major, min(floors)), max(ceiling, *floors)) if ">" in engines or major in floors else max(floors)


def majors(tree: Tree, suites: list[Suite], day: date) -> list[str]:
    """The one that the project names, or else the long-term release of the day; and then its neighbours."""
    major = min(max(2 * (day.year - 2013 - (day.month < 11)), _OLDEST_USUAL), _NEWEST)
    for folder in ancestors(join(suites[0].root, "_"))[::-1]:
        major = _allowed(major, str(table(package(tree, folder).get("engines")).get("node", "")))
        for file in filter(None, (tree.get(join(folder, name)) for name in (".node-version", ".nvmrc"))):
            if pinned := re.match(r"\s*v?(\d+)", file.text()):
                major = int(pinned[1])
    oldest = _OLDEST_WITH_REPORTERS if any(suite.runner == "node" for suite in suites) else _OLDEST
    major = max(major + major % 2, oldest)
    return [str(n) for n in (major, major - 2, major + 2) if n == major or oldest <= n <= _NEWEST]
