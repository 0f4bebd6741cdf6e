"""Checking a prompt for three faults: it leaks the answer, it says too little, or it omits what the tests need.

The checks compare a prompt in English or Chinese with the task's `Evidence`, which holds facts about its fix and tests.
They read no file and call no model.
"""

import re
from collections.abc import Iterable

from taskmine.core.errors import one_line
from taskmine.tasks.records.evidence import Evidence, Need

INTERFACE_HEADING = "The result must provide:"
SYMPTOMS_HEADING = "What goes wrong today:"

_ENOUGH_WORDS = 7
_MAX_KEYS_LISTED = 4
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # These are the Japanese, Chinese and Korean characters.
_PLAIN_PUNCTUATION = str.maketrans("'“”‘’（），：", '"""""(),:')  # noqa: RUF001
# Matches the words that say nothing about a particular problem, such as each word of "Please fix the bug".
_FILLER = re.compile(
    r"an?|the|and|or|of|to|in|on|for|with|by|from|at|as|is|are|be|its?|this|that|so|we|i|you|should|must|please|now|"
    r"fix(e[sd]|ing)?|bugs?|issues?|problem|error|code|tests?|add(s|ed)?|(update|change|improve)[sd]?|minor|small|some|"
    r"more|new|makes?|works?|feat|chore|refactor|wip|merge|pull|request|branch"
)
# Matches the same kind of word in Chinese: fix, problem, error, update, add, test, code, please and so on.
_CJK_FILLER = re.compile("修复|修正|修改|问题|错误|更新|添加|增加|测试|代码|一下|一些|这个|一个|请|了|的")
# Matches the words that describe an edit to code, as in "Use X instead of Y" or "Remove the call".
_EDIT_WORDS = re.compile(
    r"(?i)\b(us(e[sd]?|ing)|chang(e[sd]?|ing)|replac\w+|remov\w+|switch\w*|call(s|ing)?|catch\w*|move[sd]?|"
    r"instead of)\b"
)
# Matches text that puts calls in order, such as "flush after `write()` and before `close()`".
_ORDER_OF_CALLS = re.compile(r"(?s)\b(before|after) `?[\w.]+\(\).*\b(before|after) `?[\w.]+\(\)")
# Matches a line that starts a diff or a hunk, such as `@@ -1,3 +1,4 @@`.
_DIFF_HEADER = re.compile(r"(?m)^(diff --git |@@ -\d+(,\d+)? \+\d+)")


def prompt_faults(prompt: str, evidence: Evidence, commit: str | None = None) -> list[str]:
    """Return a warning for each fault of a prompt, or an empty list if it has none.

    There are three faults: the prompt leaks the answer, says too little, or omits a name or string that the tests need.
    `commit` is the hash of the fix's commit, which the prompt must not mention.
    """
    faults = []
    if leaked := find_leak(prompt, evidence, commit):
        faults.append(f"leak: The prompt holds {leaked}; reword it.")
    return faults + omissions(prompt, evidence)


def omissions(prompt: str, evidence: Evidence) -> list[str]:
    """Return a warning if a prompt says too little, and another if it lacks a name or text that the tests need."""
    warnings = []
    if count_informative_words(prompt) < _ENOUGH_WORDS:
        warnings.append("thin_prompt: The prompt says too little to work from; write more.")
    if needs := missing_needs(prompt, evidence):
        warnings.append(f"missing_interface: The tests need {_list_keys(needs)}; say so in the prompt.")
    return warnings


def find_leak(text: str, evidence: Evidence, commit: str | None = None) -> str | None:
    """Return a phrase such as "a diff" for the first thing in `text` that gives the answer away, or None.

    These give the answer away:

    - `commit`, the hash of the fix's commit
    - a diff, or a distinctive line of the fix
    - a hidden test's name
    - one assertion, or any three lines, from the hidden tests
    """
    if commit and commit[:7] in text:
        return "the fix's commit"
    if _DIFF_HEADER.search(text):
        return "a diff"
    for name in evidence.test_names:
        if _has_word(text, name):
            return f"the name of the hidden test {name}"
    comparable = comparable_text(text)
    for line in evidence.fix_lines:
        if comparable_text(line) in comparable:
            return f"the fix's line `{one_line(line, 60)}`"
    # A line or two of a test may be a fair example of use, but an assertion is the answer.
    quoted_lines = [line for line in evidence.test_lines if comparable_text(line) in comparable]
    if len(quoted_lines) > 2 or any("assert" in line for line in quoted_lines):
        return f"the hidden test's line `{one_line(quoted_lines[-1], 60)}`"
    return None


