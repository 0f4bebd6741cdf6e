"""Finding the lines, words and names that would reveal a fix, and so must stay out of the prompt."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from taskmine.prompts.prompt_checks import comparable_text
from taskmine.prompts.reading import old_source_text, parsed_edits
from taskmine.tasks.changes.change import Change

_MAX_LINES = 300
_MIN_LINE_CHARACTERS = 9
_COMMON_WORDS = {"self", "return", "not", "and", "for", "None", "True", "False", "else", "elif", "with"}
_STRING = re.compile(r"""("[^"]*"|'[^']*')""")
_STRING_WITH_PREFIX = re.compile(rf"[rfb]?{_STRING.pattern}")
# Matches an operator, a call, an index or an attribute, one of which is in any line that does some work.
_OPERATOR = re.compile(r"[-+*/=<>(\[.:]")
# Matches a private name of five characters or more, such as `_drain`.
_PRIVATE_NAME = re.compile(r"(?<!\w)_[A-Za-z]\w{3,}")
# Matches the names that prose would not use by chance: `parse_date(`, `OrderedDict` and `shlex.split(`.
_TECHNICAL_NAME = re.compile(r"\b[a-z]+_\w+(?=\()|\b[A-Z][a-z]+[A-Z]\w+|\b(?!self\b)[a-z]+\.\w+(?=\()")


@dataclass(frozen=True)
class FileStatements:
    """The lines of code in one source file before the fix (`old`) and after it (`new`).

    Comments, imports and signatures are left out.
    """

    old: list[str]
    new: list[str]


def distinctive_fix_lines(change: Change, files: Sequence[FileStatements]) -> list[str]:
    """Return the lines of code that a fix adds and that are too distinctive to appear in a prompt by chance.

    `files` has the lines of each changed source file, before and after the fix. At most 300 lines are returned.
    """
    old_source = comparable_text(old_source_text(change))
    lines = []
    for file in files:
        old_lines = set(file.old)
        for line in file.new:
            if line not in old_lines and _is_distinctive(line) and comparable_text(line) not in old_source:
                lines.append(line)
    return list(dict.fromkeys(lines))[:_MAX_LINES]


def _is_distinctive(line: str) -> bool:
    """Return whether a line of code is unlikely to appear in a prompt by chance.

    For example, `total += tax` is distinctive, but `x = 1` is too short and `return total` could be plain English.
    """
    code = _STRING_WITH_PREFIX.sub("", line)
    if len(re.findall(r"\w+", code)) < 2 or not _OPERATOR.search(code.rstrip(".,")):
        return False
    return len(comparable_text(line)) >= _MIN_LINE_CHARACTERS


def words_of_tiny_fix(files: Sequence[FileStatements], interface: str) -> list[str]:
    """Return the identifiers and keywords that would, together, give away a fix of one or two lines.

    Very short or common words, such as `x` and `self`, are left out. The list is empty if the fix is longer, or has too
    few words to recognise it by.

    `interface` is the part of the prompt that lists what the tests need. The list is also empty if `interface` already
    contains every word.
    """
    old_counts, new_counts = _count_statements(files)
    added = list(new_counts - old_counts)
    if len(added) > 2:
        return []
    code = _STRING.sub("", " ".join(added))
    words = set(re.findall(r"[A-Za-z_]\w{2,}", code)) - _COMMON_WORDS
    # One word alone says too little, unless that word is the whole statement.
    if len(words) < 2 and not words & {"break", "continue"}:
        return []
    if all(word in interface for word in words):
        return []
    return sorted(words)


def implementation_names(change: Change, files: Sequence[FileStatements], public_text: str) -> list[str]:
    """Return the names that would reveal how a fix works, such as `_drain`, `OrderedDict` and `shlex.split`.

    The names come from the code that the fix adds or removes. Names that occur in `public_text` are left out. The
    caller builds `public_text` from the tests' code and from the names and strings that the prompt must mention.
    """
    old_counts, new_counts = _count_statements(files)
    edited_code = " ".join([*(new_counts - old_counts), *(old_counts - new_counts)])
    names = {*_PRIVATE_NAME.findall(edited_code), *_TECHNICAL_NAME.findall(edited_code)}
    for edit in parsed_edits(change):
        for symbol in edit.old.symbols.keys() ^ edit.new.symbols.keys():
            names.update(part for part in symbol.split(".") if re.match(r"_[A-Za-z]", part))
    return sorted(name for name in names if name not in public_text)


def _count_statements(files: Sequence[FileStatements]) -> tuple[Counter[str], Counter[str]]:
    """Return two counters of how often each line of code occurs in `files`: one before the fix, and one after.

    All the files are counted together, so a line that only moved has the same count in both.
    """
    old_counts: Counter[str] = Counter()
    new_counts: Counter[str] = Counter()
    for file in files:
        old_counts.update(file.old)
        new_counts.update(file.new)
    return old_counts, new_counts
