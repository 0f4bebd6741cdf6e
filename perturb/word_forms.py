"""Splits English words into a base and an ending (-s, -ed, -ing or -er), and adds such endings to other words."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from inflection import pluralize, singularize

Ending = Literal["s", "ed", "ing", "er"]

# The endings of verbs as they may be spelt, and the form that each spelling is.
_VERB_ENDINGS: dict[str, Ending] = {"ed": "ed", "ing": "ing", "er": "er", "or": "er"}
# A verb that doubles its last letter: a short one such as `stop`, or one that is stressed at the end, as `permit`.
_DOUBLES_LAST_LETTER = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]|\w*(mit|fer|pel|cur|trol|quip)")
# A verb that takes `-or` rather than `-er`: `validate`, `inspect`, `visit`, `process`.
_TAKES_OR = re.compile(r"(..ate|..ct|[^a]it|cess|press)$")


class WordForm(NamedTuple):
    """One way to read a word as a base with an ending, such as `load` and `ed` for `loaded`."""

    base: str
    ending: Ending


def possible_forms(word: str) -> Iterator[WordForm]:
    """Yield each way to split `word` into a base and an ending, likeliest first.

    A base need not be a real word: `loaded` gives both `loade` and `load`, each with the ending `ed`.
    """
    singular = singularize(word)
    if singular != word:
        yield WordForm(singular, "s")
        yield WordForm(word[:-1], "s")
    for spelling, ending in _VERB_ENDINGS.items():
        stem = word.removesuffix(spelling)
        if stem == word or len(stem) <= 2:
            continue
        yield WordForm(stem + "e", ending)
        yield WordForm(stem, ending)
        if stem[-1] == stem[-2]:
            yield WordForm(stem[:-1], ending)
        if stem.endswith("i"):
            yield WordForm(stem[:-1] + "y", ending)


def add_ending(word: str, ending: Ending) -> str:
    """Return `word` with `ending` added by the regular rules of English spelling.

    For example, `stop` and `ed` give `stopped`, `copy` and `er` give `copier`, and `entry` and `s` give `entries`.
    """
    if ending == "s":
        return pluralize(word)
    last_word = word.rpartition("_")[2]
    if _DOUBLES_LAST_LETTER.fullmatch(last_word) and last_word != "offer":
        return word + word[-1] + ending
    if re.search(r"[^aeiou]y$", word) and ending != "ing":
        return word[:-1] + "i" + ending
    if ending == "ing" and word.endswith("ee"):
        return word + ending
    if ending == "er" and _TAKES_OR.search(word):
        return word.removesuffix("e") + "or"
    return word.removesuffix("e") + ending
