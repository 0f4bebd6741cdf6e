"""The static rules for names that cannot safely change. Each rule is a method that yields them."""

import builtins
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from inflection import underscore

from taskmine.core.tree import folder_of
from taskmine.perturb.analysis import other_files, strings
from taskmine.perturb.analysis.codebase import Codebase, Name, Unit
from taskmine.perturb.analysis.sites import Sites
from taskmine.perturb.analysis.vocabulary import Vocabulary, is_standard
from taskmine.tasks.twins.record import Space
from taskmine.tasks.twins.text import is_distinctive

CONVENTIONAL = re.compile(r"__\w+__|_+|self|cls|mcs|args|kwargs|pytest(mark|_\w+)")
_PLACES = {"tests", "test", "testing", "conftest", "src", "setup", "manage", "docs", "examples", "scripts"}
# Frameworks find these, and all that is inside the second kind, by name.
_DISCOVERED = {"models", "admin", "apps", "tasks", "management", "migrations", "versions", "commands", "templatetags"}
_REGISTRIES = {"migrations", "versions", "commands", "templatetags"}
_SETTINGS_MODULE = re.compile(r"(^|/)(\w*settings|conf|\w*config)(/\w+)?\.py$")
_LOOKS_UP = rb"\b((get|set|has)attr|dir|globals|vars|getmembers)\(|__dict__"


def _each(names: Iterable[str], *spaces: Space) -> Iterator[Name]:
    return ((space, name) for name in names for space in spaces)


