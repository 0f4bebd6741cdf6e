"""Moving some of a package's modules into a new sub-package, where nothing can tell."""

import hashlib
import re
from collections import defaultdict

from taskmine.core.tree import folder_of
from taskmine.perturb.analysis.codebase import Codebase

GROUP_NAMES = (
    "internals",
    "support",
    "foundation",
    "toolkit",
    "machinery",
    "essentials",
    "components",
    "building_blocks",
)
_KNOWS_ITS_PLACE = re.compile(rb"__(file|package|path|spec)__|[(%] ?__name__|import_module|__import__")
_LISTS_MODULES = re.compile(rb"iter_modules|walk_packages|\bpackages ?= ?(\[|\n|(?!find))|__module__ ?(==|!=|in\b)")


def regrouped(code: Codebase, candidates: set[str], seed: int) -> set[str]:
    """Half of those modules in each package that are only ever imported from, and never ask where they are."""
    builds = (file for path, file in code.files if path.endswith((".py", ".toml", ".cfg")))
    if any(_LISTS_MODULES.search(file.read()) for file in builds):
        return set()
    units = [unit for unit in code.units if unit.stem in candidates]
    unsafe = {unit.stem for unit in units if unit.is_test or _KNOWS_ITS_PLACE.search(unit.file.read())}
    by_package = defaultdict(list)
    for stem in {unit.stem for unit in units} - unsafe - code.held - code.modules.packages:
        if folder_of(stem) in code.modules.packages:
            by_package[folder_of(stem)].append(stem)
    chosen = set()
    for stems in (stems for stems in by_package.values() if len(stems) > 1):
        stems.sort(key=lambda stem: hashlib.sha256(f"{seed} {stem}".encode(errors="replace")).digest())
        chosen.update(stems[: max(2, len(stems) // 2)])
    return chosen
