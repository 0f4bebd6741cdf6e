"""Renames qualified names found in text, such as `shop.orders.OrderBook` and `shop/orders.py`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from taskmine.tasks.twins.record import Renaming, Space

# Splits `a.b::c` into `["a", ".", "b", "::", "c"]`, so names are at even indexes and separators at odd ones.
_SEPARATOR = re.compile(r"(::?|[./])")


@dataclass(slots=True)
class NamePart:
    """One name within a dotted name or path, with its neighbours. A neighbour that does not exist is "".

    For `orders` in `shop.orders.Book`, `previous` is `shop`, `separator_before` is `.` and `following` is `Book`.
    """

    name: str
    previous: str = ""
    separator_before: str = ""
    following: str = ""


class QualifiedNameRenamer:
    """Applies a twin's new names to a dotted name or path, such as `shop.orders.Book` or `shop/orders.py`."""

    def __init__(self, renaming: Renaming) -> None:
        self.renaming = renaming
        self.top_modules = {path.partition(".")[0] for path in renaming.modules}

    def new_name(self, name: str, *spaces: Space) -> str:
        """Return what `name` is called in the twin, or `name` itself if no new name is known.

        `spaces` lists the kinds of name to search, in order, such as "local" for local variables or "member" for
        attributes. Package names are always searched first.
        """
        if name in self.renaming.packages:
            return self.renaming.packages[name]
        for space in spaces:
            if name in self.renaming.names[space]:
                return self.renaming.names[space][name]
        return name

    def rename(self, qualified_name: str, rename_part: Callable[[NamePart], str]) -> str:
        """Return the twin's version of a dotted name or path, such as `shop.orders.Book`.

        This method itself renames Python file names, and whole names that start with one of the repository's modules.
        Otherwise `rename_part` supplies each new piece. For `order.total`, it is called for `order` and then for
        `total`.
        """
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
        """Return the twin's spelling of a dotted name or path that starts with one of the repository's modules.

        `tokens` is the name in pieces, as in `["shop", ".", "Order"]`. Return None if the name does not clearly start
        with such a module.
        """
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
        """Return how many of the leading `names` make up the longest known module path, or 0 if there is none.

        `separators` holds the separators between the names. `shop.orders.Book` gives 2 if `shop.orders` is a module.
        """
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
        """Return whether the text after a word such as `shop` shows that the word means a module.

        `rest` is that text in pieces, as in `[".", "py"]`. The result is true for `shop/...`, `shop.py` and
        `shop._private`. It is also true for `shop.Order` if `Order` is a top-level name in the repository.
        """
        if not rest:
            return False
        separator, name = rest[:2]
        if separator == "/" or rest[1:] == ["py"]:
            return True
        return name in self.renaming.names["global"] or name.startswith("_")


def _part_at(tokens: list[str], index: int) -> NamePart:
    """Return the name at `tokens[index]`, with the names on either side of it and the separator before it.

    `tokens` alternates names and separators, as in `["shop", ".", "Order"]`, so `index` must be even.
    """
    part = NamePart(tokens[index])
    if index > 0:
        part.previous = tokens[index - 2]
        part.separator_before = tokens[index - 1]
    if index + 2 < len(tokens):
        part.following = tokens[index + 2]
    return part
