"""Plans a twin: the new spelling of every name and the new place of every module in a task's code."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from taskmine.core.tree import ancestors, folder_of, join
from taskmine.perturb.analysis.class_hierarchy import ClassHierarchy
from taskmine.perturb.analysis.codebase import Codebase, NameKey
from taskmine.perturb.analysis.module_index import last_part
from taskmine.perturb.analysis.occurrences import Occurrences
from taskmine.perturb.analysis.vocabulary import Vocabulary
from taskmine.perturb.concessions import NO_MODULE_MOVES, SWAP_PACKAGE_RULE, Concessions
from taskmine.perturb.frozen_names.inputs import RuleInputs, in_spaces
from taskmine.perturb.frozen_names.rules import find_frozen_names
from taskmine.perturb.module_moves import choose_modules_to_move, choose_subpackage_name
from taskmine.perturb.name_generator import NameGenerator
from taskmine.perturb.new_names import find_main_packages, rename_definitions, rename_packages
from taskmine.perturb.thesaurus import Thesaurus
from taskmine.tasks.twins.record import Renaming, Space


@dataclass(frozen=True)
class RenamingPlan:
    """The new names and module paths that turn a task into its twin (a renamed copy).

    In the fields, a "stem" is a module's path without its suffix, such as `shop/orders`.
    """

    renaming: Renaming
    new_stems: dict[str, str]  # old stem to new, for every module and every folder that holds a module
    moved_modules: set[str]  # the old stems of the modules that move into a new sub-package
    concessions: Concessions  # the parts of the renaming that were undone so that the tests pass


class RenamingPlanner:
    """Analyses a task's code, and chooses the new names for its twin (a renamed copy).

    The names are chosen once. `plan` can then be called many times, to leave out different parts of the renaming.
    """

    def __init__(
        self, code: Codebase, vocabulary: Vocabulary, thesaurus: Thesaurus, seed: int, changed_paths: Sequence[str]
    ) -> None:
        """Analyse the code, and choose a new spelling for every name that is safe to rename.

        `vocabulary` holds the names that libraries use. `changed_paths` lists the source files of the task's fix. The
        top-level packages that contain those files are always renamed.
        """
        self.code = code
        self._seed = seed
        self._vocabulary = vocabulary
        classes = ClassHierarchy(code)
        self.occurrences = Occurrences(code, classes, vocabulary.libraries)
        self._frozen = find_frozen_names(RuleInputs(code, classes, self.occurrences, vocabulary))

        generator = NameGenerator(thesaurus, seed, code.spellings)
        # The new name of each top-level package that `find_main_packages` chose. These are always renamed.
        self.packages = rename_packages(code, vocabulary, generator, find_main_packages(code, changed_paths))
        self._new_names = self.packages | rename_definitions(code, vocabulary, generator, self._frozen, self.packages)
        self._subpackage = choose_subpackage_name(code.spellings.union(self._new_names.values()), seed)

    def installed_dependants(self) -> list[str]:
        """Return installed libraries that would break because they import a renamed package.

        The list names at most one library for each package.
        """
        importers = self._vocabulary.importers
        return sorted(importers[name] for name in self.packages if name in importers)

    def plan(self, given_up: Collection[str] = ()) -> RenamingPlan:
        """Return a plan that renames everything that is safe to rename, apart from what `given_up` excludes.

        `given_up` holds lines from the `concessions` module. For example, the line `freeze size` keeps the name `size`.
        """
        code = self.code
        concessions = Concessions(frozenset(given_up))
        frozen = self._frozen.union(in_spaces(concessions.frozen_names, *code.defined))
        frozen -= set(in_spaces(self.packages, "module"))
        packages = self._packages_replaced_everywhere(swap=SWAP_PACKAGE_RULE in given_up)
        names = {space: self._new_names_in(space, frozen) for space in code.defined}
        for space_names in names.values():
            space_names.update((old, new) for old, new in packages.items() if old in space_names)

        renamed_modules = {stem for stem in code.renamable_modules if ("module", last_part(stem)) not in frozen}
        moved_modules = set()
        if self._subpackage and NO_MODULE_MOVES not in given_up:
            moved_modules = choose_modules_to_move(code, renamed_modules, self._seed)
        module_names = {stem: names["module"][last_part(stem)] for stem in renamed_modules}
        new_stems = self._new_stems(module_names, moved_modules, packages)

        renaming = Renaming(
            names=names,
            modules=self._new_dotted_paths(new_stems),
            packages=packages,
            unquoted=tuple(sorted(concessions.names_kept_in_strings | self._names_spelt_like_packages())),
        )
        return RenamingPlan(renaming, new_stems, moved_modules, concessions)

    def _packages_replaced_everywhere(self, swap: bool) -> dict[str, str]:
        """Return the packages whose names are replaced wherever they occur as a word, as a dict from old name to new.

        Normally the dict omits a package if some library has an attribute or parameter of the same name. Such a name is
        replaced only where it plainly means the package. `swap` reverses the choice: the dict then holds only the
        packages that are normally omitted.
        """
        libraries = self._vocabulary.libraries
        ambiguous = {name for name in self.packages if name in libraries.members or name in libraries.parameter_names}
        chosen = ambiguous if swap else self.packages.keys() - ambiguous
        return {old: new for old, new in self.packages.items() if old in chosen}

    def _new_names_in(self, space: Space, frozen: set[NameKey]) -> dict[str, str]:
        """Return a dict that maps each name of one kind (`space`, such as "local" or "global") to its new spelling.

        A name maps to itself if it is in `frozen`, the names that must not change, or if it has no new spelling.
        """
        names = {}
        for name in sorted(self.code.defined[space]):
            names[name] = name if (space, name) in frozen else self._new_names.get(name, name)
        return names

    def _new_stems(
        self, module_names: dict[str, str], moved_modules: set[str], packages: dict[str, str]
    ) -> dict[str, str]:
        """Return a dict that maps the old path of every module and folder to its new path, both without a suffix.

        `module_names` gives new names by module path, and takes precedence. `packages` gives new names by old name, for
        any module or folder. The modules in `moved_modules` move into a new sub-package.
        """
        new_stems: dict[str, str] = {}
        # A folder's path is shorter than the paths inside it, so its new place is known before theirs.
        for stem in sorted(self.code.modules.stems, key=len):
            folder = new_stems.get(folder_of(stem), ".")
            if self._subpackage and stem in moved_modules:
                folder = join(folder, self._subpackage)
            name = last_part(stem)
            if stem in module_names:
                name = module_names[stem]
            elif name in packages:
                name = packages[name]
            new_stems[stem] = join(folder, name)
        return new_stems

    def _new_dotted_paths(self, new_stems: dict[str, str]) -> dict[str, str]:
        """Return a dict that maps each module's import paths, such as `shop.orders`, to its import paths in the twin.

        `new_stems` maps each module's old file path to its new file path, both without a suffix.
        """
        modules = self.code.modules
        importable = modules.packages | self.code.renamable_modules
        paths = {}
        for stem, new_stem in sorted(new_stems.items()):
            if stem not in importable and folder_of(stem) not in modules.packages:
                continue
            added_levels = len(ancestors(new_stem)) - len(ancestors(stem))
            for dotted in modules.dotted_paths(stem):
                depth = len(dotted.split(".")) + added_levels
                paths[dotted] = ".".join(new_stem.split("/")[-depth:])
        return paths

    def _names_spelt_like_packages(self) -> set[str]:
        """Return the identifiers that are not renamed, but differ from a renamed package's name only in case.

        An example is a class `Shop` in the package `shop`. The word `Shop` must stay unchanged inside strings too,
        because a string may mean the class.
        """
        recased = {name.title() for name in self.packages} | {name.upper() for name in self.packages}
        return (recased & self.code.spellings) - self._new_names.keys()
