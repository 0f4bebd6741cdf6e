"""A first prompt, from a change's commit messages."""

import re
from collections.abc import Sequence

_BOILERPLATE = re.compile(
    r"(?i)Merge (pull request|branch|remote-tracking branch|tag|commit|PR) .*|Merge \S+ into \S+|"
    r"See merge request .*|Merged in \S+ \(pull request.*|\(cherry.picked from .*|This reverts commit .*|"
    r"[\w-]+-(by|id|on|to): .*|(fix(es)?|close[sd]?|resolves?|refs?|see|cc|issue|pr):?( (\S*#\d+|\S+://\S+),?)+\.?|"
    r"#? ?Conflicts:|#\t.*|-{3,}|(\* )?\[pre-commit\.ci\].*|for more information, see .*"
)
# An agent could look any of these up, and they say nothing about the problem.
_POINTERS = re.compile(
    r"\s*\((?:(?:fix(?:es)?|closes?|refs?|see|gh)[ :-]*)?[#!]?\d+(?:, ?#\d+)*\)(?=[ .]*$)|\s*\(?(?<![\w&/])#\d+\b\)?|"
    r"\s*<?\bhttps?://\S*(?:git|jira|/issues?/|/pulls?/|/commits?/|/merge_requests/|/browse/)\S*|"
    r"\s*\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b",
    re.IGNORECASE,
)
_CHORE = re.compile(
    r"(?i)(\* )?((fixup|squash)!.*|wip|(add|update|fix|bump|apply|address|run)\w* (\w+ ){0,2}"
    r"(change ?log|authors|tests?|docs?|typos?|lint\w*|black|format\w*|(review )?comments|feedback)(\.\w+| entry)?)\.?"
)
_MAX_LENGTH = 6000


def _cleaned(message: str) -> str:
    lines = (line.rstrip() for line in message.splitlines() if not _BOILERPLATE.fullmatch(line.strip()))
    kept = (_POINTERS.sub("", line) for line in lines)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", "", "\n".join(kept))).strip()


def title_of(subject: str, body: str) -> str:
    if subject.startswith("Merge") and _BOILERPLATE.fullmatch(subject):
        return _cleaned(body).partition("\n")[0] or subject
    return subject


def draft(messages: Sequence[str]) -> str:
    """Each paragraph once, without merge boilerplate, trailers, hashes, tracker links and chores."""
    paragraphs: dict[str, str] = {}
    for paragraph in (paragraph for message in messages for paragraph in _cleaned(message).split("\n\n")):
        if paragraph and not (paragraphs and _CHORE.fullmatch(paragraph)):
            paragraphs.setdefault(re.sub(r"\W+", "", paragraph.lower()), paragraph)
    text = "\n\n".join(paragraphs.values())[:_MAX_LENGTH]
    return f"{text}\n" if text else ""


def warnings(prompt: str) -> tuple[str, ...]:
    words = len(re.findall(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+", prompt))
    return ("thin_prompt: The commit messages say too little; write a prompt.",) if words < 4 else ()
