"""A prompt with no model, from all that a change says about itself."""

import re
from collections.abc import Iterator, Sequence

from harvest.prompts.symptoms import symptoms
from harvest.prompts.wording import cleaned, is_chore
from sandbox.ecosystem import ecosystem
from tasks.records.evidence import Evidence
from tasks.soundness import prompt_checks
from tasks.soundness.needs import added_lines
from tasks.soundness.secrets import without_canaries
from tasks.validation.change import Change

_CHANGELOG = re.compile(r"(?i)change|history|news|release|whats_?new")
_CREDITS = re.compile(r"(?i)authors|contributors|thanks|licen[sc]e|\.(py|html|svg|css|js|json|ipynb)$")
_HEADING = re.compile(
    r"(?i)\s*(#+ .*|(version |v)?\d+\.\d+.*|\*?(unreleased|released?\b).*|[\w* -]{1,40}:|\.\. (_|[\w-]+::).*)"
)
_ROOM = {"messages": 3000, "changelog": 1500, "docs": 1500, "docstrings": 1500}
_MAX_DOCUMENTS = 4
_PLENTY_OF_WORDS = 25


def _paragraphs(lines: Sequence[str]) -> Iterator[str]:
    """Added lines of prose, as one paragraph for each list item."""
    text = "\n".join(line.strip() for line in lines if not _HEADING.fullmatch(line) and re.search(r"\w", line))
    return (" ".join(item.split()) for item in re.split(r"(?m)^[-*+] +", text) if item.strip())


def _documents(change: Change, changelog: bool) -> Iterator[str]:
    docs = (path for path in change.paths if change.classify(path) == "docs" and not _CREDITS.search(path))
    paths = [path for path in docs if bool(_CHANGELOG.search(path)) == changelog]
    for path in paths if len(paths) <= _MAX_DOCUMENTS else ():  # a sweep over the manual only repeats one edit
        yield from _paragraphs(added_lines(change.start.get(path), change.fix.get(path)))


def _docstrings(change: Change, evidence: Evidence) -> Iterator[str]:
    """What the fix adds to the documentation of public things that were there, or that the tests need."""
    needed = {key for need in evidence.needs for key in need.keys}
    for path in change.source_paths:
        old, new = (ecosystem().read_code(path, tree.get(path)) for tree in (change.start, change.fix))
        known = {line.strip() for symbol in old.symbols.values() for line in symbol.doc.splitlines()} if old else set()
        for name, symbol in new.symbols.items() if old and new else ():
            shown = name.removesuffix(".__init__")
            wanted = shown.rpartition(".")[2] in needed or (old and name in old.symbols and "._" not in f".{shown}")
            lines = (line.strip() for line in symbol.doc.splitlines() if line.strip() not in known)
            text = " ".join(line for line in lines if line and not line.startswith(".. "))
            if wanted and len(text) > 30 and not any(text in need.statement for need in evidence.needs):
                yield f"`{shown}`: " + re.sub(r":param (?:\S+ )?(\w+):", r"`\1`:", text)


def draft(change: Change, messages: Sequence[str], people: Sequence[str], evidence: Evidence) -> str:
    sources = {
        "messages": (part for message in messages for part in cleaned(message, people).split("\n\n")),
        "changelog": (cleaned(part, people) for part in _documents(change, changelog=True)),
        "docs": (cleaned(part, people) for part in _documents(change, changelog=False)),
        "docstrings": (cleaned(part, people) for part in _docstrings(change, evidence)),
    }
    kept: dict[str, str] = {}
    for kind, paragraphs in sources.items():
        room = _ROOM[kind]
        for paragraph in map(without_canaries, paragraphs):
            paragraph = "\n".join(line for line in paragraph.splitlines() if not is_chore(line)).removeprefix("* ")
            key = re.sub(r"\W+", "", paragraph.lower())
            repeated = any(key in other for other in kept)
            if key and not repeated and len(paragraph) <= room and not prompt_checks.leak(paragraph, evidence):
                kept[key] = paragraph
                room -= len(paragraph)
    text = "\n\n".join(kept.values())
    if prompt_checks.telling_words(text) < _PLENTY_OF_WORDS:
        lines = [f"- {line}" for line in symptoms(evidence) if not prompt_checks.leak(line, evidence)]
        text += "\n".join(["\n", prompt_checks.SYMPTOMS_HEADING, *lines]) if lines else ""
    return prompt_checks.with_interface(text, evidence.needs)
