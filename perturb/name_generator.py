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
    """A word or a fixed phrase inside a name, and the synonyms that may replace it, best first."""

    start: int
    end: int
    word_count: int
    synonyms: list[str]


def shuffled(items: Iterable[str], seed: str) -> list[str]:
    """Return the items in an order that looks random, but depends only on the items themselves and the seed."""
    return sorted(items, key=lambda item: hashlib.sha256(f"{seed} {item}".encode(errors="replace")).digest())


class NameGenerator:
    """Hands out new names, never the same one twice. The same seed and the same calls give the same names."""

    def __init__(self, thesaurus: Thesaurus, seed: int, existing_names: Collection[str]) -> None:
        self._thesaurus = thesaurus
        self._seed = seed
        self._taken_names = set(_RESERVED)
        self._words_in_use: set[str] = set()
        for name in existing_names:
            self._words_in_use.update(_words_of(name))
        # For each synonym that is some word's first choice: that word.
        self._first_choice_of: dict[str, str] = {}
        # For each word and sense that has been met: its synonyms, best first.
        self._rankings: dict[tuple[str, str], list[str]] = {}

    def rename_package(self, name: str, is_available: Callable[[str], bool]) -> str:
        """Return a one-word name for a package. Later names that contain the old package name will contain this one.

        A package named by an ordinary word gets a synonym, so that the sentences which use that word still read well.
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
        """Return a new name in the old one's case style, or the old name if no new one is available."""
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
        """Return the words and fixed phrases of a name that have synonyms. A function's first word is a verb."""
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
        """Return the longest run at the start of `words` that has synonyms, or None if even the first word has none."""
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
        """Return a word's synonyms, preferring those that no other word was given and that the code does not use."""
        if (word, sense) in self._rankings:
            return self._rankings[word, sense]

        def drawbacks(synonym: str) -> tuple[bool, bool]:
            """Return whether another word already has this synonym, and whether the code already uses it."""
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
        """Return a word's synonyms in the order that the seed gives them for that word."""
        return shuffled(synonyms, f"{self._seed} {word}")


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_test_name(name: str) -> bool:
    return name.lower().startswith("test")


def _in_same_style(synonym: str, old_word: str, name: str) -> str:
    """Return a synonym such as `order_row` in the case style that `old_word` has inside `name`."""
    words = synonym.split("_")
    if old_word.isupper() and name.isupper():
        return synonym.upper()
    if old_word[0].isupper():
        return "".join(word.title() for word in words)
    if re.search("[a-z][A-Z]", name):
        return words[0] + "".join(word.title() for word in words[1:])
    return synonym
