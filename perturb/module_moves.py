"""Chooses modules to move into a new sub-package, so that a twin's folders differ as well as its names."""

import re
from collections import defaultdict
from collections.abc import Collection

from taskmine.core.tree import folder_of
from taskmine.perturb.analysis.codebase import Codebase
from taskmine.perturb.name_generator import shuffled

_SUBPACKAGE_NAMES = (
    "internals",
    "support",
    "foundation",
    "toolkit",
    "machinery",
    "essentials",
    "components",
    "building_blocks",
)
# Code that depends on where its module is: `__file__`, `getLogger(__name__)`, `import_module`.
_DEPENDS_ON_LOCATION = re.compile(rb"__(file|package|path|spec)__|[(%] ?__name__|import_module|__import__")
# Code or settings that a new sub-package would upset: `iter_modules`, `packages = ["shop"]`, `x.__module__ == ...`.
_DEPENDS_ON_LAYOUT = re.compile(rb"iter_modules|walk_packages|\bpackages ?= ?(\[|\n|(?!find))|__module__ ?(==|!=|in\b)")


def choose_subpackage_name(names_in_use: Collection[str], seed: int) -> str | None:
    """Return a name, such as `internals`, for the new sub-packages into which a twin moves modules.

    `seed` picks the name from a fixed list. Returns None if every name on that list is in `names_in_use`.
    """
    available = [name for name in _SUBPACKAGE_NAMES if name not in names_in_use]
    if not available:
        return None
    return available[seed % len(available)]


def choose_modules_to_move(code: Codebase, candidates: set[str], seed: int) -> set[str]:
    """Choose which of the modules in `candidates` a twin should move into a new sub-package.

    Modules are given as paths without a suffix. In each package, half of the modules that can safely move are chosen,
    but at least two. A package with only one such module is skipped. `seed` decides the choice.

    The result is empty if any code or setting depends on the folder layout, as a call of `iter_modules` does.
    """
    for path, file in code.files:
        if path.endswith((".py", ".toml", ".cfg")) and _DEPENDS_ON_LAYOUT.search(file.read()):
            return set()
    by_package = defaultdict(list)
    for stem in _movable_modules(code, candidates):
        by_package[folder_of(stem)].append(stem)
    chosen = set()
    for package, stems in by_package.items():
        if package in code.modules.packages and len(stems) > 1:
            count = max(2, len(stems) // 2)
            chosen.update(shuffled(stems, str(seed))[:count])
    return chosen


def _movable_modules(code: Codebase, candidates: set[str]) -> set[str]:
    """Return the modules among `candidates` (paths without a suffix) that can safely move to another folder.

    Such a module is a single file, and not a test. It is only imported in the form `from module import name`, and it
    uses nothing that depends on its location, such as `__file__`.
    """
    sources = [source for source in code.python_files if source.stem in candidates]
    unsafe = {source.stem for source in sources if source.is_test or source.contains(_DEPENDS_ON_LOCATION)}
    return {source.stem for source in sources} - unsafe - code.modules_bound_to_names - code.modules.packages
