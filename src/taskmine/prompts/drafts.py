"""A prompt with no model, from all that a change says about itself."""

import re
from collections.abc import Iterable, Iterator, Sequence

from taskmine.languages.code import read_code, test_name
from taskmine.languages.running import file_of
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import CHANGELOG
from taskmine.prompts.prose import added_prose
from taskmine.prompts.symptoms import symptoms
from taskmine.prompts.wording import cleaned, is_chore
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.secrets import without_canaries

_CREDITS = re.compile(r"(?i)authors|contributors|thanks|licen[sc]e|\.(py|html|svg|css|[cm]?[jt]s|go|json|ipynb)$")
_ROOM = {"messages": 3000, "changelog": 1500, "docs": 1500, "docstrings": 1500}
_MAX_DOCUMENTS, _MAX_ITEMS, _MAX_EXPECTATION = 4, 12, 500
_PLENTY_OF_WORDS = 25


def _documents(change: Change, changelog: bool) -> Iterator[str]:
    docs = (path for path in change.paths if change.classify(path) == "docs" and not _CREDITS.search(path))
    paths = [path for path in docs if bool(CHANGELOG.search(path)) == changelog]
    for path in paths if len(paths) <= _MAX_DOCUMENTS else ():  # a sweep over the manual only repeats one edit
        yield from added_prose(*(tree[path].text() if path in tree else "" for tree in (change.start, change.fix)))


def _docstrings(change: Change, evidence: Evidence) -> Iterator[str]:
    """What the fix adds to the documentation of public things that were there, or that the tests need."""
    needed = {key for need in evidence.needs for key in need.keys}
    for path in change.source_paths:
        old, new = (read_code(path, tree.get(path)) for tree in (change.start, change.fix))
        if not (old and new):
            continue
        for name, symbol in new.symbols.items():
            shown, was = name.removesuffix(".__init__"), old.symbols.get(name)
            if shown.rpartition(".")[2] in needed or (was and "._" not in f".{shown}"):
                text = " ".join(added_prose(was.doc if was else "", symbol.doc))
                if text and not any(text in need.statement for need in evidence.needs):
                    yield f"`{shown}`: {text}"


def _expectations(change: Change, evidence: Evidence) -> Iterator[str]:
    """The new tests' docstrings, which often state a case that no message does."""
    for red in (red for red in evidence.red if red.code):
        path, name = file_of(red.test), test_name(red.test).replace("::", ".")
        readings = (read_code(path, tree.get(path)) for tree in (change.start, change.fix))
        old, new = (reading.symbols[name].doc if reading and name in reading.symbols else "" for reading in readings)
        if text := " ".join(added_prose(old, new))[:_MAX_EXPECTATION]:
            yield re.sub(r"(?i)^(test|check|verify|ensure)s?( that)? (\w)", lambda start: start[3].upper(), text)


def _section(heading: str, lines: Iterable[str], evidence: Evidence) -> str:
    items = [f"- {line}" for line in dict.fromkeys(lines) if line and not prompt_checks.leak(line, evidence)]
    return "\n".join(["\n", heading, *items[:_MAX_ITEMS]]) if items else ""


def draft(change: Change, messages: Sequence[str], people: Sequence[str], evidence: Evidence) -> str:
    changelog = [cleaned(part, people) for part in _documents(change, changelog=True)]
    # Words on how the fix works can only go if others say what it is for. Otherwise they stay, for the curator to see.
    can_spare = bool(changelog) and not any(prompt_checks.spells_out_the_fix(part, evidence) for part in changelog)
    sources = {
        "messages": (part for message in messages for part in cleaned(message, people).split("\n\n")),
        "changelog": changelog,
        "docs": (cleaned(part, people) for part in _documents(change, changelog=False)),
        "docstrings": (cleaned(part, people) for part in _docstrings(change, evidence)),
    }
    kept: dict[str, str] = {}
    for kind, paragraphs in sources.items():
        room = _ROOM[kind]
        for paragraph in map(without_canaries, paragraphs):
            items = re.split(r"\n(?=[-*] )", paragraph)
            paragraph = "\n".join(item for item in items if not is_chore(item)).removeprefix("* ")
            key = re.sub(r"\W+", "", paragraph.lower())
            repeated = any(key in other for other in kept)
            how = (can_spare or kind.startswith("doc")) and prompt_checks.spells_out_the_fix(paragraph, evidence)
            tells = how or prompt_checks.leak(paragraph, evidence)
            if key and not repeated and len(paragraph) <= room and not tells:
                kept[key] = paragraph
                room -= len(paragraph)
    text = "\n\n".join(kept.values())
    expected = (without_canaries(cleaned(line, people)) for line in _expectations(change, evidence))
    text += _section(
        "Expected behaviour:",
        (line for line in expected if not prompt_checks.spells_out_the_fix(line, evidence)),
        evidence,
    )
    if prompt_checks.telling_words(text) < _PLENTY_OF_WORDS:
        text += _section(prompt_checks.SYMPTOMS_HEADING, symptoms(evidence), evidence)
    return prompt_checks.with_interface(text, evidence.needs)
