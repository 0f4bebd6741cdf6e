"""The sentences that a change adds to a document or a docstring."""

import re
from collections.abc import Iterator

_CODE_BLOCK = re.compile(r"(?ms)^ *```(?!\{(?:note|hint|warning|caution|tip|admonition|version)).*?^ *``` *$")
_NOT_PROSE = re.compile(
    r"(?m)^(?:.+\n *[-=~^*+]{3,} *$| *(?:#+ |\.\. |```|:::|>>> |\$ |:\w+:(?: \S*)?$|"
    r"\*{0,2}[\w -]{1,25}\*{0,2}:\*{0,2}$).*)"
)
_BREAK = re.compile(r"\n\s*\n|(?m:^ *[-*+] +)|\n(?= *:(?:param|raises|returns?)\b)")


def _paragraphs(text: str) -> list[str]:
    text = _NOT_PROSE.sub("", _CODE_BLOCK.sub("", text.replace("\r\n", "\n")))
    text = re.sub(r"(?m)::\n\s*\n(?:(?: {3,}.*)?\n)+", ":\n\n", text)  # reStructuredText's code blocks
    return [" ".join(paragraph.split()) for paragraph in _BREAK.split(text)]


def _sentences(paragraph: str) -> list[str]:
    return re.split(r"(?<=[.!?。]) (?=[^a-z])", paragraph)


def added_prose(old: str, new: str) -> Iterator[str]:
    """Paragraph by paragraph. Wrapping a paragraph anew adds nothing."""
    paragraphs = set(_paragraphs(old))
    known = {sentence for paragraph in paragraphs for sentence in _sentences(paragraph)}
    for paragraph in (paragraph for paragraph in _paragraphs(new) if paragraph not in paragraphs):
        text = " ".join(sentence for sentence in _sentences(paragraph) if sentence not in known)
        if len(text) > 15 and not re.match(r"(?i)\W*(un)?released?\b|\W*(version |v)?\d+\.\d+\S*( \S+){0,2}$", text):
            yield re.sub(r"^:param (?:\S+ )?(\w+):", r"`\1`:", text)
