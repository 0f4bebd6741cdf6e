"""Finding the sentences that a change adds to a Markdown or reStructuredText document, or to a docstring."""

import re
from collections.abc import Iterator

_MIN_PARAGRAPH_CHARACTERS = 16
# Matches a fenced block of code, but not a fenced admonition such as ```{note}, which holds prose.
_FENCED_CODE = re.compile(r"(?ms)^ *```(?!\{(?:note|hint|warning|caution|tip|admonition|version)).*?^ *``` *$")
# Matches the `::` and the indented lines that make a block of code in reStructuredText.
_INDENTED_CODE = re.compile(r"(?m)::\n\s*\n(?:(?: {3,}.*)?\n)+")
# Matches the lines that are markup: an underlined heading, `# Title`, `.. note::`, a fence, `>>> f()`, `$ make`, an
# option such as `:maxdepth: 2`, or a label such as `**Bug fixes:**`.
_MARKUP_LINE = re.compile(
    r"(?m)^(?:.+\n *[-=~^*+]{3,} *$| *(?:#+ |\.\. |```|:::|>>> |\$ |:\w+:(?: \S*)?$|"
    r"\*{0,2}[\w -]{1,25}\*{0,2}:\*{0,2}$).*)"
)
# Matches a blank line, the bullet of a list item, or the line break before a field such as `:param x:`.
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n|(?m:^ *[-*+] +)|\n(?= *:(?:param|raises|returns?)\b)")
# Matches the space in "Done. Next", but not the one in "e.g. this".
_SENTENCE_BREAK = re.compile(r"(?<=[.!?。]) (?=[^a-z])")
# Matches a changelog's heading, such as "Unreleased", "Released 2025-01-01" or "Version 2.0 (2025-01-01)".
_RELEASE_HEADING = re.compile(r"(?i)\W*(un)?released?\b|\W*(version |v)?\d+\.\d+\S*( \S+){0,2}$")
# Matches `:param int limit:`, and captures `limit`.
_PARAMETER_FIELD = re.compile(r"^:param (?:\S+ )?(\w+):")


def added_prose(old: str, new: str) -> Iterator[str]:
    """Compare two versions of a document, and yield the sentences that are in `new` but not in `old`.

    The added sentences of each paragraph are joined into one line. Code, markup and very short additions are left out.
    A paragraph that was only wrapped differently does not count as added.
    """
    old_paragraphs = set(_paragraphs(old))
    old_sentences: set[str] = set()
    for paragraph in old_paragraphs:
        old_sentences.update(_SENTENCE_BREAK.split(paragraph))
    for paragraph in _paragraphs(new):
        if paragraph in old_paragraphs:
            continue
        text = " ".join(sentence for sentence in _SENTENCE_BREAK.split(paragraph) if sentence not in old_sentences)
        if len(text) >= _MIN_PARAGRAPH_CHARACTERS and not _RELEASE_HEADING.match(text):
            yield _PARAMETER_FIELD.sub(r"`\1`:", text)


def _paragraphs(text: str) -> list[str]:
    """Return a document's paragraphs and list items, each on one line, without code or markup."""
    text = _FENCED_CODE.sub("", text.replace("\r\n", "\n"))
    text = _MARKUP_LINE.sub("", text)
    text = _INDENTED_CODE.sub(":\n\n", text)
    return [" ".join(paragraph.split()) for paragraph in _PARAGRAPH_BREAK.split(text)]
