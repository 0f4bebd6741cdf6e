import builtins
import keyword
import re

from taskmine.perturb.name_generator import NameGenerator
from taskmine.perturb.thesaurus import Thesaurus


def test_new_names_keep_their_style_and_stay_related():
    names = ["get_user", "UserCount", "USER_ID", "_users", "getUserCount", "loaded_rows", "OrderedSet"]
    generator = NameGenerator(Thesaurus(), 1, names)
    new = [generator.rename(name, name.startswith("get"), lambda new: True) for name in names]
    shapes = [
        r"[a-z]+(_[a-z]+)+",
        r"([A-Z][a-z]+){2,}",
        r"[A-Z]+(_[A-Z]+)+",
        r"_[a-z_]+s",
        r"[a-z]+([A-Z][a-z]+)+",
        r"[a-z]+ed_[a-z_]+s",
        r"\w+",
    ]
    assert all(map(re.fullmatch, shapes, new)) and not set(new) & set(names)
    user = new[0].partition("_")[2]
    assert all(user[:-1] in name.lower() for name in new[:5]) and "Assign" not in new[6]


def test_the_thesaurus_has_no_keyword_builtin_or_antonym():
    entries = Thesaurus().entries
    choices = {word: {choice for sense in senses.values() for choice in sense} for word, senses in entries.items()}
    assert len(entries) > 1500
    for word, synonyms in choices.items():
        assert not synonyms & {word, *keyword.kwlist, *dir(builtins), f"un{word}", f"de{word}", f"dis{word}"}
    for one, other in (("min", "max"), ("start", "end"), ("open", "close"), ("encode", "decode"), ("first", "last")):
        assert not choices[one] & (choices[other] | {other})
