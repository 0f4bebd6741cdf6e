"""Renames qualified names found in text, such as `shop.orders.OrderBook` and `shop/orders.py`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from taskmine.tasks.twins.record import Renaming, Space

# Splits `a.b::c` into `["a", ".", "b", "::", "c"]`, so names are at even indexes and separators at odd ones.
_SEPARATOR = re.compile(r"(::?|[./])")


@dataclass(slots=True)
class NamePart:
    """One name inside a qualified name, with its neighbours. A neighbour that does not exist is empty."""

    name: str
    previous: str = ""
    separator_before: str = ""
    following: str = ""


class QualifiedNameRenamer:
    """Renames the module path or file name in a qualified name, and leaves its other parts to the caller."""

    def __init__(self, renaming: Renaming) -> None:
        self.renaming = renaming
        self.top_modules = {path.partition(".")[0] for path in renaming.modules}

    def new_name(self, name: str, *spaces: Space) -> str:
        """Return a name's new spelling, trying each kind of use in turn, or the name itself if it is unknown."""
        if name in self.renaming.packages:
            return self.renaming.packages[name]
        for space in spaces:
            if name in self.renaming.names[space]:
                return self.renaming.names[space][name]
        return name

    def rename(self, qualified_name: str, rename_part: Callable[[NamePart], str]) -> str:
        """Return a qualified name renamed, asking `rename_part` about each part that no module path explains."""
        tokens = _SEPARATOR.split(qualified_name)
        renamed = ""
        for index in range(0, len(tokens), 2):
            part = _part_at(tokens, index)
            renamed += part.separator_before
            if part.name in self.top_modules and part.separator_before != ".":
                rest = self._rename_from_module(tokens[index:])
                if rest is not None:
                    return renamed + rest
            if part.following in ("py", "pyi") and tokens[index + 1] == ".":
                renamed += self.new_name(part.name, "module")
            else:
                renamed += rename_part(part)
        return renamed

    def _rename_from_module(self, tokens: list[str]) -> str | None:
        """Rename names and separators that start with a module of the repository. Return None if they do not."""
        names = tokens[::2]
        separators = tokens[1::2]
        depth = self._module_depth(names, separators)
        if not depth:
            return None
        rest = tokens[2 * depth - 1 :]
        if depth == 1 and not self._can_follow_module(rest):
            return None

        module = self.renaming.modules[".".join(names[:depth])]
        if separators:
            module = module.replace(".", separators[0])
        if "/" in separators[:depth] and "::" not in rest:
            # The rest is a file's path, in which only a package's name can change.
            return module + "".join(self.new_name(token) for token in rest)
        # The rest is code: one name in the module, and then its attributes.
        in_module = [self.new_name(token, "global", "member") for token in rest[:2]]
        attributes = [self.new_name(token, "member") for token in rest[2:]]
        return "".join([module, *in_module, *attributes])

    def _module_depth(self, names: list[str], separators: list[str]) -> int:
        """Return how many of the leading names make up the longest known module path, or 0 if there is none."""
        # A module path uses one kind of separator throughout, and never a colon.
        longest = 1
        for separator in separators:
            if separator != separators[0] or ":" in separator:
                break
            longest += 1
        for depth in range(longest, 0, -1):
            if ".".join(names[:depth]) in self.renaming.modules:
                return depth
        return 0

    def _can_follow_module(self, rest: list[str]) -> bool:
        """Return whether the tokens after a word show it to be a module: `shop/...`, `shop.py` or `shop.Order`."""
        if not rest:
            return False
        separator, name = rest[:2]
        if separator == "/" or rest[1:] == ["py"]:
            return True
        return name in self.renaming.names["global"] or name.startswith("_")


def _part_at(tokens: list[str], index: int) -> NamePart:
    """Return the name at an index of a list of alternating names and separators, with its neighbours."""
    part = NamePart(tokens[index])
    if index > 0:
        part.previous = tokens[index - 2]
        part.separator_before = tokens[index - 1]
    if index + 2 < len(tokens):
        part.following = tokens[index + 2]
    return part
