"""Finds the scope that defines a name, following Python's rules."""

from typing import Literal

from taskmine.perturb.outline.records import THIS_MODULE, ClassOutline, NameBinding, NamePath


class LexicalScope:
    """A module, class body, function or comprehension, with the names that are bound in it."""

    def __init__(
        self,
        kind: Literal["module", "class", "function", "comprehension"],
        parent: "LexicalScope | None" = None,
        enclosing_class: ClassOutline | None = None,
        function_name: str = "",
    ) -> None:
        self.kind = kind
        self.parent = parent
        self.function_name = function_name
        self.module: LexicalScope = parent.module if parent else self
        self.enclosing_class: ClassOutline | None = enclosing_class
        if parent and not enclosing_class:
            self.enclosing_class = parent.enclosing_class
        self.bindings: dict[str, list[NameBinding]] = {}
        # For each name that a statement declares to belong further out: "global" or "nonlocal".
        self.declarations: dict[str, str] = {}
        # Whether it calls `locals()`, `eval` or the like, which see its variables by name.
        self.uses_reflection = False

    @property
    def class_being_defined(self) -> ClassOutline | None:
        """Return the class whose body this scope is, or None if it is another kind of scope."""
        return self.enclosing_class if self.kind == "class" else None

    def bind(self, name: str, binding: NameBinding) -> None:
        """Record that a statement in this scope defines a name."""
        self.bindings.setdefault(name, []).append(binding)

    def defining_scope(self, name: str, position: int | None) -> "LexicalScope":
        """Return the scope whose definition of `name` is visible from this scope. The default is the module's scope.

        `position` is the byte offset at which `name` is read, or None for an assignment. The position matters in a
        class body, which sees only the class attributes that are defined earlier. A method does not see class
        attributes as bare names at all.
        """
        scope = self
        while scope.parent:
            if scope.declarations.get(name) == "global":
                return self.module
            if name in scope.bindings and name not in scope.declarations:
                if scope.kind != "class":
                    return scope
                if scope is self and self._is_bound_at(name, position):
                    return scope
            scope = scope.parent
        return scope

    def _is_bound_at(self, name: str, position: int | None) -> bool:
        return position is None or any(binding.since <= position for binding in self.bindings[name])

    def path_of(self, name: str) -> NamePath:
        """Return the full dotted name behind `name`, which this scope defines.

        After `from os import path` in a function, `path` gives `("os", "path")`. A global gives `(THIS_MODULE, name)`,
        where THIS_MODULE stands for the current file. Any other name gives an empty tuple.
        """
        if not self.parent:
            return (THIS_MODULE, name)
        for binding in self.bindings.get(name, ()):
            if binding.path:
                return binding.path
        return ()
