"""Natural words to put in place of others: our own list, under the task set's."""

import keyword
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from inflection import pluralize, singularize

from taskmine.core.documents import read_text
from taskmine.core.errors import InputError, one_line
from taskmine.core.resources import read_resource

Senses = dict[str, list[str]]  # by `v`, `n`, or nothing for both
WORD_LIST = b"""\
# Words for twins, which take the place of the built-in ones. `taskmine twin --again` applies a change.
#
# order: purchase booking          the choices for a word; its plural and its -ed, -ing and -er forms follow
# set: v assign | n collection     as a verb, and as a noun
# line item: order_row             a phrase, and a choice of two words
# sku:                             no choice, so the word stays
"""


def _parse(text: str, where: object) -> dict[str, Senses]:
    entries: dict[str, Senses] = {}
    for number, line in enumerate(text.lower().splitlines(), 1):
        if not (line := line.partition("#")[0].strip()):
            continue
        if not (match := re.fullmatch(r"(\*?[a-z]+(?:[\s_]+[a-z]+)*)\s*[:=]([a-z_,;|\s]*)", line)):
            raise InputError(
                f"{where}, line {number}, reads {one_line(line, 40)!r}; write `word: choice choice`, in letters a to z."
            )
        senses = entries.setdefault(" ".join(re.split(r"[\s_]+", match[1])), {})
        for words in (re.findall(r"[a-z]+(?:_[a-z]+)*", sense) for sense in match[2].split("|")):
            kind = words.pop(0) if words[1:] and words[0] in ("v", "n") else ""
            senses.setdefault(kind, []).extend(word for word in words if not keyword.iskeyword(word))
    return entries


@cache
def _built_in() -> dict[str, Senses]:
    return _parse(read_resource("perturb/words/thesaurus.txt").decode(), "The thesaurus")


def _with_ending(word: str, ending: str) -> str:
    last = word.rpartition("_")[2]
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]|\w*(mit|fer|pel|cur|trol|quip)", last) and last != "offer":
        return word + word[-1] + ending
    if re.search(r"[^aeiou]y$", word) and ending != "ing":
        return word[:-1] + "i" + ending
    if ending == "er" and re.search(r"(..ate|..ct|[^a]it|cess|press)$", word):
        ending = "or"
    return (word[:-1] if word.endswith("e") and not (ending == "ing" and word.endswith("ee")) else word) + ending


def _bases(word: str) -> Iterator[tuple[str, str, Callable[[str], str]]]:
    """What a word may be a form of, in which sense, and how to give another word that form."""
    if (singular := singularize(word)) != word:
        yield singular, "n", pluralize
        yield word[:-1], "n", pluralize
    for spelt, ending in (("ed", "ed"), ("ing", "ing"), ("er", "er"), ("or", "er")):
        if word.endswith(spelt) and len(stem := word.removesuffix(spelt)) > 2:
            for base in (stem + "e", stem, stem[:-1] if stem[-1] == stem[-2] else "", re.sub("i$", "y", stem)):
                yield base, "v", lambda choice, ending=ending: _with_ending(choice, ending)  # type: ignore[misc]


class Thesaurus:
    def __init__(self, word_list: Path | None = None) -> None:
        own = _parse(read_text(word_list), word_list) if word_list and word_list.exists() else {}
        self._entries = _built_in() | own
        self.packages = self._entries["*package"][""]
        self._plain = set(self._entries["*plain"][""])

    def choices(self, word: str, sense: str, ranked: Callable[[str, str], list[str]] | None = None) -> list[str]:
        """`ranked` gives the choices for the words that this one is made from, so that `users` follows `user`."""
        ranked = ranked or self.choices
        if (senses := self._entries.get(word)) is not None:
            return senses.get(sense) or next(iter(senses.values()), [])
        for base, its_sense, inflect in _bases(word) if word.isalpha() else ():
            if base in self._entries or (its_sense == "n" and base.endswith(("er", "or", "ing"))):
                choices = ranked(base, its_sense)
                return [inflect(c) for c in choices if its_sense == "n" or (c.isalpha() and c not in self._plain)]
        for cut in range(3, len(word) - 2):  # two words run together, such as `getchar`
            if word.isalpha() and word[:cut] in self._entries and word[cut:].removesuffix("s") in self._entries:
                pairs = zip(ranked(word[:cut], sense), ranked(word[cut:], "n"), strict=False)
                return [f"{first}_{second}" for first, second in pairs]
        return []

    def __contains__(self, word: str) -> bool:
        return word in self._entries
