"""Cleaning up commit messages and changelog entries so that they can be used in a prompt.

Boilerplate is removed because it says nothing about the problem. Ticket numbers, links, commit hashes and people's
names are removed because each could lead an agent to the real fix.
"""

import re
from collections.abc import Iterable

# Matches a whole line that a tool wrote, such as "Merge pull request #7 from a/b" or "Signed-off-by: NAME".
_BOILERPLATE = re.compile(
    r"(?i)Merge (pull request|branch(es)?|remote-tracking branch|tag|commit|PR) .*|Merge \S+ into \S+|"
    r"See merge request .*|Merged in \S+ \(pull request.*|\(cherry.picked from .*|This reverts commit .*|Revert \".*|"
    r"Merge .*\binto\b.*|[\w-]+-(by|id|on|to|session): .*|#? ?Conflicts:|#\t.*|[-=~^*]{3,}|(\* )?\[pre-commit\.ci\b.*|"
    r"for more information, see .*|.*Generated with .*|(\* )?(fixup|squash)!.*"
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
# Matches "[the guide](http://...)" and "`the guide <http://...>`_", and captures "the guide".
_LABELLED_LINK = re.compile(
    r"\[(?P<markdown>[^\]\n]*[A-Za-z][^\]\n]*)\]\(http[^)]*\)|`(?P<rst>[^`<\n]+) <http[^>]*>`_+"
)

# Matches "#12", "org/repo#12", "gh-12", ":pr:`12`", "[#12](...)" and "`#12 <...>`_".
_TICKET = r"(?:\b[\w./-]+(?=#))?(?:#|\bgh-)\d+\b|[:{](?:pr|issue|gh\w*)[:}]`[^`]*`|\[#?\d+\]\([^)]*\)|`#?\d+ <[^>]*>`_+"
# Matches a URL, except one such as "http://example.com/a" or "http://localhost", which is part of the problem.
_LINK = r"<?\bhttps?://(?!(?:[\w.-]*\.)?(?:example\.\w+|localhost)\b(?![^\s]*/(?:issues?|pulls?)/))[^\s)>`'\"]+>?"
# Matches "1a2b3c4", but neither "12345678" nor "defaced".
_COMMIT_HASH = r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b"
# A link in quotes or backticks is an example and not a reference.
_REFERENCE = rf"(?:{_TICKET}|(?<![`'\"]){_LINK}|{_COMMIT_HASH})"
# Matches one reference or a list of them, such as "#1, #2 and #3".
_REFERENCES = rf"{_REFERENCE}(?:(?:[\s,]|\band\b)+{_REFERENCE})*"
# Matches a word that introduces a reference, such as "Fixes " or "see also: ".
_INTRODUCTION = (
    r"\b(?:fix(?:es|ed|ing)?|clos(?:e[sd]?|ing)|resolve[sd]?|refs?|see(?: also)?|cc|related(?: to)?|issues?|pr)\b:?\s+"
)
# Matches references that stand apart from a sentence: " (see #3)", "Fixes #3." or a final ", closes #3".
_SEPARATE_REFERENCES = re.compile(
    rf"(?im)\s*\((?:{_INTRODUCTION})*{_REFERENCES}[^()]{{0,12}}\)|"
    rf"(?:^|(?<=[.,:;!]))[ \t]*(?:{_INTRODUCTION})*{_REFERENCES}(?=[\s.,:]*$|[.:] )[.:]?|"
    rf"[ ,]+(?:{_INTRODUCTION})+{_REFERENCES}(?=\.?$)"
)
# Matches references inside a sentence, such as the "in commit 1a2b3c4" of "Broken in commit 1a2b3c4 by mistake".
_INLINE_REFERENCES = re.compile(
    r"(?i)(?P<preposition>\b(?:by|in|from|of|to|around|with|since|when|for|after|at|than)\s+)?"
    rf"(?:\b(?:issue|pr|commit) )?{_REFERENCES}"
)

# Matches a line that ends in the middle of a sentence of thanks, such as "Thanks to NAME for\n".
_WRAPPED_THANKS = re.compile(r"(?i)(thanks[^.\n]*)\n(?=\s*\S)")
# Matches "Thanks NAME for the PR." and "(reported by NAME)", to the end of the sentence.
_THANKS = re.compile(
    r"(?i)\s*\(?\b(?:(?:many )?thanks|thank you|(?:reported|contributed|suggested|patch|written) by)\b"
    r".*?(?:\.(?=\s|$)|$)\)?"
)
# Matches ":user:`kim`", "by @kim" and "<kim@corp.invalid>".
_USER_HANDLE = re.compile(
    r"[:{]user[:}]`[^`]*`|(?:\b(?:by|from|cc) @[\w-]+)|<?[\w.+-]+@(?!example\.)[\w-]+\.[a-z]{2,}>"
)

# Matches what the removals leave behind: empty brackets, a line of punctuation alone, or a second full stop.
_STRAY_PUNCTUATION = re.compile(r"(?<![\w`])\(\s*\)|(?m:^[ \t*.,:-]+$)|(?<=\.) ?\.(?!\.)(?=\s|$)")
# Matches spaces at the end of a line or before its full stop, a doubled space, and one space that starts a line.
_STRAY_SPACE = re.compile(r"(?m)[ \t]+(?=\.?$)|(?<=\S) (?= \S)|^ (?=\S)")
# Matches a Sphinx role such as ":meth:`~Cart.total`", and captures "Cart.total".
_SPHINX_ROLE = re.compile(r"[:{](?:\w+:)?\w+[:}]`[~!]?([^`]+)`")
# Matches a whole note on housekeeping, such as "wip", "* Fix typo", "docs: update changelog" or "Add tests for X".
_CHORE = re.compile(
    r"(?i)([*-] )?(\w+(\(.*\))?: )?(wip|oops|clean ?up|lint\w*|typos?|format\w*|(pr )?(feedback|review)|nits?|"
    r"(add|update|fix|bump|apply|address|run|rework|improve|remove|move|use|more|tweak|adjust|simplify|clean)\w* "
    r"(\S+ ){0,3}(change ?logs?|changes|authors?|"
    r"tests?(_\w+)?|\S+[._](test|spec)|test ?cases?|docs?|docstrings?|documentation|typos?|lint\w*|"
    r"black|ruff|mypy|typing|format\w*|comments?|feedback|(review )?suggestions from code review|coverage|pre-commit)"
    r"(\.\w+)?( (entr(y|ies)|for|to|from|of|in|on|due)\b.{0,80})?)\.?"
)


def clean_text(text: str, people: Iterable[str] = ()) -> str:
    """Return a commit message or other text, cleaned up for use in a prompt.

    Boilerplate such as "Signed-off-by" lines is removed, along with thanks, ticket numbers, links and commit hashes.
    The names in `people` are removed too, except one-word ASCII names. Inline reStructuredText markup is converted to
    Markdown.
    """
    lines = [line.rstrip() for line in text.splitlines() if not _BOILERPLATE.fullmatch(line.strip())]
    text = _CONTROL_CHARACTER.sub("", "\n".join(lines))
    text = _LABELLED_LINK.sub(lambda link: link["markdown"] or link["rst"], text)
    text = _remove_credits(text)
    text = _SEPARATE_REFERENCES.sub("", text)
    text = _INLINE_REFERENCES.sub(_words_in_place_of, text)
    text = _remove_names(text, people)
    text = _STRAY_PUNCTUATION.sub("", text)
    text = _as_markdown(text)
    text = _STRAY_SPACE.sub("", text)
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def is_chore(paragraph: str) -> bool:
    """Return whether a paragraph only notes housekeeping, such as "Update changelog" or "Fix typo"."""
    return bool(_CHORE.fullmatch(" ".join(paragraph.split())))


def _remove_credits(text: str) -> str:
    """Return text without sentences of thanks, and without credits such as "by @kim" or "<kim@corp.invalid>"."""
    text = _WRAPPED_THANKS.sub(r"\1 ", text)
    text = _USER_HANDLE.sub("", text)
    return _THANKS.sub("", text + "\n")


def _words_in_place_of(reference: re.Match[str]) -> str:
    """Return neutral words to replace `reference`, a regex match on a ticket number, commit hash or link.

    For example, "in commit 1a2b3c4" becomes "in an earlier change". The result is "" unless the match starts with a
    preposition such as "in".
    """
    preposition = reference["preposition"]
    if not preposition:
        return ""
    if "://" in reference[0]:
        return f"{preposition}a linked page"
    return f"{preposition}an earlier change"


def _remove_names(text: str, people: Iterable[str]) -> str:
    """Remove the names in `people` from `text`. A one-word ASCII name stays, since it may be an ordinary word."""
    for person in people:
        if " " in person or not person.isascii():
            text = re.sub(rf"(?:,? (?:by|from|with) )?{re.escape(person)}", "", text)
    return text


def _as_markdown(text: str) -> str:
    """Return text with Sphinx roles and reStructuredText's double backticks turned into Markdown's single backticks."""
    text = _SPHINX_ROLE.sub(r"`\1`", text)
    # Halving the pairs also turns a fence of three backticks into two, so the second step puts fences back.
    return text.replace("``", "`").replace("``", "```")
