"""From a task's code to one renaming, less whatever repair has had to give up."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import get_args

from taskmine.core.tree import ancestors, folder_of, is_within, join
from taskmine.perturb.analysis.codebase import Codebase, Name
from taskmine.perturb.analysis.freezing import Rules
from taskmine.perturb.analysis.sites import Sites
from taskmine.perturb.analysis.vocabulary import Vocabulary, is_standard
from taskmine.perturb.naming import Namer
from taskmine.perturb.regrouping import GROUP_NAMES, regrouped
from taskmine.perturb.thesaurus import Thesaurus
from taskmine.tasks.twins.record import Renaming, Space

# What repair can give up: these two, `freeze NAME`, `unquote NAME`, and `keep PATH STRING`.
FLAT = "keep modules in their folders"
OTHER_WAY = "read the package's name the other way"


@dataclass(frozen=True)
class Plan:
    renaming: Renaming
    stems: dict[str, str]  # the modules and packages that move
    regrouped: set[str]
    kept_strings: set[str]


def main_packages(code: Codebase, changed: Sequence[str]) -> list[str]:
    """The top-level packages and modules that the fix is in or, failing that, the largest."""
    tops = {stem for stem in code.movable if folder_of(stem) not in code.modules.packages | code.movable}
    sizes = {top: sum(not u.is_test and is_within(u.stem, top) for u in code.units) for top in tops}
    ours = sorted(top for top, size in sizes.items() if size and not re.search(r"(^|/)(src|lib|setup|conftest)$", top))
    touched = [top for top in ours if any(is_within(path.removesuffix(".py"), top) for path in changed)]
    return touched or sorted(ours, key=lambda top: -sizes[top])[:1]


class Planner:
    def __init__(
        self, code: Codebase, vocabulary: Vocabulary, thesaurus: Thesaurus, seed: int, changed: Sequence[str]
    ) -> None:
        self.code, self.sites, self._seed = code, Sites(code, vocabulary), seed
        foreign = vocabulary.everything
        self._frozen = Rules(code, self.sites, vocabulary).frozen()
        namer = Namer(thesaurus, seed, code.spellings)
        installed = foreign.imports | code.foreign[True] | code.foreign[False]

        def is_free(new: str, *spaces: Space) -> bool:
            if "module" in spaces and (is_standard(new) or new in installed or new in vocabulary.frameworks.strings):
                return False
            if spaces == ("local",):
                return new not in code.variables
            is_sought = new in foreign.members or new in foreign.looked_up or new in foreign.sought
            return not (new in code.spellings or new in code.data or ("member" in spaces and is_sought))

        names = sorted({stem.rpartition("/")[2] for stem in main_packages(code, changed)})
        self.packages = {name: namer.package(name, lambda new: is_free(new, "module", "member")) for name in names}
        # A name that is also some library's attribute or keyword is only replaced where it plainly means the package.
        keywords = {entry.partition(":")[2] for entry in foreign.parameters}
        self._plain_words = {name for name in names if name in foreign.members or name in keywords}
        self.dependants = sorted(vocabulary.importers[name] for name in names if name in vocabulary.importers)
        self._new = dict(self.packages)
        for name in sorted(set[str]().union(*code.defined.values()) - self._new.keys(), key=lambda n: (len(n), n)):
            if spaces := [s for s, known in code.defined.items() if name in known and (s, name) not in self._frozen]:
                self._new[name] = namer.rename(name, name in code.functions, lambda new: is_free(new, *spaces))
        free = [name for name in GROUP_NAMES if name not in code.spellings and name not in self._new.values()]
        self._group = free[seed % len(free)] if free else None

    def plan(self, concessions: Collection[str] = ()) -> Plan:
        code = self.code
        given = {
            kind: {c.partition(" ")[2] for c in concessions if c.startswith(f"{kind} ")}
            for kind in ("freeze", "unquote", "keep")
        }
        frozen: set[Name] = {(space, name) for name in given["freeze"] for space in get_args(Space)}
        loose = {
            old: new for old, new in self.packages.items() if (old in self._plain_words) == (OTHER_WAY in concessions)
        }
        frozen = (frozen | self._frozen) - {("module", name) for name in self.packages}
        names = {
            space: {n: loose.get(n) or (n if (space, n) in frozen else self._new.get(n, n)) for n in sorted(defined)}
            for space, defined in code.defined.items()
        }
        renamed = {stem for stem in code.movable if ("module", stem.rpartition("/")[2]) not in frozen}
        moving = regrouped(code, renamed, self._seed) if self._group and FLAT not in concessions else set()
        stems: dict[str, str] = {}
        for stem in sorted(code.modules.stems, key=len):
            above, name = stems.get(folder_of(stem), "."), stem.rpartition("/")[2]
            name = names["module"][name] if stem in renamed else loose.get(name, name)
            stems[stem] = join(join(above, self._group or "") if stem in moving else above, name)
        modules = {}
        for stem in sorted(stems):
            if stem in code.modules.packages | code.movable or folder_of(stem) in code.modules.packages:
                for dotted in code.modules.dotted(stem):
                    depth = len(ancestors(stems[stem])) - len(ancestors(stem)) + dotted.count(".") + 1
                    modules[dotted] = ".".join(stems[stem].split("/")[-depth:])
        given["unquote"] |= {
            case(name) for name in self.packages for case in (str.title, str.upper)
        } & code.spellings - {*self._new}
        renaming = Renaming(names=names, modules=modules, packages=loose, unquoted=tuple(sorted(given["unquote"])))
        return Plan(renaming, stems, moving, given["keep"])
