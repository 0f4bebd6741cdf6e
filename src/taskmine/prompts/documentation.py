"""Extracting the text that a commit adds to changelogs, documentation and docstrings, for use in a draft prompt."""

import re
from collections.abc import Iterator

from taskmine.core.tree import Tree
from taskmine.languages.code import read_code, test_name
from taskmine.languages.run_records import file_of
from taskmine.prompts.prose import added_prose
from taskmine.prompts.reading import added_lines, parsed_edits
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Evidence

_MAX_DOCUMENTS = 4
_MAX_EXPECTATION_CHARACTERS = 500
# Matches paths such as `CHANGES.rst`, `HISTORY.md` and `docs/releases/2.0.md`.
_CHANGELOG_PATH = re.compile(r"(?i)change|history|news|release|whats_?new")
# Matches the documentation files that hold credits or code rather than prose, such as `AUTHORS` and `docs/conf.py`.
_NOT_PROSE_PATH = re.compile(
    r"(?i)authors|contributors|thanks|licen[sc]e|\.(py|html|svg|css|[cm]?[jt]s|go|json|ipynb)$"
)
# Matches the `Test that e` of "Test that empty carts cost nothing."
_TEST_THAT = re.compile(r"(?i)^(test|check|verify|ensure)s?( that)? (?P<first_letter>\w)")


def count_changelog_entries(change: Change) -> int:
    """Return how many list items a change adds to its repository's changelogs."""
    count = 0
    for path in _documentation_paths(change):
        if _CHANGELOG_PATH.search(path):
            lines = added_lines(change.start.get(path), change.fix.get(path))
            count += sum(1 for line in lines if line.startswith(("- ", "* ")))
    return count


def changelog_paragraphs(change: Change) -> list[str]:
    """Return the paragraphs that a change adds to changelogs and release notes."""
    paths = [path for path in _documentation_paths(change) if _CHANGELOG_PATH.search(path)]
    return _added_paragraphs(change, paths)


def manual_paragraphs(change: Change) -> list[str]:
    """Return the paragraphs that a change adds to documentation other than changelogs."""
    paths = [path for path in _documentation_paths(change) if not _CHANGELOG_PATH.search(path)]
    return _added_paragraphs(change, paths)


def docstring_paragraphs(change: Change, evidence: Evidence) -> Iterator[str]:
    """Yield the text that a fix adds to docstrings, as paragraphs such as "`Cart.total`: Includes tax."

    A function or class is included if the tests need it, or if it is public and existed before the fix. Text is skipped
    if the prompt's list of what the tests need (`evidence.needs`) already quotes that text.
    """
    needed_names: set[str] = set()
    for need in evidence.needs:
        needed_names.update(need.keys)
    for edit in parsed_edits(change):
        for name, symbol in edit.new.symbols.items():
            shown_name = name.removesuffix(".__init__")
            old_symbol = edit.old.symbols.get(name)
            is_public = not any(part.startswith("_") for part in shown_name.split("."))
            is_needed = shown_name.rpartition(".")[2] in needed_names
            if not is_needed and not (old_symbol and is_public):
                continue
            text = " ".join(added_prose(old_symbol.doc if old_symbol else "", symbol.doc))
            if text and not any(text in need.statement for need in evidence.needs):
                yield f"`{shown_name}`: {text}"


def stated_expectations(change: Change, evidence: Evidence) -> Iterator[str]:
    """Yield the sentences that the fix adds to the docstring of each fail_to_pass test, as one string for each test.

    Such a docstring often describes a case that no commit message mentions. An opening such as "Test that" is removed.
    """
    for red in evidence.red:
        if not red.code:
            continue
        sentences = added_prose(_docstring_of_test(change.start, red.test), _docstring_of_test(change.fix, red.test))
        text = " ".join(sentences)[:_MAX_EXPECTATION_CHARACTERS]
        if text:
            yield _TEST_THAT.sub(lambda opening: opening["first_letter"].upper(), text)


def _documentation_paths(change: Change) -> list[str]:
    """Return the paths of the documentation files that a change adds, edits or deletes."""
    return [path for path in change.paths if change.classify(path) == "docs"]


def _added_paragraphs(change: Change, paths: list[str]) -> list[str]:
    """Return the paragraphs that `change` adds to the documentation files in `paths`.

    Files of credits or code, such as `AUTHORS` and `conf.py`, are ignored. The list is empty if `paths` has more than
    four other files, since such a wide change usually repeats one edit.
    """
    paths = [path for path in paths if not _NOT_PROSE_PATH.search(path)]
    if len(paths) > _MAX_DOCUMENTS:
        # A sweep over the whole manual only repeats one edit.
        return []
    paragraphs: list[str] = []
    for path in paths:
        old_text = change.start[path].text() if path in change.start else ""
        new_text = change.fix[path].text() if path in change.fix else ""
        paragraphs += added_prose(old_text, new_text)
    return paragraphs


def _docstring_of_test(tree: Tree, test: str) -> str:
    """Return the docstring of the test with the id `test`, read from the files in `tree`, or "" if there is none."""
    path = file_of(test)
    name = test_name(test).replace("::", ".")
    parsed = read_code(path, tree.get(path))
    if parsed and name in parsed.symbols:
        return parsed.symbols[name].doc
    return ""
