"""Finding the exact texts, such as messages, routes and markup, that a fix adds and its tests expect."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from taskmine.languages import code
from taskmine.languages.parsed import PLACEHOLDER
from taskmine.prompts.graded_code import GradedCodeUsage
from taskmine.prompts.reading import ParsedEdit, added_lines
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Need

_MAX_TEXT_CHARACTERS = 240
_MAX_SEARCHED_CHARACTERS = 1000
# Matches a tag of a Django or Jinja template, such as `{{ total }}` or `{% trans "Late" %}`.
_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
_QUOTED = re.compile(r"""["'](.*?)["']""")
# Matches what is not literal text in a test's pattern or format: `\d+`, `.*`, `{}`, `^`, `$` or a line break.
_WILDCARD = re.compile(r"\\[dswbDSW][*+?]?|\.[*+]\??|\{\}|^\^|\$$|\\n|\n")
# Matches punctuation that a test's pattern escapes, such as `\(`.
_ESCAPED_PUNCTUATION = re.compile(r"\\([^\w\s])")


class _AddedString(NamedTuple):
    """A piece of text that a fix adds.

    In code, this is one string literal. In another source file, such as an HTML template, it is all the added text.
    """

    text: str  # Each formatted value is replaced by `{}`, as in "Bad size {}".
    as_written: str  # The values are as the code spells them, as in "Bad size {x}". This is empty outside code.


class NeededTextFinder:
    """Finds the exact strings, such as error messages, that a fix adds and that its tests expect.

    An agent could not guess these strings, so the prompt has to give them.
    """

    def __init__(self, usage: GradedCodeUsage, old_source: str, given_keys: Collection[str]) -> None:
        """Create a finder for one task. `usage` has the names and strings that the task's tests use.

        `old_source` is the text of the changed source files before the fix. `given_keys` has the names that the prompt
        already lists, so `find` leaves those names out.
        """
        self._test_strings = usage.strings
        self._test_names = usage.keywords | usage.defined | usage.members
        self._expected_texts = _literal_pieces(usage.strings)
        self._old_source = old_source
        self._given_keys = given_keys

    def find(self, change: Change, edits: Iterable[ParsedEdit]) -> list[Need]:
        """Return a `Need` (a requirement on the prompt) for each string that the fix adds and the tests expect."""
        needs = []
        for added in dict.fromkeys(_added_strings(change, edits)):
            needs += self._needs_for(added)
        return needs

    def _needs_for(self, added: _AddedString) -> list[Need]:
        """Return a `Need` for each part of the fix's string `added` that the prompt must quote.

        The prompt must quote the parts that the tests expect, so the list may be empty. A short string literal is not
        split into parts: it gets one `Need`, which quotes the whole literal.
        """
        expected_parts = _without_substrings(self._expected_parts(added))
        keys = [part for part in expected_parts if part not in self._given_keys]
        if added.as_written and len(added.as_written) <= _MAX_TEXT_CHARACTERS:
            whole = " ".join(added.as_written.split())
            if keys:
                return [_text_need(whole, keys)]
            if not expected_parts and _is_filled_in(added.text, self._test_strings):
                return [_text_need(whole, _literal_fragments(added.text))]
        shortened = [key[:_MAX_TEXT_CHARACTERS] for key in keys]
        return [_text_need(key, [key]) for key in shortened]

    def _expected_parts(self, added: _AddedString) -> list[str]:
        """Return the parts of the fix's string `added` that appear in the tests. A part may be the whole string."""
        text = added.text
        if added.as_written and len(text) > 1:
            # A string in the fix may be a name in the tests, as with the keys of a dict or the fields of a form.
            is_new_name = text in self._test_names and self._is_new(text)
            if text in self._expected_texts or is_new_name:
                return [text]
        return [*self._test_texts_inside(text), *self._parts_inside_test_texts(text)]

    def _test_texts_inside(self, text: str) -> Iterator[str]:
        """Yield each string from the tests that occurs inside `text`, which is a string that the fix adds.

        This finds a test that checks only part of a message. A string is skipped if it is very short, or was already in
        the changed files before the fix.
        """
        for expected in self._expected_texts:
            if len(expected) > 3 and _has_phrase(text, expected) and self._is_new(expected):
                yield expected

    def _parts_inside_test_texts(self, text: str) -> Iterator[str]:
        """Yield each part of the fix's string `text` that occurs inside a string in the tests.

        For example, `Bad size {}` yields `Bad size` if a test expects `Bad size 3`. A part is skipped if it is very
        short, or was already in the changed files before the fix.
        """
        for fragment in _literal_fragments(text):
            for part in (fragment, *_first_and_last_words(fragment)):
                if len(part) <= 4:
                    continue
                if any(_has_phrase(expected, part) for expected in self._expected_texts) and self._is_new(part):
                    yield part

    def _is_new(self, text: str) -> bool:
        """Return whether `text` was absent from the changed source files before the fix.

        Text that was already there need not be in the prompt, since an agent can read it.
        """
        return not _has_phrase(self._old_source, text)


def _text_need(shown: str, keys: Iterable[str]) -> Need:
    """Return a `Need`, which requires a prompt to contain every string in `keys`.

    `shown` is the text that taskmine quotes when it drafts the prompt itself.
    """
    return Need(kind="text", keys=tuple(keys), statement=f"The exact text `{shown}`")


def _added_strings(change: Change, edits: Iterable[ParsedEdit]) -> Iterator[_AddedString]:
    """Yield each string literal that the fix adds to code, and then the text that it adds to non-code source files.

    A non-code file, such as an HTML template, yields all its added text as one string.
    """
    for edit in edits:
        old_strings = {token.text for token in edit.old.tokens if token.kind == "string"}
        for token in edit.new.tokens:
            if token.kind == "string" and token.text not in old_strings:
                yield _AddedString(token.text, token.written)
    for path in change.source_paths:
        is_code = code.read_code(path, None) is not None
        if not is_code:
            lines = added_lines(change.start.get(path), change.fix.get(path))
            one_line = " ".join(" ".join(lines).split())
            yield _AddedString(_TEMPLATE_TAG.sub(_output_of_tag, one_line), "")


def _output_of_tag(tag: re.Match[str]) -> str:
    """Return what a template tag probably prints: the quoted text in the tag, or a placeholder if it has none."""
    quoted = " ".join(_QUOTED.findall(tag[0]))
    return quoted if quoted else PLACEHOLDER


def _literal_pieces(test_strings: Iterable[str]) -> set[str]:
    r"""Split `test_strings` at regex wildcards, and return the literal pieces.

    For example, `^Bad size \d+` gives `Bad size`.
    """
    pieces = set()
    for string in test_strings:
        for piece in _WILDCARD.split(string):
            literal = _ESCAPED_PUNCTUATION.sub(r"\1", piece).strip()
            # One or two marks of punctuation alone would match almost anything.
            if re.search(r"\w|\S{3}", literal):
                pieces.add(literal)
    return pieces


def _literal_fragments(template: str) -> list[str]:
    """Split a format string at each `{}` and line break: `Bad size {} today` gives `Bad size` and `today`.

    Tiny pieces, such as `x` or `, `, are dropped.
    """
    parts = re.split(r"\{\}|\\n|\n", template)
    return [part.strip() for part in parts if re.search(r"[^\W_]{2}|\S{5}", part)]


def _first_and_last_words(fragment: str) -> Iterator[str]:
    """Yield the first N words and the last N words of `fragment`, for N from 3 to 11.

    A test may quote only one end of a message. The whole fragment is never yielded.
    """
    words = fragment.split()
    for count in range(3, min(len(words), 12)):
        yield " ".join(words[:count])
        yield " ".join(words[-count:])


def _is_filled_in(template: str, test_strings: Iterable[str]) -> bool:
    r"""Return whether any of `test_strings` contains the format string `template` with its placeholders filled in.

    For example, `1,2\t3` fills in `{},{}\t{}`. This catches formats that a search for new words would miss, because
    they have no words, or only words that were in the code before the fix.
    """
    parts = template.split(PLACEHOLDER)
    literal_text = "".join(parts).replace("\\n", "").strip()
    if len(parts) < 2 or len(literal_text) < 3:
        return False
    # A value may not hold the character that follows it, so the search can never backtrack far.
    values = (f"[^{re.escape(part[0])}]+{re.escape(part)}" for part in parts[1:] if part)
    pattern = re.compile(re.escape(parts[0]) + "".join(values))
    return any(pattern.search(string) for string in test_strings if len(string) < _MAX_SEARCHED_CHARACTERS)


def _has_phrase(text: str, phrase: str) -> bool:
    """Return whether `phrase` occurs in `text`. A match inside a longer word does not count."""
    if phrase not in text:
        return False
    pattern = re.escape(phrase)
    if phrase[:1].isalpha():
        pattern = r"(?<![A-Za-z])" + pattern
    if phrase[-1:].isalpha():
        pattern += r"(?![A-Za-z])"
    return bool(re.search(pattern, text))


def _without_substrings(texts: list[str]) -> list[str]:
    """Return `texts` sorted, without duplicates, and without any text that is a substring of another."""
    return sorted({text for text in texts if not any(text != other and text in other for other in texts)})
