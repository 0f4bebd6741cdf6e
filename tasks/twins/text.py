"""Applies a twin's new names to free text: string literals, comments, documents, settings files and prompts."""

import re

from taskmine.tasks.twins.patterns import looks_like_code
from taskmine.tasks.twins.qualified_names import QualifiedNameRenamer
from taskmine.tasks.twins.record import Renaming, Space
from taskmine.tasks.twins.sentences import SentenceRenamer
from taskmine.tasks.twins.snippets import SnippetRenamer

# The kinds of name that can be seen from outside a function, in the order in which a name is looked up.
_PUBLIC_SPACES: tuple[Space, ...] = ("global", "keyword", "member", "module")

# What a line of documentation marks as code: text in backticks, the `size` of `:param int size:`, or `*size*`.
_MARKUP = re.compile(
    r"(?P<ticks>`+)(?P<code>[^`\n]+)(?P=ticks)"
    r"|(?P<marker>:(?:param|type|arg|ivar|keyword) +(?:\S+ +)?|\*)(?P<parameter>\w+)(?=[:*])"
)
# How a line of code begins: a doctest's `>>>`, an import, a definition, a decorator, `.. autoclass::` or `type: X`.
_START_OF_CODE = re.compile(
    r"\s*(>>>|\.\.\. |(from \S+ )?import \w|class \w+[(:]|(async )?def |@\w|\.\. auto\w+::|type: \S+$)"
)
# A call, a subscript or an assignment: `f(`, `a[`, `x = 1`.
_SIGN_OF_CODE = re.compile(r"\w[(\[]|\w ?= ?\S")
# The word after `from` or `import` anywhere in a string, such as the `shop` of `"import sys; import shop"`.
_IMPORT_IN_STRING = re.compile(r"(?m)(?:^|[\s;])(?:from|import) +(\w+)")
# The top-level module that a line imports from, such as the `json` of `>>> from json import loads`.
_IMPORT_IN_LINE = re.compile(r"(?:from|^\W*import) (\w+)")


class TextRenamer:
    """Replaces a repository's names with a twin's new names in free text, and leaves ordinary words alone."""

    def __init__(self, renaming: Renaming) -> None:
        in_prose, in_strings = _names_to_replace(renaming)
        qualified = QualifiedNameRenamer(renaming)
        self._qualified = qualified
        self._paths = SentenceRenamer(qualified, {}, is_prose=False)
        self._strings = SentenceRenamer(qualified, in_strings, is_prose=False)
        self._prose = SentenceRenamer(qualified, in_prose, is_prose=True)
        self._code_in_strings = SnippetRenamer(qualified, self._strings, self._prose, _PUBLIC_SPACES)
        self._code_in_prose = SnippetRenamer(qualified, self._strings, self._prose, (*_PUBLIC_SPACES, "local"))

    def string(self, text: str) -> str:
        """Return `text`, the contents of a string literal, with the twin's new names in it.

        The same text always gives the same result. An error message therefore still matches the test that expects it.
        """
        imports_repository = not self._qualified.top_modules.isdisjoint(_IMPORT_IN_STRING.findall(text))
        if imports_repository and looks_like_code(text):
            return self._code_in_strings.rename(text)
        return self._strings.rename(text)

    def paths(self, text: str) -> str:
        """Return `text` with the twin's new package names and module paths, leaving other names as they are.

        Use this for a file that is not Python, where it is not possible to tell whether any other word refers to the
        Python code.
        """
        if not any(module in text for module in self._qualified.top_modules):
            return text
        return self._paths.rename(text)

    def prose(self, text: str) -> str:
        """Return a document, docstring, comment or prompt with the twin's new names, in code examples too."""
        return "".join(self._rename_line(line) for line in text.splitlines(keepends=True))

    def _rename_line(self, line: str) -> str:
        """Return one line of a document or comment with the twin's new names. The line may be English or code."""
        if not _is_line_of_code(line):
            return self._rename_sentence(line)
        imported = _IMPORT_IN_LINE.search(line)
        if imported and "import " in line and imported[1] not in self._qualified.top_modules:
            # The line imports another library's names.
            return line
        return self._code_in_prose.rename(line)

    def _rename_sentence(self, line: str) -> str:
        """Return a line of English with the twin's new names in it.

        Text in backticks, and parameter names marked as in `:param size:` or `*size*`, are renamed by the rules for
        code.
        """
        pieces = []
        position = 0
        for markup in _MARKUP.finditer(line):
            start, end = markup.span("code" if markup["code"] else "parameter")
            pieces.append(self._prose.rename(line[position:start]))
            pieces.append(self._rename_markup(markup))
            position = end
        pieces.append(self._prose.rename(line[position:]))
        return "".join(pieces)

    def _rename_markup(self, markup: re.Match[str]) -> str:
        """Return the twin's version of a piece of code that is marked up in a sentence.

        The result has no markup. For example, if `size` is renamed to `length`, a match of `*size*` gives `length`.
        """
        if markup["marker"] == "*":
            return self._qualified.new_name(markup["parameter"], "keyword")
        if markup["parameter"]:
            return self._qualified.new_name(markup["parameter"], "keyword", "member")
        if looks_like_code(markup["code"]):
            return self._code_in_prose.rename(markup["code"])
        return self.string(markup["code"])


def _is_line_of_code(line: str) -> bool:
    """Return whether a line of a document is code rather than a sentence."""
    if _START_OF_CODE.match(line):
        return True
    return "`" not in line and bool(_SIGN_OF_CODE.search(line)) and looks_like_code(line)


def _names_to_replace(renaming: Renaming) -> tuple[dict[str, str], dict[str, str]]:
    """Return two dicts from old names to new ones: the first for comments and documents, the second for strings.

    A twin may rename a function `total` and yet keep an attribute `total`. Both dicts leave out such a name, because
    text does not show which `total` is meant. Keeping a local variable's name does not have this effect.

    The dict for strings also leaves out local variables and the names in `renaming.unquoted`.
    """
    public: dict[str, str] = {}
    unchanged: set[str] = set()
    for space in _PUBLIC_SPACES:
        public.update(renaming.names[space])
        unchanged.update(old for old, new in renaming.names[space].items() if old == new)
    in_prose = {old: new for old, new in (renaming.names["local"] | public).items() if old not in unchanged}
    in_strings = {old: new for old, new in public.items() if old not in unchanged and old not in renaming.unquoted}
    return in_prose, in_strings
