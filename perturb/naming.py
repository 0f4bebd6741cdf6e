"""One seeded new spelling for each name, word by word, so that `get_user`, `UserName` and `USER_ID` stay related."""

import builtins
import hashlib
import keyword
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from taskmine.perturb.thesaurus import Thesaurus

_WORD = re.compile(r"[A-Z]{2,}(?![a-z])|[A-Z]?[a-z]+|[A-Z]")
_RESERVED = {*keyword.kwlist, *dir(builtins), "self", "cls"}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_test(name: str) -> bool:
    return name.lower().startswith("test")


def _styled(choice: str, old: str, name: str) -> str:
    parts = choice.split("_")
    if old.isupper() and name.isupper():
        return choice.upper()
    if old[0].isupper():
        return "".join(map(str.title, parts))
    return parts[0] + "".join(map(str.title, parts[1:])) if re.search("[a-z][A-Z]", name) else choice


class Namer:
    def __init__(self, thesaurus: Thesaurus, seed: int, spellings: Collection[str]) -> None:
        self._thesaurus, self._seed = thesaurus, seed
        self._taken = set(_RESERVED)
        self._counts = Counter(word for name in spellings for word in words_of(name))
        self._owners: dict[str, str] = {}  # each first choice, and the word that has it
        self._ranked: dict[tuple[str, str], list[str]] = {}

    def _shuffled(self, word: str, choices: list[str]) -> list[str]:
        return sorted(choices, key=lambda choice: hashlib.sha256(f"{self._seed} {word} {choice}".encode()).digest())

    def _choices(self, word: str, sense: str) -> list[str]:
        """Best first: one that no other word was given, and that the repository does not already use."""
        if (word, sense) not in self._ranked:
            choices = self._thesaurus.choices(word, sense, self._choices)
            if word in self._thesaurus:
                choices = self._shuffled(word, choices)
                choices.sort(key=lambda choice: (self._owners.get(choice, word) != word, choice in self._counts))
            self._owners.update((choice, word) for choice in choices[:1] if choice not in self._owners)
            self._ranked[word, sense] = choices
        return self._ranked[word, sense]

    def package(self, name: str, is_free: Callable[[str], bool]) -> str:
        """An ordinary word gets a synonym, so that the sentences which use it still read well."""
        synonyms = self._shuffled(
            name, self._thesaurus.choices(name, "n") if name.removesuffix("s") in self._thesaurus else []
        )
        unused = (
            word for word in (*synonyms, *self._shuffled(name, self._thesaurus.packages)) if word not in self._counts
        )
        word = next(word for word in unused if word.isalpha() and word not in self._taken and is_free(word))
        self._taken.add(word)
        self._counts[word] += 1
        if word not in synonyms:
            self._ranked |= {(" ".join(words_of(name)), sense): [word] for sense in "vn"}
        else:
            self._ranked[name, "n"] = [word]
        return word

    def _pieces(self, name: str, is_function: bool) -> Iterator[tuple[int, int, list[str]]]:
        """Each word or fixed phrase of a name that has choices."""
        words, at = list(_WORD.finditer(name)), 0
        while at < len(words):
            sense = "v" if is_function and not at else "n"
            for size in (3, 2, 1):
                group = words[at : at + size]
                if len(group) == len(group[0][0]) == 1 < len(name):  # a letter means something only on its own
                    break
                if choices := self._choices(" ".join(word[0].lower() for word in group), sense):
                    yield group[0].start(), group[-1].end(), choices
                    break
            at += len(group)

    def rename(self, name: str, is_function: bool, is_free: Callable[[str], bool]) -> str:
        pieces = list(self._pieces(name, is_function))
        for turn in range(5 if pieces else 0):
            new = name
            for start, end, choices in reversed(pieces):
                new = new[:start] + _styled(choices[turn % len(choices)], name[start:end], name) + new[end:]
            if new not in self._taken and is_free(new) and _is_test(new) == _is_test(name):
                self._taken.add(new)
                return new
        return name
