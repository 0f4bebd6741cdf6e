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
    """The context of a name found in a text: the whole text, and the few characters before and after the name."""

    text: str
    before: str
    after: str


class SentenceRenamer:
    """Applies a twin's new names to English text, such as a message or a comment.

    A word is renamed only where its spelling or its context shows that it refers to the code, so ordinary words stay.
    """

    def __init__(self, qualified: QualifiedNameRenamer, new_names: Mapping[str, str], *, is_prose: bool) -> None:
        """Set up a renamer for the modules and packages that `qualified` knows, and for the names in `new_names`.

        `new_names` maps old names to new ones. `is_prose` is true for comments and documents, and false for string
        literals. Words in prose are renamed more readily, because a wrong guess there cannot break a test.
        """
        self._qualified = qualified
        self._renaming = qualified.renaming
        self._new_names = new_names
        self._is_prose = is_prose
        self._package_words = self._list_package_words()

    def _list_package_words(self) -> dict[str, str]:
        """Return a dict from old package names to new ones, with three spellings of each: `shop`, `Shop` and `SHOP`.

        `Shop` or `SHOP` is left out if the code already uses that spelling as a name.
        """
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
        """Return `text` with the twin's new names in place of the words that refer to the code."""
        return _CANDIDATE.sub(self._replace, text)

    def _replace(self, match: re.Match[str]) -> str:
        """Return the new text for a word, dotted name or path that `match` found.

        The match may start with a backslash escape, such as that for a newline, which is kept as it is.
        """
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
        """Return the twin's name for one part of a dotted name or path in a sentence.

        `around` is the text around the whole name. The part is returned unchanged if it may be an ordinary word.
        """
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
        """Return whether a word in a sentence means the function, class or variable of the same spelling.

        It does if it is spelt like an identifier (`max_size`), or is used like a class (`Order(`). In comments and
        documents, a word followed by `()` counts too.
        """
        if looks_like_identifier(part.name):
            return True
        if part.name[0].isupper() and part.name in self._renaming.names["global"]:
            return self._refers_to_class(part, around)
        return self._is_prose and not part.following and around.after == "()"

    def _refers_to_class(self, part: NamePart, around: _Surroundings) -> bool:
        """Return whether the text around a capitalised word shows that the word names a class.

        The signs are `Order(`, `x.Order`, `<Order` and `'Order'`. In comments and documents, a capital letter in the
        middle of a sentence is enough.
        """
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
