"""Invents a new spelling for each name, word by word, so that `get_user`, `UserName` and `USER_ID` stay related."""

import builtins
import hashlib
import keyword
import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from taskmine.perturb.thesaurus import NOUN, VERB, Thesaurus

# One word of an identifier: `getHTTPUser_id` has `get`, `HTTP`, `User` and `id`.
_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[A-Z]")
_RESERVED = {*keyword.kwlist, *dir(builtins), "self", "cls"}
_MAX_PHRASE_WORDS = 3
_MAX_TRIES = 5


class _Phrase(NamedTuple):
    """A part of an identifier that has synonyms, such as `item` or `line_item` in `add_line_item`.

    `start` and `end` are character offsets in the identifier. `synonyms` has the best synonym first.
    """

    start: int
    end: int
    word_count: int
    synonyms: list[str]


def shuffled(items: Iterable[str], seed: str) -> list[str]:
    """Return the items in an order that looks random, but depends only on the items themselves and the seed."""
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed} {item}".encode(errors="replace")).digest())


class NameGenerator:
    """Invents new identifiers by replacing the words of old identifiers with synonyms.

    It never returns the same new name twice. The same seed and the same sequence of calls give the same names.
    """

    def __init__(self, thesaurus: Thesaurus, seed: int, existing_names: Collection[str]) -> None:
        self._thesaurus = thesaurus
        self._seed = seed
        self._taken_names = set(_RESERVED)
        self._words_in_use: set[str] = set()
        for name in existing_names:
            self._words_in_use.update(_words_of(name))
        # Maps a synonym to the first word that ranked it best.
        self._first_choice_of: dict[str, str] = {}
        # Maps each word and sense (verb or noun) that has been looked up to its synonyms, best first.
        self._rankings: dict[tuple[str, str], list[str]] = {}

    def rename_package(self, name: str, is_available: Callable[[str], bool]) -> str:
        """Return a new one-word name for the package `name`. `is_available` can reject a choice.

        If `name` is an ordinary word, a synonym is preferred, so that sentences with the word still read well.
        Otherwise the new name comes from the thesaurus's list of package names.

        The generator remembers the choice. If `shop` becomes `store`, `rename` later uses `store` for the `shop` in
        `shop_id`.
        """
        synonyms = []
        if name.removesuffix("s") in self._thesaurus:
            synonyms = self._shuffled(name, self._thesaurus.synonyms(name, NOUN))
        candidates = [*synonyms, *self._shuffled(name, self._thesaurus.package_names)]
        unused = [word for word in candidates if word not in self._words_in_use and word not in self._taken_names]
        new = next(word for word in unused if word.isalpha() and is_available(word))

        self._taken_names.add(new)
        self._words_in_use.add(new)
        if new in synonyms:
            self._rankings[name, NOUN] = [new]
        else:
            phrase = " ".join(_words_of(name))
            self._rankings[phrase, NOUN] = [new]
            self._rankings[phrase, VERB] = [new]
        return new

    def rename(self, name: str, is_function: bool, is_available: Callable[[str], bool]) -> str:
        """Replace the words of `name` with synonyms in the same case style. `get_user` might give `fetch_member`.

        With `is_function`, the first word is read as a verb. `is_available` can reject a new name. No new name is
        returned twice. Returns `name` unchanged if no acceptable new name is found.
        """
        phrases = self._find_phrases(name, is_function)
        if not phrases:
            return name
        for attempt in range(_MAX_TRIES):
            new = name
            for phrase in reversed(phrases):
                synonym = phrase.synonyms[attempt % len(phrase.synonyms)]
                replacement = _in_same_style(synonym, name[phrase.start : phrase.end], name)
                new = new[: phrase.start] + replacement + new[phrase.end :]
            # The test runner must collect the same functions and classes as before.
            if new not in self._taken_names and is_available(new) and _is_test_name(new) == _is_test_name(name):
                self._taken_names.add(new)
                return new
        return name

    def _find_phrases(self, name: str, is_function: bool) -> list[_Phrase]:
        """Return the words of the identifier `name` that have synonyms, from left to right.

        Several words that share one thesaurus entry, such as `line item`, count as one phrase. Words are looked up as
        nouns, except that the first is looked up as a verb if `is_function` is set.
        """
        words = list(_WORD.finditer(name))
        phrases = []
        index = 0
        while index < len(words):
            sense = VERB if is_function and index == 0 else NOUN
            phrase = self._longest_phrase(name, words[index : index + _MAX_PHRASE_WORDS], sense)
            if phrase:
                phrases.append(phrase)
                index += phrase.word_count
            else:
                index += 1
        return phrases

    def _longest_phrase(self, name: str, words: list[re.Match[str]], sense: str) -> _Phrase | None:
        """Return the longest phrase that begins at `words[0]` and has synonyms, or None if there is no such phrase.

        `words` are consecutive words of the identifier `name`, and `sense` is VERB or NOUN. A single letter counts only
        if it is the whole name.
        """
        for count in range(len(words), 0, -1):
            text = " ".join(word[0].lower() for word in words[:count])
            if len(text) == 1 and len(name) > 1:
                # A single letter means something only where it is the whole name.
                return None
            synonyms = self._ranked_synonyms(text, sense)
            if synonyms:
                return _Phrase(words[0].start(), words[count - 1].end(), count, synonyms)
        return None

    def _ranked_synonyms(self, word: str, sense: str) -> list[str]:
        """Return the synonyms of `word` as a VERB or a NOUN (`sense`), best first.

        A synonym ranks lower if it is already another word's first choice, or if the repository's names use it. The
        order is remembered, so a word gets the same synonym in every name.
        """
        if (word, sense) in self._rankings:
            return self._rankings[word, sense]

        def drawbacks(synonym: str) -> tuple[bool, bool]:
            """Return a sort key that is higher if `synonym` is another word's first choice, or is in the code."""
            return self._first_choice_of.get(synonym, word) != word, synonym in self._words_in_use

        synonyms = self._thesaurus.synonyms(word, sense, self._ranked_synonyms)
        # A word with no entry of its own keeps the order of the word that it is made from.
        if word in self._thesaurus:
            synonyms = sorted(self._shuffled(word, synonyms), key=drawbacks)
        if synonyms:
            self._first_choice_of.setdefault(synonyms[0], word)
        self._rankings[word, sense] = synonyms
        return synonyms

    def _shuffled(self, word: str, synonyms: list[str]) -> list[str]:
        """Return `synonyms` in a random-looking order that is fixed by the generator's seed and `word`."""
        return shuffled(synonyms, f"{self._seed} {word}")


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_test_name(name: str) -> bool:
    return name.lower().startswith("test")


def _in_same_style(synonym: str, old_word: str, name: str) -> str:
    """Return `synonym` in the case style that `old_word` has inside the identifier `name`.

    The synonym `order_row` gives `ORDER_ROW` for the `ITEM` of `MAX_ITEM`, and `OrderRow` for the `Item` of `getItem`.
    """
    words = synonym.split("_")
    if old_word.isupper() and name.isupper():
        return synonym.upper()
    if old_word[0].isupper():
        return "".join(word.title() for word in words)
    if re.search("[a-z][A-Z]", name):
        return words[0] + "".join(word.title() for word in words[1:])
    return synonym
