"""Regular expressions and quick checks that tell Python names and code from ordinary English."""

import keyword
import re

NAME = r"[A-Za-z_]\w*"
# One or more names joined by `.`, `/`, `:` or `::`, such as `shop.orders:main` or `tests/test_a.py::test_b`.
QUALIFIED_NAME = rf"{NAME}(?:(?:::?|[./]){NAME})*"
# A string literal on one line, such as `"a \" b"` or `'c'`, or a comment.
STRING_OR_COMMENT = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#.*"""

# An underscore before a letter or digit, or a change of case inside a word: `max_size`, `getUser`, `HTTPError`.
_IDENTIFIER_STYLE = re.compile(r"_[^\W_]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}")
# Every two words with only spaces between them. The pairs overlap: `a b c` gives `a b` and `b c`.
_ADJACENT_WORDS = re.compile(r"(?<!\w)(?=(\w+) +(\w+))")


def looks_like_identifier(name: str) -> bool:
    """Return whether a name's spelling marks it as code: true for `max_size` and `OrderBook`, false for `order`."""
    return bool(_IDENTIFIER_STYLE.search(name))


def looks_like_code(text: str) -> bool:
    """Return whether a text could be Python rather than English.

    Outside strings and comments, Python puts two words side by side only if one of them is a keyword.
    """
    pairs = _ADJACENT_WORDS.findall(re.sub(STRING_OR_COMMENT, "", text))
    return all(keyword.iskeyword(first) or keyword.iskeyword(second) for first, second in pairs)
