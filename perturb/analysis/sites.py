"""Which of our names each identifier is. Where the code does not say, the names are tied together or frozen."""

from collections import defaultdict
from functools import cache

from taskmine.perturb.analysis.codebase import Codebase, Name, Unit
from taskmine.perturb.analysis.scopes import HERE, Passed, Reference
from taskmine.perturb.analysis.vocabulary import Vocabulary, is_standard
from taskmine.tasks.twins.record import Space


class Sites:
    def __init__(self, code: Codebase, vocabulary: Vocabulary) -> None:
        self._code, self._foreign = code, vocabulary.everything
        self._foreign_keywords = {entry.partition(":")[2] for entry in self._foreign.parameters}
        self._foreign_callables = {entry.partition(":")[0] for entry in self._foreign.parameters}
        self._declared = cache(self._find_declared)
        self.frozen: set[Name] = set()
        self.ties: set[tuple[Name, Name]] = set()  # renamed together or not at all
        self.unsure: set[str] = set()  # attributes of objects of no known type
        self._by_name: set[tuple[str, str]] = set()  # each callee and keyword; no callee if it is not known
        keywords = {unit: [self._keyword(unit, passed) for passed in unit.outline.passed] for unit in code.units}
        self._keywords = {passed.name for unit in code.units for passed in unit.outline.passed}
        self._handed_on = set[str]().union(*(unit.outline.handed_on for unit in code.units))
        # By unit and name, the offsets. With no space, the name is not ours there.
        self.of = {unit: self._settle(unit, keywords[unit]) for unit in code.units}

    def _settle(self, unit: Unit, keywords: list[Space | None]) -> dict[tuple[Space | None, str], list[int]]:
        found = defaultdict[tuple[Space | None, str], list[int]](list)
        for reference, starts in unit.outline.sites.items():
            found[self._space(unit, reference), reference.name] += starts
        for passed, space in zip(unit.outline.passed, keywords, strict=True):
            found[space, passed.name].append(passed.start)
        return found

    def is_positional(self, function: str, parameter: str) -> bool:
        """Whether no call can name this parameter, which makes it a variable like any other."""
        code = self._code
        # Keywords may come from a dictionary, a decorator's options, or a call that goes by another name.
        if not function or function.startswith("__") or function in self._handed_on or function in code.data:
            is_registered = any(known.registrars for known in code.functions.get(function, ()))
            if is_registered or parameter in code.data or parameter in self._keywords:
                return False
        named = {(function, parameter), ("", parameter)} & self._by_name
        return not named and f"{function}:{parameter}" not in self._foreign.parameters

    def _space(self, unit: Unit, reference: Reference) -> Space | None:
        kind, name = reference.kind, reference.name
        if kind in ("local", "keyword", "member"):
            return "local" if kind == "keyword" and self.is_positional(reference.function, name) else kind
        if kind == "own":
            return "member"
        if kind == "fixture":
            self.ties.add((("global", name), ("member", name)))
            spaces: tuple[Space, ...] = ("global", "member") if name in self._code.fixtures else ()
            return next((space for space in spaces if name in self._code.defined[space]), None)
        if not (target := self._code.target(unit, reference)) or target.space == "attribute":
            return None if kind == "kept" else self._attribute(name)
        if target.space != "foreign":
            return target.space
        if len(reference.path) > 2 and (name.isupper() or name in unit.outline.stored):
            self.frozen |= {("global", name), ("member", name)}  # such as a setting, read through its framework
        if reference.path[0] != HERE or len(reference.path) < 3 or is_standard(target.place):
            return None
        # A framework's object may stand for one of ours, or hold one.
        if name not in self._foreign.globals:
            self.unsure.add(name)
            return "member"
        if len(reference.path) > 3:
            self.frozen.add(("member", name))
        return None

    def _attribute(self, name: str) -> Space | None:
        defined = self._code.defined
        self.unsure.add(name)
        spaces: list[Space] = [space for space in ("global", "module") if name in defined[space]]
        if not spaces or name in self._foreign.members:
            return "member"
        if name in defined["member"]:  # the object may be one of our modules
            self.ties.update(((("member", name), (space, name))) for space in spaces if name[0].isupper())
            return "member"
        return spaces[0]

    def _find_declared(self, callee: str) -> tuple[set[str], set[str]]:
        """The parameters of our callables of this name, and the fields that a class may take instead."""
        classes = self._code.lineage(callee)[0]
        makers = [
            function
            for name in ("__init__", "__new__")
            for function in self._code.functions.get(name, ())
            if any(function.owner is owner for owner in classes)
        ]
        functions = [*self._code.functions.get(callee, ()), *makers]
        return {p for function in functions for p in function.parameters}, {f for c in classes for f in c.fields}

    def _keyword(self, unit: Unit, passed: Passed) -> Space | None:
        code, name, callee = self._code, passed.name, passed.callee.name if passed.callee else ""
        if passed.owner and callee in ("cls", "__init__", "__new__", "__class__"):
            callee = passed.owner.name
        both: tuple[Name, Name] = (("keyword", name), ("member", name))
        target = code.target(unit, passed.callee)
        if passed.callee and target and target.space == "foreign" and self._space(unit, passed.callee):
            target = None
        is_foreign = bool(target and target.meaning == "foreign")
        is_ours = not is_foreign and (callee in code.functions or callee in code.classes)
        theirs = f"{callee}:{name}" in self._foreign.parameters and not (target and target.meaning == "ours")
        if is_foreign or (not is_ours and callee in self._foreign_callables and not target):
            if not theirs:  # it is data, as in `dict(name=...)` or a query
                parts = name.split("__")
                self.frozen.update((space, part) for part in parts for space in ("keyword", "member"))
                self.frozen.add(("global", name if name.isupper() else ""))
            return None
        parameters, fields = self._declared(callee)
        self._by_name.add((callee if name in parameters else "", name))
        if name not in parameters:
            self.ties.add(both)
            inherits = callee in code.classes and any(code.extends_foreign(c) for _, c in code.classes[callee])
            theirs |= name in self._foreign_keywords and (inherits or name not in fields)
        if theirs or "__" in name:
            self.frozen.update(both, (("member", part) for part in name.split("__")))
        return "keyword" if name in code.defined["keyword"] else "member"
