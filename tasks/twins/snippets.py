"""Renames the names in a snippet of Python that may be too incomplete to parse, such as an example in a document."""

import builtins
import re
import sys
from functools import partial

from taskmine.tasks.twins.patterns import QUALIFIED_NAME, STRING_OR_COMMENT, looks_like_identifier
from taskmine.tasks.twins.qualified_names import NamePart, QualifiedNameRenamer
from taskmine.tasks.twins.record import Space
from taskmine.tasks.twins.sentences import SentenceRenamer

_TOKEN = re.compile(rf"{STRING_OR_COMMENT}|\b{QUALIFIED_NAME}")
# What follows a keyword argument or an annotated parameter: the `=` of `size=1`, or the `: ` of `size: int`.
_AFTER_PARAMETER = re.compile(r"=(?!=)|: ")
_BUILTINS = frozenset(dir(builtins))


class SnippetRenamer:
    """Applies a twin's new names to a fragment of Python that may be too incomplete to parse.

    It works token by token, and guesses from each name's neighbours whether it is a module, an attribute and so on.
    """

    def __init__(
        self,
        qualified: QualifiedNameRenamer,
        strings: SentenceRenamer,
        comments: SentenceRenamer,
        spaces: tuple[Space, ...],
    ) -> None:
        """Combine three renamers: `qualified` for dotted names, `strings` for literals and `comments` for comments.

        `spaces` lists kinds of name, such as "global" and "member". If a snippet does not show a name's kind, these
        kinds are tried in order.
        """
        self._qualified = qualified
        self._names = qualified.renaming.names
        self._strings = strings
        self._comments = comments
        self._spaces = spaces

    def rename(self, snippet: str) -> str:
        """Return a snippet with the names in its code, strings and comments renamed."""
        return _TOKEN.sub(self._replace, snippet)

    def _replace(self, match: re.Match[str]) -> str:
        """Return the string literal, comment or dotted name that `match` found, with the twin's new names in it."""
        token = match[0]
        if token.startswith("#"):
            return self._comments.rename(token)
        if token.startswith(('"', "'")):
            return self._strings.rename(token)
        root = re.split(r"\W", token)[0]
        if root != token and root in sys.stdlib_module_names and root not in self._names["module"]:
            return token
        return self._qualified.rename(token, partial(self._rename_part, match))

    def _rename_part(self, match: re.Match[str], part: NamePart) -> str:
        """Return the twin's name for `part`, which is one piece of the dotted name that `match` found in a snippet.

        The surrounding code is used to guess whether the piece is a module, an attribute, a keyword argument or a
        global.
        """
        name = part.name
        new_name = self._qualified.new_name
        snippet = match.string
        after = snippet[match.end() : match.end() + 2]
        is_top_module = name in self._qualified.top_modules

        if part.previous and part.previous in self._names["module"] and name in self._names["global"]:
            return new_name(name, "global")
        if len(name) < 3 and name.islower() and not is_top_module:
            # So short a name is the example's own variable, unless it is passed as a keyword.
            if after.startswith("=") and "(" in snippet:
                return new_name(name, "keyword")
            return name
        if "import " in snippet or (part.following and part.following in self._names["global"]):
            return new_name(name, "module", "global")
        if part.previous or snippet.endswith(".", 0, match.start()):
            return new_name(name, "member", "global" if name[0].isupper() else "module")
        if not part.following and _AFTER_PARAMETER.match(after) and "(" in snippet and name.islower():
            return new_name(name, "keyword", "member")
        if is_top_module:
            return self._qualified.renaming.modules[name]
        if looks_like_identifier(name) or (snippet.strip() == name and name not in _BUILTINS):
            return new_name(name, *self._spaces)
        # An example's own variables, and its data, are often spelt like some parameter or attribute by chance.
        return new_name(name, "global")
