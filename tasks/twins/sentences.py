"""Renames the names that appear among ordinary words, as in a message, a comment or a document."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from taskmine.tasks.twins.patterns import QUALIFIED_NAME, looks_like_identifier
from taskmine.tasks.twins.qualified_names import NamePart, QualifiedNameRenamer

# A qualified name. An escape is no part of the word after it, so `\nOrder` gives `Order`.
_CANDIDATE = re.compile(rf"\\[bnrtsA]({QUALIFIED_NAME})?|\b({QUALIFIED_NAME})")
# The end of a text that a module's name must follow, such as `from `.
_BEFORE_MODULE = re.compile(r"\b(import|from|-m) $")


@dataclass(slots=True)
class _Surroundings:
    """A whole text, and the few characters on either side of one qualified name in it."""

    text: str
    before: str
    after: str


class SentenceRenamer:
    """Renames a word of a text only where its spelling or its surroundings show that it names something in the code."""

    def __init__(self, qualified: QualifiedNameRenamer, new_names: Mapping[str, str], *, is_prose: bool) -> None:
        """Prepare to rename modules, packages and `new_names`.

        No test depends on prose (comments and documents), so weaker signs are enough there than in a string.
        """
        self._qualified = qualified
        self._renaming = qualified.renaming
        self._new_names = new_names
        self._is_prose = is_prose
        self._package_words = self._list_package_words()

    def _list_package_words(self) -> dict[str, str]:
        """Map each package name to its new name, also as `Shop` and `SHOP` unless the code has a name spelt so."""
        names_in_code = set(self._renaming.unquoted)
        for space, names in self._renaming.names.items():
            if space != "local":
                names_in_code.update(names)
        words = {}
        for old, new in self._renaming.packages.items():
            for recase in (str.title, str.upper):
                if recase(old) not in names_in_code:
                    words[recase(old)] = recase(new)
        return words | self._renaming.packages

    def rename(self, text: str) -> str:
        """Return a text with the names in it renamed."""
        return _CANDIDATE.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        """Return the replacement for one qualified name, with the escape that comes before it, if any."""
        name = match[1] or match[2]
        if not name:
            return match[0]
        is_top_module = name in self._qualified.top_modules
        is_ordinary_word = name.isalpha() and name.islower() and name not in self._package_words and not is_top_module
        if is_ordinary_word and not self._is_prose:
            return match[0]

        text = match.string
        end = match.end()
        start = end - len(name)
        around = _Surroundings(text, before=text[max(start - 8, 0) : start], after=text[end : end + 2])
        escape = match[0].removesuffix(name)
        if is_top_module and around.after.startswith("/"):
            return escape + self._renaming.modules[name]
        return escape + self._qualified.rename(name, partial(self._rename_part, around))

    def _rename_part(self, around: _Surroundings, part: NamePart) -> str:
        """Return the new spelling of one part of a qualified name, or the old one if it may be an ordinary word."""
        name = part.name
        if name in self._package_words:
            # In a string, `pytest-shop` and `shop-extra` are the names of other projects.
            if not self._is_prose and _is_hyphenated(part, around):
                return name
            return self._package_words[name]
        if name in self._qualified.top_modules and not part.previous and _BEFORE_MODULE.search(around.before):
            if "import" in around.text or around.before.endswith("-m "):
                return self._renaming.modules[name]
            return name
        if self._is_prose and name in self._renaming.names["module"] and looks_like_identifier(part.following):
            return self._qualified.new_name(name, "module")
        if name in self._new_names and self._refers_to_code(part, around):
            return self._new_names[name]
        return name

    def _refers_to_code(self, part: NamePart, around: _Surroundings) -> bool:
        """Return whether a word that is spelt like one of the code's names really stands for that name."""
        if looks_like_identifier(part.name):
            return True
        if part.name[0].isupper() and part.name in self._renaming.names["global"]:
            return self._refers_to_class(part, around)
        return self._is_prose and not part.following and around.after == "()"

    def _refers_to_class(self, part: NamePart, around: _Surroundings) -> bool:
        """Return whether a capitalised word is used as a class's name is: `Order(`, `x.Order`, `<Order`, `'Order'`."""
        if not part.following and around.after.startswith(("(", "\\(")):
            return True
        if part.separator_before == ".":
            return True
        if not part.previous and around.before.endswith("<"):
            return True
        if around.before.endswith("'") and around.after.startswith("'"):
            return True
        # In the middle of a sentence, a capital letter is sign enough.
        return self._is_prose and part.name.istitle() and bool(re.search("[a-z] $", around.before))


def _is_hyphenated(part: NamePart, around: _Surroundings) -> bool:
    """Return whether a hyphen joins a name to the word before or after it."""
    if not part.previous and re.search(r"\w-$", around.before):
        return True
    return not part.following and bool(re.match(r"-[A-Za-z]", around.after))
