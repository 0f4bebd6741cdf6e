"""The three faults of a prompt: it leaks, it is too thin, or the tests need what it does not give. Pure functions."""

import re

from taskmine.core.errors import one_line
from taskmine.tasks.records.evidence import Evidence, Need

INTERFACE_HEADING = "The result must provide:"
SYMPTOMS_HEADING = "What goes wrong today:"
ENOUGH_WORDS = 7

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_FILLER = re.compile(
    r"an?|the|and|or|of|to|in|on|for|with|by|from|at|as|is|are|be|its?|this|that|so|we|i|you|should|must|please|now|"
    r"fix(e[sd]|ing)?|bugs?|issues?|problem|error|code|tests?|add(s|ed)?|(update|change|improve)[sd]?|minor|small|some|"
    r"more|new|makes?|works?|feat|chore|refactor|wip|merge|pull|request|branch"
)
_EDIT_WORDS = re.compile(
    r"(?i)\b(us(e[sd]?|ing)|chang(e[sd]?|ing)|replac\w+|remov\w+|switch\w*|call(s|ing)?|catch\w*|move[sd]?|"
    r"instead of)\b"
)
_CJK_FILLER = re.compile("修复|修正|修改|问题|错误|更新|添加|增加|测试|代码|一下|一些|这个|一个|请|了|的")


def compact(text: str) -> str:
    """Text as it compares whatever its spacing and quotes."""
    return "".join(text.split()).translate(str.maketrans("'“”‘’（），：", '"""""(),:'))  # noqa: RUF001


def _has_word(text: str, word: str) -> bool:
    """Only ASCII letters join a name, so one is also found between Chinese characters."""
    return word in text and bool(re.search(rf"(?<![A-Za-z0-9_]){re.escape(word)}(?![A-Za-z0-9_])", text))


def telling_words(prompt: str) -> int:
    """How many different words say something. Two Chinese or Japanese characters count as one."""
    # A test's failure, without the test, only helps a reader who already knows what the change is about.
    text = prompt.partition(INTERFACE_HEADING)[0].partition(f"{SYMPTOMS_HEADING}\n- ")[0].lower()
    characters = set(re.findall(f"[{_CJK}]", _CJK_FILLER.sub("", text)))
    words = {word for word in re.findall(rf"[^\W{_CJK}]+", text) if not _FILLER.fullmatch(word)}
    return len(words) + len(characters) // 2


def leak(text: str, evidence: Evidence, commit: str | None = None) -> str | None:
    """What the text gives away, if anything."""
    flat = compact(text)
    if commit and commit[:7] in text:
        return "the fix's commit"
    if re.search(r"(?m)^(diff --git |@@ -\d+(,\d+)? \+\d+)", text):
        return "a diff"
    if name := next((name for name in evidence.test_names if _has_word(text, name)), None):
        return f"the name of the hidden test {name}"
    if line := next((line for line in evidence.fix_lines if compact(line) in flat), None):
        return f"the fix's line `{one_line(line, 60)}`"
    quoted = [line for line in evidence.test_lines if compact(line) in flat]
    if len(quoted) > 2 or any("assert" in line for line in quoted):
        return f"the hidden test's line `{one_line(quoted[-1], 60)}`"
    return None


def missing(prompt: str, evidence: Evidence) -> list[Need]:
    flat = compact(prompt)

    def given(need: Need) -> bool:
        return all(compact(key) in flat if need.kind == "text" else _has_word(prompt, key) for key in need.keys)

    return [need for need in evidence.needs if not given(need)]


def faults(prompt: str, evidence: Evidence, commit: str | None = None) -> list[str]:
    found = []
    if leaked := leak(prompt, evidence, commit):
        found.append(f"leak: The prompt holds {leaked}; reword it.")
    if telling_words(prompt) < ENOUGH_WORDS:
        found.append("thin_prompt: The prompt says too little to work from; write more.")
    if lacking := missing(prompt, evidence):
        keys = list(dict.fromkeys(key for need in lacking for key in need.keys))
        listing = ", ".join(f"`{one_line(key, 40)}`" for key in keys[:4]) + (" and more" if keys[4:] else "")
        found.append(f"missing_interface: The tests need {listing}; say so in the prompt.")
    return found


def spells_out_the_fix(paragraph: str, evidence: Evidence) -> bool:
    """Commit messages say how, which a prompt must not. Too rough a test for words that somebody chose with care."""
    whole = evidence.fix_words and all(_has_word(paragraph.lower(), word.lower()) for word in evidence.fix_words)
    named = [name for name in evidence.inner_names if _has_word(paragraph, name)]
    edits = _EDIT_WORDS.search(paragraph)
    steps = re.search(r"(?s)\b(before|after) `?[\w.]+\(\).*\b(before|after) `?[\w.]+\(\)", paragraph)
    return bool(whole or steps or (named and edits) or any(name.startswith("_") for name in named))


def doubts_about_draft(prompt: str, evidence: Evidence, subject: str) -> list[str]:
    """Kinds of change whose own words seldom say all that their tests need."""
    own_words = re.split(f"{SYMPTOMS_HEADING}|{INTERFACE_HEADING}", prompt)[0]
    if any(spells_out_the_fix(paragraph, evidence) for paragraph in own_words.split("\n\n")):
        return ["doubtful_draft: The draft may say how the fix is done; see that it only says what is wanted."]
    if evidence.changed_expectations:
        why = f"The fix changes what {evidence.changed_expectations[0]} expects"
    elif evidence.changelog_entries > 2 or subject.startswith("Revert"):
        why = "The commit bundles or reverts other changes"
    elif ENOUGH_WORDS <= telling_words(prompt) < ENOUGH_WORDS + min(len(evidence.fix_lines), 30) // 3:
        why = "The draft is short for a fix of this size"
    else:
        return []
    return [f"doubtful_draft: {why}; see that the prompt says all that the tests need."]


def with_interface(text: str, needs: tuple[Need, ...]) -> str:
    lines = dict.fromkeys(f"- {need.statement}" for need in needs)
    return "\n\n".join(filter(None, [text.strip(), "\n".join([INTERFACE_HEADING, *lines]) if lines else ""])) + "\n"
