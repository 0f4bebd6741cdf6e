"""A start and its fix read as one body of code, so that one renaming suits both."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from taskmine.core.tree import LINK, File, Tree, ancestors
from taskmine.perturb.analysis import strings
from taskmine.perturb.analysis.modules import Modules, Target, stem_of
from taskmine.perturb.analysis.reading import outline
from taskmine.perturb.analysis.scopes import HERE, Class, Function, Outline, Reference
from taskmine.tasks.twins.record import Space

Name = tuple[Space, str]
# Inheriting from these gives a class's attributes no further meaning.
_PLAIN_BASES = {"builtins", "abc", "typing", "typing_extensions", "collections"}


@dataclass(frozen=True, eq=False)
class Unit:
    """One version of one Python file."""

    path: str
    file: File
    is_test: bool
    outline: Outline
    stem: str


def is_python(path: str, file: File) -> bool:
    return path.endswith((".py", ".pyi")) and file.mode != LINK


class Codebase:
    def __init__(self, trees: Sequence[Tree], roots: Sequence[str], is_test: Callable[[str], bool]) -> None:
        self.files = list(dict.fromkeys(item for tree in trees for item in sorted(tree.items(), key=lambda i: i[0])))
        self.units = [
            Unit(path, file, is_test(path), outline(file, is_test(path)), stem_of(path))
            for path, file in self.files
            if is_python(path, file)
        ]
        self.modules = Modules(((unit.path, unit.outline) for unit in self.units), roots)
        self.reached: set[str] = set()  # modules that some import leads to or through
        self.held: set[str] = set()  # modules that are bound to a name, rather than only imported from
        self.foreign: dict[bool, set[str]] = {True: set(), False: set()}  # top-level modules, by `is_test`
        for unit in self.units:
            self._follow_imports(unit)

    def target(self, unit: Unit, reference: Reference | None) -> Target | None:
        return self.modules.find(unit.stem, reference.path) if reference and reference.path else None

    def _follow_imports(self, unit: Unit) -> None:
        targets = [self.target(unit, reference) for reference in unit.outline.sites]
        self.held.update(target.place for target in targets if target and target.meaning == "module")
        for statement in unit.outline.from_imports:
            self.reached.update(self.modules.module(unit.stem, statement.path))
            targets.append(self.modules.find(unit.stem, statement.path[:1]))
        self.foreign[unit.is_test].update(target.place for target in targets if target and target.meaning == "foreign")

    @cached_property
    def modules_as_values(self) -> set[str]:
        """The stems of ours, and the names of others' top-level modules."""
        values = ((reference, self.target(unit, reference)) for unit in self.units for reference in unit.outline.values)
        return {t.place for value, t in values if t and (t.meaning == "module" or t.place == value.name)}

    @cached_property
    def movable(self) -> set[str]:
        """Modules whose names only code and known text spell. One that nothing imports may be found by its name."""
        tests = {unit.stem for unit in self.units if unit.is_test and unit.stem.rpartition("/")[2].startswith("test_")}
        used = {portion for stem in self.reached | self.held for portion in self.modules.portions(stem)}
        above = {folder for stem in used for folder in ancestors(stem) if folder in self.modules.packages}
        return (used | above | tests) - {"."}

    def defined_in(self, unit: Unit) -> Iterator[Name]:
        if unit.stem in self.modules.packages or unit.stem in self.movable:
            yield "module", unit.stem.rpartition("/")[2]
        for name, bindings in unit.outline.bindings.items():
            for binding in (binding for binding in bindings if binding.role != "import"):
                if not binding.path or self.modules.find(unit.stem, binding.path).meaning != "foreign":
                    yield "global", name
        yield from (("member", name) for owner in unit.outline.classes for name in owner.members)
        yield from (("member", name) for name in unit.outline.stored)
        for reference in unit.outline.sites:
            if reference.kind in ("local", "keyword"):
                yield "local", reference.name
                yield reference.kind, reference.name

    @cached_property
    def defined(self) -> dict[Space, set[str]]:
        found: dict[Space, set[str]] = {space: set() for space in get_args(Space)}
        for unit in self.units:
            for space, name in self.defined_in(unit):
                found[space].add(name)
        found["module"].update(stem.rpartition("/")[2] for stem in self.movable)
        return found

    @cached_property
    def spellings(self) -> set[str]:
        return {reference.name for unit in self.units for reference in unit.outline.sites}.union(
            (passed.name for unit in self.units for passed in unit.outline.passed),
            (part for stem in self.modules.stems for part in stem.split("/")),
        )

    @cached_property
    def data(self) -> set[str]:
        """The names that strings spell, other than as references."""
        values = set[str]().union(*(unit.outline.data for unit in self.units))
        paths = tuple(f"{stem.rpartition('/')[2]}." for stem in self.modules.imported)
        return {name for value in values if not value.startswith(paths) for name in strings.spelt(value)}

    @cached_property
    def imported_names(self) -> set[str]:
        """Those that some module takes from another."""
        taken = ((unit, r) for unit in self.units for r in unit.outline.sites if r.path[:-1] not in ((), (HERE,)))
        return {r.name for unit, r in taken if self.modules.find(unit.stem, r.path).space == "global"}

    @cached_property
    def variables(self) -> set[str]:
        """The spellings that stand alone somewhere, rather than only after a dot."""
        references = (reference for unit in self.units for reference in unit.outline.sites)
        return {r.name for r in references if r.kind not in ("own", "attribute") and r.path[:-1] in ((), (HERE,))}

    @cached_property
    def fixtures(self) -> set[str]:
        return set[str]().union(*(unit.outline.fixtures for unit in self.units))

    @cached_property
    def functions(self) -> dict[str, list[Function]]:
        found = defaultdict(list)
        for unit in self.units:
            for function in unit.outline.functions:
                found[function.name].append(function)
        return found

    @cached_property
    def classes(self) -> dict[str, list[tuple[Unit, Class]]]:
        found = defaultdict(list)
        for unit in self.units:
            for owner in unit.outline.classes:
                found[owner.name].append((unit, owner))
        return found

    def lineage(self, name: str) -> tuple[list[Class], set[str]]:
        """Our classes of a name with their ancestors, and the top-level modules of their foreign ancestors."""
        if name not in self._lineages:
            self._lineages[name] = ours, theirs = list[Class](), set[str]()
            for unit, owner in self.classes.get(name, ()):
                ours.append(owner)
                for base in owner.bases:
                    if (target := self.target(unit, base)) and target.meaning == "foreign":
                        is_record = base.name in ("TypedDict", "NamedTuple")
                        theirs.add(base.name if is_record else target.place)
                    elif base.name not in self.classes:  # made at run time, as by `declarative_base()`
                        theirs.add(base.name)
                    elif base.name != name:
                        more = self.lineage(base.name)
                        ours += [other for other in more[0] if not any(other is known for known in ours)]
                        theirs |= more[1]
        return self._lineages[name]

    @cached_property
    def _lineages(self) -> dict[str, tuple[list[Class], set[str]]]:
        return {}

    def extends_foreign(self, owner: Class) -> bool:
        return bool(self.lineage(owner.name)[1] - _PLAIN_BASES)