def missing_needs(prompt: str, evidence: Evidence) -> list[Need]:
    """Return the items of `evidence.needs` that `prompt` omits. Each item is a name or string that the tests need."""
    comparable = comparable_text(prompt)
    missing = []
    for need in evidence.needs:
        if need.kind == "text":
            is_given = all(comparable_text(key) in comparable for key in need.keys)
        else:
            is_given = all(_has_word(prompt, key) for key in need.keys)
        if not is_given:
            missing.append(need)
    return missing


def count_informative_words(prompt: str) -> int:
    """Count the distinct words in a prompt, ignoring filler such as "please", "fix" and "the".

    Two distinct Chinese, Japanese or Korean characters count as one word. The generated sections "The result must
    provide:" and "What goes wrong today:" are not counted, since they only help a reader who already knows what the
    change is about.
    """
    text = prompt.partition(INTERFACE_HEADING)[0].partition(f"{SYMPTOMS_HEADING}\n- ")[0].lower()
    characters = set(re.findall(f"[{_CJK}]", _CJK_FILLER.sub("", text)))
    words = {word for word in re.findall(rf"[^\W{_CJK}]+", text) if not _FILLER.fullmatch(word)}
    return len(words) + len(characters) // 2


def spells_out_the_fix(paragraph: str, evidence: Evidence) -> bool:
    """Return whether a paragraph seems to say how the fix works, which a prompt must not do.

    Commit messages often do, for example by naming a private function of the fix. This is a rough heuristic. It is
    therefore used only on automatically drafted prompts, and not on prompts that somebody wrote with care.
    """
    if evidence.fix_words and all(_has_word(paragraph.lower(), word.lower()) for word in evidence.fix_words):
        return True
    if _ORDER_OF_CALLS.search(paragraph):
        return True
    inner_names = [name for name in evidence.inner_names if _has_word(paragraph, name)]
    if any(name.startswith("_") for name in inner_names):
        return True
    return bool(inner_names and _EDIT_WORDS.search(paragraph))


def doubts_about_draft(prompt: str, evidence: Evidence, subject: str) -> list[str]:
    """Return a list with one warning if a drafted prompt needs a person's review, or else an empty list.

    A draft needs review if it may reveal how the fix works, or may be incomplete. For example, the draft may be too
    short for the size of the fix. `subject` is the first line of the commit's message.
    """
    description = prompt.partition(SYMPTOMS_HEADING)[0].partition(INTERFACE_HEADING)[0]
    if any(spells_out_the_fix(paragraph, evidence) for paragraph in description.split("\n\n")):
        return ["doubtful_draft: The draft may say how the fix is done; see that it only says what is wanted."]
    # A larger fix needs a longer description: one more word for every three lines, up to ten more words.
    expected_words = _ENOUGH_WORDS + min(len(evidence.fix_lines), 30) // 3
    if evidence.changed_expectations:
        reason = f"The fix changes what {evidence.changed_expectations[0]} expects"
    elif evidence.changelog_entries > 2 or subject.startswith("Revert"):
        reason = "The commit bundles or reverts other changes"
    elif _ENOUGH_WORDS <= count_informative_words(prompt) < expected_words:
        reason = "The draft is short for a fix of this size"
    else:
        return []
    return [f"doubtful_draft: {reason}; see that the prompt says all that the tests need."]


def with_interface(text: str, needs: Iterable[Need]) -> str:
    """Return a finished prompt: `text`, followed by a section headed "The result must provide:".

    That section lists `needs`, the names and exact strings that the tests rely on. It is left out if there are none.
    """
    sections = []
    if text.strip():
        sections.append(text.strip())
    if items := dict.fromkeys(f"- {need.statement}" for need in needs):
        sections.append("\n".join([INTERFACE_HEADING, *items]))
    return "\n\n".join(sections) + "\n"


def comparable_text(text: str) -> str:
    """Return text with no white space and one style of quotes and brackets, so that a retyped line still matches."""
    return "".join(text.split()).translate(_PLAIN_PUNCTUATION)


def _has_word(text: str, word: str) -> bool:
    """Return whether `word` occurs in `text` with no ASCII letter, digit or underscore directly before or after it.

    So `total` is not found in `subtotal`, but it is found between two Chinese characters.
    """
    return word in text and bool(re.search(rf"(?<![A-Za-z0-9_]){re.escape(word)}(?![A-Za-z0-9_])", text))


def _list_keys(needs: list[Need]) -> str:
    """Format the names and strings in `needs` for a warning, as in "`total`, `limit`".

    Only the first four are listed, followed by "and more" if there are others.
    """
    keys: dict[str, None] = {}
    for need in needs:
        keys.update(dict.fromkeys(need.keys))
    listing = ", ".join(f"`{one_line(key, 40)}`" for key in list(keys)[:_MAX_KEYS_LISTED])
    if len(keys) > _MAX_KEYS_LISTED:
        return f"{listing} and more"
    return listing
