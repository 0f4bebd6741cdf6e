"""Gathering a task's evidence from its trees."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from taskmine.core import documents
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.code import read_code, test_name
from taskmine.languages.running import file_of
from taskmine.prompts.needs import Needs, added_lines
from taskmine.prompts.prompt_checks import compact
from taskmine.tasks import secrets
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Evidence, RedTest
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay

CHANGELOG = re.compile(r"(?i)change|history|news|release|whats_?new")
_DOCSTRING = re.compile(r'(?s)(?<=:\n)\s*r?""".*?"""')
_COMMON_WORDS = {"self", "return", "not", "and", "for", "None", "True", "False", "else", "elif", "with"}
_TEST_NAME = re.compile(r"(?i)test\w+|\w+_\w+")  # a title in plain words gives nothing away
_MAX_RED, _MAX_LINES, _MAX_CODE = 30, 300, 6000


def statements(path: str, file: File | None) -> list[str]:
    """The lines of a source file that do something."""
    reading = read_code(path, file)
    return reading.statements if reading else [line.strip() for line in added_lines(None, file)]


def _fix_lines(change: Change) -> list[str]:
    """The new lines of the solution that are distinctive enough to give it away."""
    old = compact("\n".join(change.start[path].text() for path in change.source_paths if path in change.start))
    lines = []
    for path in change.source_paths:
        known = set(statements(path, change.start.get(path)))
        for line in (line for line in statements(path, change.fix.get(path)) if line not in known):
            bare = re.sub(r"""[rfb]?("[^"]*"|'[^']*')""", "", line)
            is_code = len(re.findall(r"\w+", bare)) > 1 and re.search(r"[-+*/=<>(\[.:]", bare.rstrip(".,"))
            if is_code and len(compact(line)) >= 9 and compact(line) not in old:
                lines.append(line)
    return list(dict.fromkeys(lines))[:_MAX_LINES]


def _edited_statements(change: Change) -> tuple[list[str], list[str]]:
    """Those that the fix adds, and those that it removes."""
    old, new = (
        Counter(line for path in change.source_paths for line in statements(path, tree.get(path)))
        for tree in (change.start, change.fix)
    )
    return list(new - old), list(old - new)


def _fix_words(added: list[str], given: str) -> list[str]:
    code = re.sub(r"""("[^"]*"|'[^']*')""", "", " ".join(added))
    words = set(re.findall(r"[A-Za-z_]\w{2,}", code)) - _COMMON_WORDS
    is_small = len(added) <= 2 and (len(words) > 1 or bool(words & {"break", "continue"}))
    return sorted(words) if is_small and not all(word in given for word in words) else []


def _inner_names(change: Change, edited: list[str], tests: str) -> list[str]:
    code = " ".join(edited)
    names = set(re.findall(r"(?<!\w)_[A-Za-z]\w{3,}", code))
    # Names that prose would not use by chance: with an underscore, in camel case, or a called module's function.
    names.update(re.findall(r"\b[a-z]+_\w+(?=\()|\b[A-Z][a-z]+[A-Z]\w+|\b(?!self\b)[a-z]+\.\w+(?=\()", code))
    for path in change.source_paths:
        old, new = (read_code(path, tree.get(path)) for tree in (change.start, change.fix))
        symbols = old.symbols.keys() ^ new.symbols.keys() if old and new else ()
        names.update(part for symbol in symbols for part in symbol.split(".") if re.match(r"_[A-Za-z]", part))
    return sorted(name for name in names if name not in tests)


def _changed_expectations(change: Change, tests: Collection[str]) -> Iterator[str]:
    def texts(tree: Tree, test: str) -> set[str]:
        found = change.definition(tree, test)
        code = tree[file_of(test)].read()[found.start : found.end].decode(errors="replace") if found else ""
        return {text for _, text in re.findall(r"""(["'])((?:\\.|(?!\1).){4,})\1""", _DOCSTRING.sub("", code))}

    for test in {test_name(test): test for test in sorted(tests)}.values():
        if texts(change.start, test) - texts(change.fix, test):
            yield test_name(test)


def _changelog_entries(change: Change) -> int:
    logs = (path for path in change.paths if change.classify(path) == "docs" and CHANGELOG.search(path))
    lines = (line for path in logs for line in added_lines(change.start.get(path), change.fix.get(path)))
    return sum(line.startswith(("- ", "* ")) for line in lines)


