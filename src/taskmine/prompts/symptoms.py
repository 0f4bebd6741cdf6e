"""Turning the failure messages of a task's tests into sentences for its prompt, without revealing the tests' code."""

import re

from taskmine.core.errors import one_line
from taskmine.tasks.records.evidence import Evidence

_MAX_SYMPTOMS = 4
_MIN_VALUES_CHARACTERS = 17  # Two shorter values, such as `1` and `2`, say nothing without their test.
# Matches the errors that only say that something does not exist, such as "module 'm' has no attribute 'f'".
_ABSENCE = re.compile(
    r"(ModuleNotFound|Import)Error|has no attribute|unexpected keyword|NoReverseMatch|KeyError|"
    r"is not a (function|constructor)|Cannot find module|does not provide an export|undefined: "
)
# Matches pytest's "DID NOT RAISE <class 'a.ValidationError'>" and unittest's "ValueError not raised".
_NOT_RAISED = re.compile(
    r"DID NOT (?:RAISE|WARN)\W*(?:<class ')?(?:\w+\.)*(?P<pytest>\w+Error|\w+Warning|\w*Exception)|"
    r"(?P<unittest>\w+) not (?:raised|triggered)"
)
# Matches Django's "Couldn't find 'Overdue' in response".
_NOT_IN_RESPONSE = re.compile(r"Couldn't find (.+?) in (?:the following )?response")
# Matches pytest's "assert 1 == 2".
_PYTEST_COMPARISON = re.compile(r"assert (?P<got>.+?) (==|is) (?P<wanted>.+)")
# Matches unittest's "1 != 2" and "Lists differ: [1] != [2]".
_UNITTEST_COMPARISON = re.compile(r"(?:\w+ differ: )?(?P<got>.+?) != (?P<wanted>.+)")
# Matches the marks of a value that the test runner cut short: "..." and "[120 chars]".
_SHORTENED_VALUE = re.compile(r"\.\.\.|\[\d+ chars\]")
_OTHER_COMPARISONS = (
    # Matches Jest's "Expected: 2", followed by the line "Received: 1".
    re.compile(r"(?m)^Expected[\w ]*: +(?P<wanted>.+)\nReceived[\w ]*: +(?P<got>.+)"),
    # Matches Chai's and Vitest's "AssertionError: expected 1 to equal 2".
    re.compile(
        r"^\w*Error: expected (?P<got>[^…\n]+) to (?:be|(?:deeply |strictly )?equal) (?P<wanted>[^…\n]+?)( //.*)?(\n|$)"
    ),
    # Matches the custom of Go's tests, "a_test.go:12: got 1, want 2".
    re.compile(r"^\S+_test\.go:\d+: .*\bgot:? (?P<got>.+?)[,;]? (?:want(?:ed)?|expected):? (?P<wanted>.+)"),
    # Matches the other order, "a_test.go:12: expected 2, but got 1".
    re.compile(r"^\S+_test\.go:\d+: .*\b(?:want(?:ed)?|[Ee]xpected):? (?P<wanted>.+?)[,;]? (?:but )?got:? (?P<got>.+)"),
)
# Matches an exception with a message, such as "ZeroDivisionError: division by zero".
_EXCEPTION = re.compile(r"[\w.]+(Error|Exception|Warning|Exist)\b.*: \S")


def describe_symptoms(evidence: Evidence) -> list[str]:
    """Return up to four distinct sentences on how a task's tests fail before the fix, such as "It never finishes."

    An error about a missing name is skipped if the fix adds that name. The prompt lists such names separately.
    """
    needed_keys: list[str] = []
    for need in evidence.needs:
        needed_keys += need.keys
    sentences = []
    for red in evidence.red:
        if _ABSENCE.search(red.message) and any(key in red.message for key in needed_keys):
            continue
        if sentence := _describe_failure(red.message):
            sentences.append(sentence)
    return list(dict.fromkeys(sentences))[:_MAX_SYMPTOMS]


def _describe_failure(message: str) -> str | None:
    """Turn a test's failure message into a sentence for a prompt, such as "A result is `X`, and should be `Y`."

    Return None if the message is not recognised, or would mean nothing to a reader who cannot see the test.
    """
    first_line = message.strip().partition("\n")[0].removeprefix("AssertionError: ").removeprefix("Failed: ")
    if match := _NOT_RAISED.match(first_line):
        return f"No `{match['pytest'] or match['unittest']}` is raised where one is expected."
    if match := _NOT_IN_RESPONSE.search(first_line):
        return f"A response lacks {_as_code(match[1])}."
    for pattern in (_PYTEST_COMPARISON, _UNITTEST_COMPARISON):
        if match := pattern.fullmatch(first_line):
            return _describe_python_comparison(match, message)
    for pattern in _OTHER_COMPARISONS:
        if match := pattern.search(message):
            if len(match["got"] + match["wanted"]) < _MIN_VALUES_CHARACTERS:
                return None
            return f"A result is {_as_code(match['got'])}, and should be {_as_code(match['wanted'])}."
    if _EXCEPTION.match(first_line):
        return f"It raises {_as_code(first_line)}."
    if "stall limit" in first_line:
        return "It never finishes."
    return None


def _describe_python_comparison(comparison: re.Match[str], message: str) -> str | None:
    """Turn a failed pytest or unittest comparison into a sentence, such as "`add(2, 3)` gives `-1`, not `5`."

    `comparison` is a regex match on the first line of the failure `message`, with the groups `got` and `wanted`. Return
    None if the message names no call, and the values are too short to mean anything or were cut off.
    """
    got = comparison["got"]
    wanted = comparison["wanted"]
    # pytest says where a value came from in a line such as " +  where -1 = add(2, 3)".
    call = re.search(rf"(?m)^ \+  where {re.escape(got)} = (\w+\(.*\))$", message)
    if call:
        return f"{_as_code(call[1])} gives {_as_code(got)}, not {_as_code(wanted)}."
    if len(got + wanted) < _MIN_VALUES_CHARACTERS or _SHORTENED_VALUE.search(comparison[0]):
        return None
    # unittest's assertEqual takes its values in either order, so the sentence does not say which one is right.
    return f"Two values differ that should not: {_as_code(got)} and {_as_code(wanted)}."


def _as_code(text: str) -> str:
    """Return text on one line, shortened and in backticks."""
    return f"`{one_line(text, 160)}`"
