"""Supplies the synonyms from which a twin's names are made.

They come from a built-in list and from the task set's `twins/words.txt`, whose entries override the built-in ones.
"""

import keyword
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from taskmine.core.documents import read_text
from taskmine.core.errors import InputError, one_line
from taskmine.core.resources import read_resource
from taskmine.perturb.word_forms import add_ending, possible_forms

# The senses of a word, as a word list spells them.
VERB = "v"
NOUN = "n"
_ANY_SENSE = ""

# A word's synonyms, by sense.
Senses = dict[str, list[str]]
# A function that returns the synonyms for a word in a sense.
SynonymLookup = Callable[[str, str], list[str]]

# What a task set's own word list holds at first.
WORD_LIST_TEMPLATE = b"""\
# Words for twins, which take the place of the built-in ones. `taskmine twin --again` applies a change.
#
# order: purchase booking          the choices for a word; its plural and its -ed, -ing and -er forms follow
# set: v assign | n collection     as a verb, and as a noun
# line item: order_row             a phrase, and a choice of two words
# sku:                             no choice, so the word stays
"""

# One line of a word list, such as `line item: order_row` or `set: v assign | n collection`. A headword that starts
# with `*` names a special list.
_ENTRY = re.compile(r"(?P<headword>\*?[a-z]+(?:[\s_]+[a-z]+)*)\s*[:=](?P<senses>[a-z_,;|\s]*)")
_SYNONYM = re.compile(r"[a-z]+(?:_[a-z]+)*")


class Thesaurus:
    """Finds synonyms for the words in identifiers.

    It also handles plurals, verb forms such as `loaded`, and words that are run together, such as `getchar`.
    """

    def __init__(self, word_list: Path | None = None) -> None:
        """Load the built-in synonyms, and override them with the entries in the file `word_list`, if it exists.

        Raises InputError if that file has a malformed line.
        """
        self.entries = dict(_built_in_entries())
        if word_list and word_list.exists():
            self.entries |= _parse_word_list(read_text(word_list), str(word_list))
        self.package_names = self.entries["*package"][_ANY_SENSE]
        # The synonyms that take no regular -ed, -ing or -er.
        self._irregular = set(self.entries["*plain"][_ANY_SENSE])

    def __contains__(self, word: str) -> bool:
        return word in self.entries

    def synonyms(self, word: str, sense: str, lookup_base: SynonymLookup | None = None) -> list[str]:
        """Return the synonyms of a lower-case word or phrase. An empty list means that the word should not be renamed.

        `sense` is VERB or NOUN. A word with no entry, such as `users`, takes its synonyms from its base word, `user`.
        `lookup_base` supplies the base word's synonyms, and defaults to this method. Pass another function to keep the
        synonyms of `users` in an order that was already chosen for `user`.
        """
        if word in self.entries:
            return _synonyms_in_sense(self.entries[word], sense)
        if not word.isalpha():
            return []
        if lookup_base is None:
            lookup_base = self.synonyms
        for base, ending in possible_forms(word):
            # The singular of `loaders` has no entry, but is itself a form of `load`.
            if ending == "s" and (base in self.entries or base.endswith(("er", "or", "ing"))):
                return [add_ending(noun, ending) for noun in lookup_base(base, NOUN)]
            if ending != "s" and base in self.entries:
                return [add_ending(verb, ending) for verb in lookup_base(base, VERB) if self._is_regular(verb)]
        return self._synonyms_of_compound(word, sense, lookup_base)

    def _is_regular(self, verb: str) -> bool:
        """Return whether a verb is one word that takes the regular -ed, -ing and -er endings."""
        return verb.isalpha() and verb not in self._irregular

    def _synonyms_of_compound(self, word: str, sense: str, lookup_base: SynonymLookup) -> list[str]:
        """Return synonyms for a word made of two known words, such as `fetch_letter` for `getchar`.

        `lookup_base` gives the synonyms of each half. The first half is looked up in `sense` (VERB or NOUN), and the
        second as a noun. The list is empty if `word` cannot be split in this way.
        """
        for cut in range(3, len(word) - 2):
            head = word[:cut]
            tail = word[cut:]
            if head in self.entries and tail.removesuffix("s") in self.entries:
                pairs = zip(lookup_base(head, sense), lookup_base(tail, NOUN), strict=False)
                return [f"{first}_{second}" for first, second in pairs]
        return []


def _synonyms_in_sense(senses: Senses, sense: str) -> list[str]:
    """Return the synonyms for `sense` (VERB or NOUN) from the thesaurus entry `senses`.

    If the entry has none for that sense, the entry's first list of synonyms is returned instead.
    """
    if senses.get(sense):
        return senses[sense]
    return next(iter(senses.values()), [])


@cache
def _built_in_entries() -> dict[str, Senses]:
    return _parse_word_list(read_resource("perturb/words/thesaurus.txt").decode(), "The thesaurus")


def _parse_word_list(text: str, origin: str) -> dict[str, Senses]:
    """Parse lines such as `set: v assign | n collection` into a dict that maps each word to its synonyms by sense.

    That line gives `{"set": {"v": ["assign"], "n": ["collection"]}}`. Synonyms that are Python keywords are dropped.
    Raises InputError for a malformed line, and uses `origin` as the file's name in the message.
    """
    entries: dict[str, Senses] = {}
    for number, raw_line in enumerate(text.lower().splitlines(), 1):
        line = raw_line.partition("#")[0].strip()
        if not line:
            continue
        match = _ENTRY.fullmatch(line)
        if not match:
            raise InputError(
                f"{origin}, line {number}, reads {one_line(line, 40)!r}; "
                "write `word: choice choice`, in letters a to z."
            )
        headword = " ".join(re.split(r"[\s_]+", match["headword"]))
        senses = entries.setdefault(headword, {})
        for part in match["senses"].split("|"):
            words = _SYNONYM.findall(part)
            sense = _ANY_SENSE
            if len(words) > 1 and words[0] in (VERB, NOUN):
                sense = words.pop(0)
            senses.setdefault(sense, []).extend(word for word in words if not keyword.iskeyword(word))
    return entries
