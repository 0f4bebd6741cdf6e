"""Cleaning a change's own words of all that says nothing about the problem, or that an agent could look up."""

import re
from collections.abc import Iterable

_BOILERPLATE = re.compile(
    r"(?i)Merge (pull request|branch(es)?|remote-tracking branch|tag|commit|PR) .*|Merge \S+ into \S+|"
    r"See merge request .*|Merged in \S+ \(pull request.*|\(cherry.picked from .*|This reverts commit .*|Revert \".*|"
    r"Merge .*\binto\b.*|[\w-]+-(by|id|on|to|session): .*|#? ?Conflicts:|#\t.*|[-=~^*]{3,}|(\* )?\[pre-commit\.ci\b.*|"
    r"for more information, see .*|.*Generated with .*|(\* )?(fixup|squash)!.*"
)
_TICKET = r"(?:\b[\w./-]+(?=#))?(?:#|\bgh-)\d+\b|[:{](?:pr|issue|gh\w*)[:}]`[^`]*`|\[#?\d+\]\([^)]*\)|`#?\d+ <[^>]*>`_+"
_LINK = r"<?\bhttps?://(?!(?:[\w.-]*\.)?(?:example\.\w+|localhost)\b(?![^\s]*/(?:issues?|pulls?)/))[^\s)>`'\"]+>?"
_HASH = r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b"
_ONE = rf"(?:{_TICKET}|(?<![`'\"]){_LINK}|{_HASH})"
_SEVERAL = rf"{_ONE}(?:(?:[\s,]|\band\b)+{_ONE})*"
_LEAD = (
    r"\b(?:fix(?:es|ed|ing)?|clos(?:e[sd]?|ing)|resolve[sd]?|refs?|see(?: also)?|cc|related(?: to)?|issues?|pr)\b:?\s+"
)
# A reference that stands apart can simply go. One inside a sentence leaves words in its place.
_ASIDE = re.compile(
    rf"(?im)\s*\((?:{_LEAD})*{_SEVERAL}[^()]{{0,12}}\)|"
    rf"(?:^|(?<=[.,:;!]))[ \t]*(?:{_LEAD})*{_SEVERAL}(?=[\s.,:]*$|[.:] )[.:]?|"
    rf"[ ,]+(?:{_LEAD})+{_SEVERAL}(?=\.?$)"
)
_INLINE = re.compile(
    rf"(?i)(\b(?:by|in|from|of|to|around|with|since|when|for|after|at|than)\s+)?(?:\b(?:issue|pr|commit) )?{_SEVERAL}"
)
_THANKS = re.compile(
    r"(?i)\s*\(?\b(?:(?:many )?thanks|thank you|(?:reported|contributed|suggested|patch|written) by)\b"
    r".*?(?:\.(?=\s|$)|$)\)?"
)
_HANDLE = re.compile(r"[:{]user[:}]`[^`]*`|(?:\b(?:by|from|cc) @[\w-]+)|<?[\w.+-]+@(?!example\.)[\w-]+\.[a-z]{2,}>")
_CHORE = re.compile(
    r"(?i)([*-] )?(\w+(\(.*\))?: )?(wip|oops|clean ?up|lint\w*|typos?|format\w*|(pr )?(feedback|review)|nits?|"
    r"(add|update|fix|bump|apply|address|run|rework|improve|remove|move|use|more|tweak|adjust|simplify|clean)\w* "
    r"(\S+ ){0,3}(change ?logs?|changes|authors?|"
    r"tests?(_\w+)?|\S+[._](test|spec)|test ?cases?|docs?|docstrings?|documentation|typos?|lint\w*|"
    r"black|ruff|mypy|typing|format\w*|comments?|feedback|(review )?suggestions from code review|coverage|pre-commit)"
    r"(\.\w+)?( (entr(y|ies)|for|to|from|of|in|on|due)\b.{0,80})?)\.?"
)


def _in_its_place(reference: re.Match[str]) -> str:
    return reference[1] + ("a linked page" if "://" in reference[0] else "an earlier change") if reference[1] else ""


def cleaned(text: str, people: Iterable[str] = ()) -> str:
    lines = (line.rstrip() for line in text.splitlines() if not _BOILERPLATE.fullmatch(line.strip()))
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", "\n".join(lines))
    text = re.sub(
        r"\[([^\]\n]*[A-Za-z][^\]\n]*)\]\(http[^)]*\)|`([^`<\n]+) <http[^>]*>`_+", lambda link: link[1] or link[2], text
    )
    text = _THANKS.sub("", _HANDLE.sub("", re.sub(r"(?i)(thanks[^.\n]*)\n(?=\s*\S)", r"\1 ", text)) + "\n")
    text = _INLINE.sub(_in_its_place, _ASIDE.sub("", text))
    for person in (person for person in people if " " in person or not person.isascii()):
        text = re.sub(rf"(?:,? (?:by|from|with) )?{re.escape(person)}", "", text)
    text = re.sub(r"(?<![\w`])\(\s*\)|(?m:^[ \t*.,:-]+$)|(?<=\.) ?\.(?!\.)(?=\s|$)", "", text)
    text = re.sub(r"[:{](?:\w+:)?\w+[:}]`[~!]?([^`]+)`", r"`\1`", text).replace("``", "`").replace("`" * 2, "`" * 3)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)[ \t]+(?=\.?$)|(?<=\S) (?= \S)|^ (?=\S)", "", text)).strip()


def is_chore(paragraph: str) -> bool:
    return bool(_CHORE.fullmatch(" ".join(paragraph.split())))


def title_of(subject: str, body: str) -> str:
    """For a merge, the pull request's title where the message has it. Ids are made from this, so it must not change."""
    first = body.strip().partition("\n")[0]
    return first if subject.startswith("Merge ") and first and not first.startswith(("#", "Conflicts")) else subject
