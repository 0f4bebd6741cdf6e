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
    """A string that the fix adds to code, or all the text that it adds to another source file, such as a template."""

    text: str  # Each formatted value is replaced by `{}`, as in "Bad size {}".
    as_written: str  # The values are as the code spells them, as in "Bad size {x}". This is empty outside code.


class NeededTextFinder:
    """A matcher of the strings that a fix adds against the strings that its tests expect."""

    def __init__(self, usage: GradedCodeUsage, old_source: str, given_keys: Collection[str]) -> None:
        """Take what the tests use, the changed files' old text, and the names that other needs already give."""
        self._test_strings = usage.strings
        self._test_names = usage.keywords | usage.defined | usage.members
        self._expected_texts = _literal_pieces(usage.strings)
        self._old_source = old_source
        self._given_keys = given_keys

    def find(self, change: Change, edits: Iterable[ParsedEdit]) -> list[Need]:
        """Return a need for each text that the fix adds and the tests expect."""
        needs = []
        for added in dict.fromkeys(_added_strings(change, edits)):
            needs += self._needs_for(added)
        return needs

    def _needs_for(self, added: _AddedString) -> list[Need]:
        """Return one need that quotes the whole string if it is short, or else one for each part that tests expect."""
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
        """Return the parts of an added string that the tests expect, which may be the whole string."""
        text = added.text
        if added.as_written and len(text) > 1:
            # A string in the fix may be a name in the tests, as with the keys of a dict or the fields of a form.
            is_new_name = text in self._test_names and self._is_new(text)
            if text in self._expected_texts or is_new_name:
                return [text]
        return [*self._test_texts_inside(text), *self._parts_inside_test_texts(text)]

    def _test_texts_inside(self, text: str) -> Iterator[str]:
        """Yield each new text that a test expects and that is part of `text`, as when a test checks half a message."""
        for expected in self._expected_texts:
            if len(expected) > 3 and _has_phrase(text, expected) and self._is_new(expected):
                yield expected

    def _parts_inside_test_texts(self, text: str) -> Iterator[str]:
        """Yield each new part of `text` that a test's string holds, as when a test fills in a message or a route."""
        for fragment in _literal_fragments(text):
            for part in (fragment, *_first_and_last_words(fragment)):
                if len(part) <= 4:
                    continue
                if any(_has_phrase(expected, part) for expected in self._expected_texts) and self._is_new(part):
                    yield part

    def _is_new(self, text: str) -> bool:
        """Return whether the changed files lacked this text. An agent can read whatever they already held."""
        return not _has_phrase(self._old_source, text)


def _text_need(shown: str, keys: Iterable[str]) -> Need:
    """Return the need that quotes `shown`, and that a prompt meets by holding all the keys."""
    return Need(kind="text", keys=tuple(keys), statement=f"The exact text `{shown}`")


def _added_strings(change: Change, edits: Iterable[ParsedEdit]) -> Iterator[_AddedString]:
    """Yield each string that the fix adds to code, and then the text that it adds to each other source file."""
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
    r"""Return the literal text in the tests' strings, which may be patterns: `Bad size` for `^Bad size \d+`."""
    pieces = set()
    for string in test_strings:
        for piece in _WILDCARD.split(string):
            literal = _ESCAPED_PUNCTUATION.sub(r"\1", piece).strip()
            # One or two marks of punctuation alone would match almost anything.
            if re.search(r"\w|\S{3}", literal):
                pieces.add(literal)
    return pieces


def _literal_fragments(template: str) -> list[str]:
    """Return the text between a string's placeholders and line breaks: `Bad size` and `today` for `Bad size {} today`.

    A fragment counts only if it has two letters or digits together, or five other characters.
    """
    parts = re.split(r"\{\}|\\n|\n", template)
    return [part.strip() for part in parts if re.search(r"[^\W_]{2}|\S{5}", part)]


def _first_and_last_words(fragment: str) -> Iterator[str]:
    """Yield each run of 3 to 11 words that starts or ends a fragment, since a test may quote only one end."""
    words = fragment.split()
    for count in range(3, min(len(words), 12)):
        yield " ".join(words[:count])
        yield " ".join(words[-count:])


def _is_filled_in(template: str, test_strings: Iterable[str]) -> bool:
    r"""Return whether a test's string is this format with values filled in, as `1,2\t3` is for `{},{}\t{}`.

    This finds the formats that have no words, or only words that the old code had too.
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
    """Return whether the text holds the phrase, other than as part of a longer word."""
    if phrase not in text:
        return False
    pattern = re.escape(phrase)
    if phrase[:1].isalpha():
        pattern = r"(?<![A-Za-z])" + pattern
    if phrase[-1:].isalpha():
        pattern += r"(?![A-Za-z])"
    return bool(re.search(pattern, text))


def _without_substrings(texts: list[str]) -> list[str]:
    """Return the different texts, sorted, less each one that is part of another."""
    return sorted({text for text in texts if not any(text != other and text in other for other in texts)})
