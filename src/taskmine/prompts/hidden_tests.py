"""Collecting facts about a task's fail_to_pass tests: their code, their names and why they fail before the fix."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from taskmine.core.tree import Tree
from taskmine.languages.code import test_name
from taskmine.languages.run_records import file_of
from taskmine.prompts.prompt_checks import comparable_text
from taskmine.prompts.reading import source_of_test
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import RedTest

_MAX_CASES_OF_A_FUNCTION = 3
_MAX_MESSAGE_CHARACTERS = 1000
_MAX_CODE_CHARACTERS = 6000
_MAX_LINES = 300
_MIN_LINE_CHARACTERS = 16
# Matches the docstring that follows a line such as `def test_it():`.
_DOCSTRING = re.compile(r'(?s)(?<=:\n)\s*r?""".*?"""')
# Matches a quoted string of four characters or more, such as `'it\'s late'`.
_STRING = re.compile(r"""(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote)).){4,})(?P=quote)""")
# Matches `testTotal` and `total_is_zero`, but not a title in plain words, which gives nothing away.
_CODE_LIKE_NAME = re.compile(r"(?i)test\w+|\w+_\w+")
# Matches the parts of a failure message that depend on the run: an object's address, and the sandbox's folder.
_RUN_DETAILS = re.compile(r" at 0x[0-9a-f]+|/task/repo/")


def describe_red_tests(change: Change, why_red: Mapping[str, str]) -> list[RedTest]:
    """Return a record of each fail_to_pass test, with its failure message and its source code.

    `why_red` maps each test's id to the message that it fails with before the fix. For a parametrised test, only the
    first three cases are returned, and only the first of those has the source code.
    """
    case_counts: Counter[tuple[str, str]] = Counter()
    red_tests = []
    for test in sorted(why_red):
        function = (file_of(test), test_name(test))
        case_counts[function] += 1
        if case_counts[function] > _MAX_CASES_OF_A_FUNCTION:
            continue
        code = source_of_test(change, change.fix, test) if case_counts[function] == 1 else ""
        message = _RUN_DETAILS.sub("", why_red[test])
        red_tests.append(
            RedTest(test=test, message=message[:_MAX_MESSAGE_CHARACTERS], code=code[:_MAX_CODE_CHARACTERS])
        )
    return red_tests


def hidden_test_lines(snapshot: Tree, red_tests: Sequence[RedTest]) -> list[str]:
    """Return the lines of the fail_to_pass tests' code that a prompt must not quote.

    Short lines, comments and docstrings are left out. So are lines that are already in those test files in `snapshot`,
    the starting code, since an agent can read them there.
    """
    test_files = sorted({file_of(red.test) for red in red_tests})
    visible_text = "\n".join(snapshot[path].text() for path in test_files if path in snapshot)
    lines = []
    for red in red_tests:
        for indented_line in _DOCSTRING.sub("", red.code).splitlines():
            line = indented_line.strip()
            is_long = len(comparable_text(line)) >= _MIN_LINE_CHARACTERS
            if is_long and not line.startswith("#") and line not in visible_text:
                lines.append(line)
    return list(dict.fromkeys(lines))[:_MAX_LINES]


def hidden_test_names(fail_to_pass: Collection[str]) -> list[str]:
    """Return the function names of the fail_to_pass tests, such as `test_total`, which a prompt must not mention.

    A name in plain words, such as the title "adds two numbers", is left out because it gives nothing away.
    """
    names = {test_name(test).rpartition("::")[2] for test in fail_to_pass}
    return sorted(name for name in names if _CODE_LIKE_NAME.fullmatch(name))


def changed_expectations(change: Change, fail_to_pass: Collection[str]) -> list[str]:
    """Return the names of the fail_to_pass tests in which the fix removes or changes a string literal.

    An agent can read the old version of such a test, and the old string would mislead it about what is wanted.
    """
    one_case_of = {test_name(test): test for test in sorted(fail_to_pass)}
    names = []
    for name, test in one_case_of.items():
        if _strings_in_test(change, change.start, test) - _strings_in_test(change, change.fix, test):
            names.append(name)
    return names


def _strings_in_test(change: Change, tree: Tree, test: str) -> set[str]:
    """Return the string literals of four or more characters in a test function, not counting its docstring.

    The function is read from `tree`, which is either `change.start` or `change.fix`.
    """
    code = _DOCSTRING.sub("", source_of_test(change, tree, test))
    return {match["text"] for match in _STRING.finditer(code)}