def _members_of(family: str, names: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The names of a family such as `visit_{}`, each with its variable part."""
    head, _, tail = family.partition("{}")
    for name in (name for name in names if name.startswith(head) and name.endswith(tail)):
        yield name, name[len(head) : len(name) - len(tail)]


def _has(pattern: bytes, *units: Unit) -> bool:
    return any(re.search(pattern, unit.file.read()) for unit in units)


class Rules:
    def __init__(self, code: Codebase, sites: Sites, vocabulary: Vocabulary) -> None:
        self._code, self._sites, self._defined = code, sites, code.defined
        self._foreign, self._frameworks = vocabulary.everything, vocabulary.frameworks
        self._installed = vocabulary.installed
        self._source = [unit for unit in code.units if not unit.is_test]
        self._others = other_files.survey(code.files)

    def frozen(self) -> set[Name]:
        """With all that is tied to something frozen. A package often binds a module's name to a function of it."""
        rules = (self._by_convention, self._data, self._class_names, self._other_files, self._computed)
        more = (self._foreign_members, self._foreign_globals, self._signatures, self._found_modules)
        frozen = self._sites.frozen.union(*(rule() for rule in (*rules, *more)))
        ties = [*self._sites.ties, *((("module", name), ("global", name)) for name in self._defined["module"])]
        ties += [(("member", name), ("global", name)) for name in self._reached_indirectly]
        ties = [tie for tie in ties if all(name in self._defined[space] for space, name in tie)]
        while new := {name for tie in ties if not frozen.isdisjoint(tie) for name in tie} - frozen:
            frozen |= new
        return frozen

    @cached_property
    def _reached_indirectly(self) -> set[str]:
        units = (unit for unit in self._code.units if unit.stem in self._code.modules_as_values)
        return {name for unit in units for name in unit.outline.bindings} & self._sites.unsure

    def _by_convention(self) -> Iterator[Name]:
        code = self._code
        for space, names in self._defined.items():
            yield from _each(filter(CONVENTIONAL.fullmatch, names), space)
        yield from _each([*dir(builtins), *code.modules.conflicts], "global", "module")
        yield from _each(_PLACES, "module")
        yield from _each((name for name in self._defined["keyword"] if "__" in name), "keyword")  # a query's lookup
        for mangled in filter(None, map(re.compile(r"_([A-Z]\w*?)(__\w+)").fullmatch, code.spellings | code.data)):
            yield from _each((mangled[1], f"_{mangled[1]}", mangled[2]), "global", "member")

    def _data(self) -> Iterator[Name]:
        code = self._code
        yield from _each(code.data, "member", "keyword")
        for unit in code.units:
            yield from _each(unit.outline.shown, "local", "keyword", "member", "global")
            spelt = unit.outline.bindings.keys() & code.data
            if spelt and not (
                unit.is_test or unit.stem in self._code.modules_as_values or _has(rb"globals\(|__getattr__", unit)
            ):
                # Nothing finds a plain function or a constant by a name that is also an ordinary word.
                registered = {function.name for function in unit.outline.functions if function.registrars}
                spelt = {name for name in spelt if is_distinctive(name) or name in registered}
            yield from _each(spelt, "global")

    def _class_names(self) -> Iterator[Name]:
        """A class's name may be shown, looked up, cut short, or put in another case to make a key or a label."""
        code = self._code
        shows = _has(rb"(__class__|cls|klass|\))\.__(qual)?name__", *code.units)
        lowers = _has(rb"__name__\)?\.(lower|upper)\(", *code.units)
        texts = " ".join(value for unit in code.units for value in unit.outline.data)
        words = {*re.findall(r"\w+", texts), *re.findall(r"[a-z]+", texts), *self._others.words}
        affixes = tuple(text for text in code.data if shows and re.fullmatch(r"([A-Z][a-z]+){2,}", text))
        for name, owners in code.classes.items():
            extends, snake = any(code.extends_foreign(owner) for _, owner in owners), underscore(name)
            recased = {name.lower(), name.upper(), snake, snake.upper()} if lowers or extends else set()
            stump = re.sub(r"(?<=[a-z])[A-Z][a-z]+$", "", name)
            is_prop = owners[0][0].is_test and "Test" not in name  # tests expect all sorts of things made from these
            if (
                recased & (words if is_distinctive(name) else code.data)
                or ((shows or extends) and (name in code.data or is_prop))
                or (shows and stump != name and is_distinctive(stump) and stump in words and stump not in code.classes)
                or name.endswith(affixes)
            ):
                yield "global", name

    def _other_files(self) -> Iterator[Name]:
        """Fixtures, SQL and C are not renamed, nor a template's own variables, so what they spell stays."""
        words = self._others.words.union(filter(is_distinctive, self._others.path_parts))
        yield from _each(words, "member", "keyword")
        yield from _each((word for word in words if is_distinctive(word) or word[0].isupper()), "global")

    def _computed(self) -> Iterator[Name]:
        code = self._code
        owners = [owner for known in code.classes.values() for _, owner in known]
        own = {strings.family(value) for unit in code.units if _has(_LOOKS_UP, unit) for value in unit.outline.data}
        callables = self._defined["member"] | code.functions.keys()
        found = [pair for family in filter(None, own) for pair in _members_of(family, callables)]
        if any("_{}" in unit.outline.data for unit in code.units if _has(_LOOKS_UP, unit)):
            found += [(f"_{name}", name) for name in code.data]
        inherited = {name for owner in owners if code.extends_foreign(owner) for name in owner.members}
        fields = {name for owner in owners for name in owner.fields}
        for family in self._foreign.families - {"test_{}", "{}_test"}:
            pairs = _members_of(family, inherited)
            found += [pair for pair in pairs if pair[1] in fields or not pair[1].islower() or "visit" in family]
        classes = {form: name for name in code.classes for form in (name, name.lower(), underscore(name))}
        for name, part in found:
            yield from _each((name, part), "member")
            yield from _each((name, classes.get(part, "")), "global")

    def _foreign_members(self) -> Iterator[Name]:
        """An attribute that may be another library's, or that one may look for."""
        code, foreign = self._code, self._foreign
        unsure = {name for name in self._sites.unsure | self._others.attributes if not name.startswith("_")}
        yield from _each((unsure | self._reached_indirectly) & foreign.members, "member")
        yield from _each(self._reached_indirectly & foreign.members, "global")
        yield from _each(filter(str.isupper, self._defined["member"] & self._frameworks.strings), "member")
        yield from _each((name for name in self._frameworks.looked_up if not name.startswith("_")), "member")
        for unit in code.units:
            stored = unit.outline.stored
            yield from _each(stored & foreign.members | stored & foreign.sought | stored & foreign.looked_up, "member")
            for owner in unit.outline.classes:
                names = owner.members
                if code.extends_foreign(owner) or owner.nested or owner.name.endswith("Mixin"):
                    yield from _each(names & foreign.sought | names & foreign.strings, "member")
                else:  # any object may be handed to a library as a file, a mapping or the like
                    names = {name for name in names if name in code.functions and not name.startswith("_")}
                yield from _each(names & foreign.members | names & foreign.looked_up, "member")
                if code.lineage(owner.name)[1] - {"builtins", "abc", "typing", "collections", "unittest"}:
                    yield from _each(owner.fields, "member")  # a model's, a form's or an enumeration's are data

    def _foreign_globals(self) -> Iterator[Name]:
        code, foreign, frameworks = self._code, self._foreign, self._frameworks
        yield from _each(frameworks.looked_up | {"Command", "Migration", "register"} & frameworks.sought, "global")
        for unit in code.units:
            names = unit.outline.bindings.keys()
            # What a module defines and never uses itself may be there for a framework.
            unused = {name for name in names if len(self._sites.of[unit].get(("global", name), ())) == 1}
            unused -= code.imported_names
            yield from _each(unused & frameworks.sought | unused & frameworks.strings, "global")
            if unit.is_test:  # the runner's hooks, and its fixtures that are overridden
                yield from _each(names & foreign.strings | unit.outline.fixtures & foreign.globals, "global")
                yield from _each(unit.outline.fixtures & foreign.globals, "member")
            if _SETTINGS_MODULE.search(unit.path):
                yield from _each((name for name in names if name.isupper() or unit.stem not in code.movable), "global")

    def _signatures(self) -> Iterator[Name]:
        """Parameters that a library passes by name, or turns into options and routes."""
        for unit in self._code.units:
            for function in unit.outline.functions:
                if function.owner and self._code.extends_foreign(function.owner):
                    overridden = (p for p in function.parameters if f"{function.name}:{p}" in self._foreign.parameters)
                    yield from _each(overridden, "keyword")
                for registrar in () if unit.is_test else function.registrars:
                    target = self._code.target(unit, registrar)
                    if target and target.space != "attribute":
                        is_theirs = target.meaning == "foreign" and not is_standard(target.place)
                    else:
                        is_theirs = registrar.name in self._frameworks.members and registrar.name != "setter"
                    if is_theirs:
                        yield from _each(function.parameters, "keyword")
                        yield "member" if function.owner else "global", function.name

    def _found_modules(self) -> Iterator[Name]:
        """Modules that are found by their names, which a framework, a label or a data file beside them spells."""
        code, discovered = self._code, _DISCOVERED & self._frameworks.strings
        computes = _has(rb"""(import_module|__import__)\(\s*(f['"]|[^'"\s])""", *self._source)
        # An import that leads nowhere may reach one of ours, once the code has changed its own search path.
        lost = {name for name in code.foreign[True] | code.foreign[False] if not is_standard(name)} - self._installed
        for unit in (unit for unit in code.units if unit.stem.rpartition("/")[2] in lost):
            yield from _each([unit.stem.rpartition("/")[2], *unit.outline.bindings], "module", "global")
        for stem in code.movable:
            parent, name = folder_of(stem).rpartition("/")[2], stem.rpartition("/")[2]
            is_package = stem in code.modules.packages
            labelled = name in code.data and (computes or is_package)
            has_data = name in self._others.path_parts and name.startswith("test")
            if labelled or has_data or name in discovered or parent in discovered & _REGISTRIES:
                yield "module", name
