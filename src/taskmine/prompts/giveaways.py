"""Finding the lines, words and names of a fix that would give it away if a prompt held them."""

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
    """The lines of one changed source file that do something, before and after the fix."""

    old: list[str]
    new: list[str]


def distinctive_fix_lines(change: Change, files: Sequence[FileStatements]) -> list[str]:
    """Return the new lines of a fix that are distinctive enough that a prompt would not hold them by chance."""
    old_source = comparable_text(old_source_text(change))
    lines = []
    for file in files:
        old_lines = set(file.old)
        for line in file.new:
            if line not in old_lines and _is_distinctive(line) and comparable_text(line) not in old_source:
                lines.append(line)
    return list(dict.fromkeys(lines))[:_MAX_LINES]


def _is_distinctive(line: str) -> bool:
    """Return whether a line is long enough and, apart from its strings, has two words and an operator."""
    code = _STRING_WITH_PREFIX.sub("", line)
    if len(re.findall(r"\w+", code)) < 2 or not _OPERATOR.search(code.rstrip(".,")):
        return False
    return len(comparable_text(line)) >= _MIN_LINE_CHARACTERS


def words_of_tiny_fix(files: Sequence[FileStatements], interface: str) -> list[str]:
    """Return the words of a fix of one or two lines, where to name them all is to give the fix away.

    The list is empty for a larger fix, and if the prompt's `interface` section has to name them all anyway.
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
    """Return the names that a fix adds, removes or calls, and that would tell a reader how the fix works.

    A name in `public_text`, which is the prompt's interface section and the tests' code, is left out.
    """
    old_counts, new_counts = _count_statements(files)
    edited_code = " ".join([*(new_counts - old_counts), *(old_counts - new_counts)])
    names = {*_PRIVATE_NAME.findall(edited_code), *_TECHNICAL_NAME.findall(edited_code)}
    for edit in parsed_edits(change):
        for symbol in edit.old.symbols.keys() ^ edit.new.symbols.keys():
            names.update(part for part in symbol.split(".") if re.match(r"_[A-Za-z]", part))
    return sorted(name for name in names if name not in public_text)


def _count_statements(files: Sequence[FileStatements]) -> tuple[Counter[str], Counter[str]]:
    """Count each statement over all the files, before and after the fix, so that a moved statement is no change."""
    old_counts: Counter[str] = Counter()
    new_counts: Counter[str] = Counter()
    for file in files:
        old_counts.update(file.old)
        new_counts.update(file.new)
    return old_counts, new_counts