def _red_tests(change: Change, why_red: Mapping[str, str]) -> Iterator[RedTest]:
    """One for each test function, and a few for one with many cases."""
    seen: dict[tuple[str, str], int] = {}
    for test in sorted(why_red):
        key = (file_of(test), test_name(test))
        seen[key] = seen.get(key, 0) + 1
        if seen[key] <= 3:
            found = change.definition(change.fix, test) if seen[key] == 1 else None
            code = change.fix[key[0]].read()[found.start : found.end].decode(errors="replace") if found else ""
            message = re.sub(r" at 0x[0-9a-f]+|/task/repo/", "", why_red[test])
            yield RedTest(test=test, message=message[:1000], code=code[:_MAX_CODE])


def _copies(change: Change, snapshot: Tree, fix_lines: list[str], red: Sequence[RedTest]) -> list[str]:
    """Such as a build folder, a backup or a patch that was committed ahead of the fix."""
    changed = [path for path in (*change.source_paths, *change.touched_modules) if path in change.fix]
    new = {change.fix[path].oid for path in changed if path in change.start and change.start[path] != change.fix[path]}
    groups = [fix_lines] * (len(fix_lines) > 2 or sum(map(len, fix_lines)) > 100)
    groups += [[line.strip() for line in test.code.splitlines() if line.strip()] for test in red if test.code]
    suffixes = (*{path[path.rfind(".") :] for path in changed}, ".patch", ".diff", ".orig", ".bak", ".rej", "~")
    needles = [[line.encode() for line in sorted(group, key=len, reverse=True)] for group in groups]
    own = {*changed, *(file_of(test.test) for test in red)}
    found = []
    for path, file in snapshot.items():
        data = file.read() if path.endswith(suffixes) and path not in own else b""
        if (file.oid in new and file.read().strip()) or (
            data and any(all(n in data for n in group) for group in needles)
        ):
            found.append(path)
    return found


def collect_evidence(
    change: Change, snapshot: Tree, why_red: Mapping[str, str], listed: Collection[str], roots: Sequence[str]
) -> Evidence:
    """`why_red` has a message for each fail_to_pass test."""
    needs = Needs(change, why_red, listed, roots)
    given = compact("\n".join(need.statement for need in needs.found))
    fix_lines, red = _fix_lines(change), list(_red_tests(change, why_red))
    visible = "\n".join(snapshot[path].text() for path in sorted(set(map(file_of, why_red))) if path in snapshot)
    test_lines = (line.strip() for test in red for line in _DOCSTRING.sub("", test.code).splitlines())
    test_lines = (line for line in test_lines if len(compact(line)) >= 16 and not line.startswith("#"))
    names = {test_name(test).rpartition("::")[2] for test in why_red}
    solved = {path: change.fix[path] for path in change.paths if path in change.fix}
    added, removed = _edited_statements(change)
    return Evidence(
        fix_words=tuple(_fix_words(added, given)),
        inner_names=tuple(_inner_names(change, added + removed, given + "".join(test.code for test in red))),
        changed_expectations=tuple(_changed_expectations(change, why_red)),
        changelog_entries=_changelog_entries(change),
        needs=tuple(needs.found),
        internals=tuple(sorted(needs.internals)),
        red=tuple(red[:_MAX_RED]),
        source_paths=tuple(change.source_paths),
        fix_lines=tuple(line for line in fix_lines if compact(line) not in given),
        test_lines=tuple(dict.fromkeys(line for line in test_lines if line not in visible))[:_MAX_LINES],
        test_names=tuple(sorted(filter(_TEST_NAME.fullmatch, names))),
        copies=tuple(_copies(change, snapshot, fix_lines, red)),
        secrets=tuple(dict.fromkeys([*secrets.find(snapshot), *secrets.find(solved)])),
    )


def stored_change(stored: StoredTask, settings: RepositorySettings) -> Change:
    return Change(stored.start, overlay(stored.solution or stored.start, stored.hidden, stored.task.delete), settings)


def collect_stored_evidence(stored: StoredTask, settings: RepositorySettings) -> Evidence:
    """From a task's files as they are now. Why each test was red cannot be seen there, so that is carried over."""
    task, path = stored.task, stored.folder.evidence
    known = {test.test: test.message for test in documents.load_json(Evidence, path).red} if path.exists() else {}
    why_red = {test: known.get(test, "") for test in task.fail_to_pass}
    roots = task.recipe.import_roots if task.recipe else ("src",)
    return collect_evidence(
        stored_change(stored, settings), stored.start, why_red, task.fail_to_pass + task.pass_to_pass, roots
    )


def load_evidence(stored: StoredTask, settings: RepositorySettings) -> Evidence:
    path = stored.folder.evidence
    return documents.load_json(Evidence, path) if path.exists() else collect_stored_evidence(stored, settings)
