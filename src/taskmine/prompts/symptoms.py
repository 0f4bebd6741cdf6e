"""What goes wrong today, in words, from the red run's messages and without the tests' code."""

import re
from collections.abc import Iterator

from taskmine.core.errors import one_line
from taskmine.tasks.records.evidence import Evidence

_MAX = 4
# These only say that something in the interface section is missing.
_ABSENT = re.compile(
    r"(ModuleNotFound|Import)Error|has no attribute|unexpected keyword|NoReverseMatch|KeyError|"
    r"is not a (function|constructor)|Cannot find module|does not provide an export|undefined: "
)
# How JavaScript's assertions, and Go's tests by custom, give the two values.
_COMPARISONS = (
    r"(?m)^Expected[\w ]*: +(?P<wanted>.+)\nReceived[\w ]*: +(?P<got>.+)",
    r"^\w*Error: expected (?P<got>[^…\n]+) to (?:be|(?:deeply |strictly )?equal) (?P<wanted>[^…\n]+?)( //.*)?(\n|$)",
    r"^\S+_test\.go:\d+: .*\bgot:? (?P<got>.+?)[,;]? (?:want(?:ed)?|expected):? (?P<wanted>.+)",
    r"^\S+_test\.go:\d+: .*\b(?:want(?:ed)?|[Ee]xpected):? (?P<wanted>.+?)[,;]? (?:but )?got:? (?P<got>.+)",
)


def _code(text: str) -> str:
    return f"`{one_line(text, 160)}`"


def _describe(message: str) -> str | None:
    first = message.strip().partition("\n")[0].removeprefix("AssertionError: ").removeprefix("Failed: ")
    if found := re.match(
        r"DID NOT (?:RAISE|WARN)\W*(?:<class ')?(?:\w+\.)*(\w+Error|\w+Warning|\w*Exception)|"
        r"(\w+) not (?:raised|triggered)",
        first,
    ):
        return f"No `{found[1] or found[2]}` is raised where one is expected."
    if found := re.search(r"Couldn't find (.+?) in (?:the following )?response", first):
        return f"A response lacks {_code(found[1])}."
    if found := re.fullmatch(r"assert (.+?) (==|is) (.+)|(?:\w+ differ: )?(.+?) != (.+)", first):
        got, wanted = (found[1], found[3]) if found[1] else (found[4], found[5])
        call = re.search(rf"(?m)^ \+  where {re.escape(got)} = (\w+\(.*\))$", message)
        if call:
            return f"{_code(call[1])} gives {_code(got)}, not {_code(wanted)}."
        telling = len(got + wanted) > 16 and not re.search(r"\.\.\.|\[\d+ chars\]", first)
        return f"Two values differ that should not: {_code(got)} and {_code(wanted)}." if telling else None
    if found := next(filter(None, (re.search(pattern, message) for pattern in _COMPARISONS)), None):
        got, wanted = found["got"], found["wanted"]
        return f"A result is {_code(got)}, and should be {_code(wanted)}." if len(got + wanted) > 16 else None
    if re.match(r"[\w.]+(Error|Exception|Warning|Exist)\b.*: \S", first):
        return f"It raises {_code(first)}."
    return "It never finishes." if "stall limit" in first else None


def symptoms(evidence: Evidence) -> list[str]:
    def described() -> Iterator[str | None]:
        keys = [key for need in evidence.needs for key in need.keys]
        for red in evidence.red:
            if not (_ABSENT.search(red.message) and any(key in red.message for key in keys)):
                yield _describe(red.message)

    return list(dict.fromkeys(filter(None, described())))[:_MAX]
