"""Drafting a task's prompt without a model, from the commit's messages, documentation changes and failing tests."""

import re
from collections.abc import Iterable, Sequence

from taskmine.prompts import documentation, prompt_checks
from taskmine.prompts.symptoms import describe_symptoms
from taskmine.prompts.wording import clean_text, is_chore
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.secrets import without_canaries

_MAX_MESSAGE_CHARACTERS = 3000
_MAX_DOCUMENTATION_CHARACTERS = 1500  # The changelog, the manual and the docstrings may each give this much.
_MAX_LIST_ITEMS = 12
_PLENTY_OF_WORDS = 25
_BEFORE_LIST_ITEM = re.compile(r"\n(?=[-*] )")


def draft_prompt(change: Change, messages: Sequence[str], people: Sequence[str], evidence: Evidence) -> str:
    """Return a prompt for a change, made from its commit messages, changelog, manual, docstrings and failing tests.

    Text that quotes the fix or a hidden test is left out. So are the names in `people`, who are the change's authors.
    The prompt ends with a list of the new names and exact strings that the tests need, which comes from `evidence`.
    """
    text = "\n\n".join(_description(change, messages, people, evidence))

    expectations = []
    for stated in documentation.stated_expectations(change, evidence):
        expectation = without_canaries(clean_text(stated, people))
        if not prompt_checks.spells_out_the_fix(expectation, evidence):
            expectations.append(expectation)
    text += _list_section("Expected behaviour:", expectations, evidence)

    if prompt_checks.count_informative_words(text) < _PLENTY_OF_WORDS:
        text += _list_section(prompt_checks.SYMPTOMS_HEADING, describe_symptoms(evidence), evidence)
    return prompt_checks.with_interface(text, evidence.needs)


def _description(change: Change, messages: Sequence[str], people: Sequence[str], evidence: Evidence) -> list[str]:
    """Return the opening paragraphs of a draft prompt, which describe the change.

    The paragraphs come from the commit `messages`, and then from new text in the changelog, the manual and docstrings.
    The names in `people` are removed. A paragraph is dropped if it repeats another or quotes the answer.
    """
    message_paragraphs = []
    for message in messages:
        message_paragraphs += clean_text(message, people).split("\n\n")
    changelog = [clean_text(text, people) for text in documentation.changelog_paragraphs(change)]
    manual = [clean_text(text, people) for text in documentation.manual_paragraphs(change)]
    docstrings = [clean_text(text, people) for text in documentation.docstring_paragraphs(change, evidence)]

    # A message that says how the fix works can be dropped only if the changelog says what the fix is for. Otherwise
    # the message stays, and the task goes to review, so that the curator has something to work from.
    changelog_suffices = bool(changelog) and not any(
        prompt_checks.spells_out_the_fix(paragraph, evidence) for paragraph in changelog
    )
    selection = _ParagraphSelection(evidence)
    selection.add(message_paragraphs, _MAX_MESSAGE_CHARACTERS, drop_explanations=changelog_suffices)
    selection.add(changelog, _MAX_DOCUMENTATION_CHARACTERS, drop_explanations=changelog_suffices)
    selection.add(manual, _MAX_DOCUMENTATION_CHARACTERS, drop_explanations=True)
    selection.add(docstrings, _MAX_DOCUMENTATION_CHARACTERS, drop_explanations=True)
    return selection.paragraphs


class _ParagraphSelection:
    """The paragraphs chosen for a draft so far. None of them leaks the answer or repeats an earlier paragraph."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._letters_seen: list[str] = []  # Each chosen paragraph in lower case, with no spaces or punctuation.
        self.paragraphs: list[str] = []

    def add(self, paragraphs: Iterable[str], room: int, drop_explanations: bool) -> None:
        """Append the usable items of `paragraphs` to `self.paragraphs`, adding at most `room` characters in all.

        A paragraph is skipped if it is a repeat, is a note such as "Fix typo", or quotes the fix or a hidden test. With
        `drop_explanations`, a paragraph is also skipped if it seems to say how the fix works.
        """
        for original in paragraphs:
            paragraph = _without_chores(without_canaries(original))
            letters = re.sub(r"\W+", "", paragraph.lower())
            if not letters or len(paragraph) > room or any(letters in seen for seen in self._letters_seen):
                continue
            if drop_explanations and prompt_checks.spells_out_the_fix(paragraph, self._evidence):
                continue
            if prompt_checks.find_leak(paragraph, self._evidence):
                continue
            self.paragraphs.append(paragraph)
            self._letters_seen.append(letters)
            room -= len(paragraph)


def _without_chores(paragraph: str) -> str:
    """Return a paragraph without its housekeeping items, such as "* Fix typo".

    The commit message of a squashed merge often lists many of these.
    """
    items = [item for item in _BEFORE_LIST_ITEM.split(paragraph) if not is_chore(item)]
    return "\n".join(items).removeprefix("* ")


def _list_section(heading: str, lines: Iterable[str], evidence: Evidence) -> str:
    """Return `heading` followed by `lines` as a bulleted list, ready to append to a prompt.

    Empty lines, repeats and lines that quote the fix or a hidden test are left out, and at most 12 are listed. The
    result is "" if no line is left.
    """
    items = [f"- {line}" for line in dict.fromkeys(lines) if line and not prompt_checks.find_leak(line, evidence)]
    if not items:
        return ""
    return "\n\n" + "\n".join([heading, *items[:_MAX_LIST_ITEMS]])
