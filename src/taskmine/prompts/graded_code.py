"""Collecting the names and strings in the tests that grade a task."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from taskmine.core.tree import File
from taskmine.languages import code
from taskmine.languages.parsed import Token
from taskmine.languages.run_records import file_of
from taskmine.prompts.reading import added_lines
from taskmine.tasks.changes.change import Change

_MAX_DATA_LINES = 2000


class GradedCodeUsage:
    """The names and strings that a task's tests use, grouped by kind of use: called, imported, mocked and so on.

    They come from the fail_to_pass tests, and from the lines that the fix adds to hidden test files. The constructor's
    `graded_tests` lists all the fail_to_pass and pass_to_pass tests. Any other test function is ignored.
    """

    def __init__(self, change: Change, fail_to_pass: Collection[str], graded_tests: Collection[str]) -> None:
        texts: dict[str, set[str]] = defaultdict(set)
        owned_texts: dict[str, set[tuple[str, str]]] = defaultdict(set)
        for token in _graded_tokens(change, fail_to_pass, graded_tests):
            texts[token.kind].add(token.text)
            owned_texts[token.kind].add((token.owner, token.text))
        self.members = texts["member"]  # The `total` of `cart.total`, and of `from cart import total`.
        self.called = texts["called"]  # The `total` of `total()`.
        self.keywords = texts["keyword"]  # The `limit` of `Cart(limit=1)`.
        self.defined = texts["defined"]  # The names that the tests define, such as a method that they override.
        self.strings = texts["string"]
        self.all_names = self.members | self.called | self.keywords | self.defined | self.strings
        self.qualified_members = owned_texts["member"]  # The pair ("cart", "total") for `cart.total`.
        self.mocked_members = owned_texts["patched"]  # The pair ("cart", "total") for `patch("cart.total")`.

    def uses_only_as_keyword(self, name: str) -> bool:
        """Return whether the tests use `name` only as a keyword argument, as in `Cart(limit=1)`, or not at all."""
        return not any(name in names for names in (self.members, self.called, self.defined, self.strings))


def _graded_tokens(change: Change, fail_to_pass: Collection[str], graded_tests: Collection[str]) -> Iterator[Token]:
    """Yield the names and strings in the fail_to_pass tests, and in the lines that the fix adds to hidden test files.

    A test function is ignored unless `graded_tests` lists it. In a data file, each added line is yielded as one string.
    """
    red_functions = {_function_name(change, test) for test in fail_to_pass}
    graded_functions = {_function_name(change, test) for test in graded_tests}
    paths = {*change.hidden_tests, *(file_of(test) for test in fail_to_pass)} & change.fix.keys()
    for path in sorted(paths):
        file = change.fix[path]
        new_lines = set(added_lines(change.start.get(path), file))
        parsed = code.read_code(path, file)
        if parsed:
            line_numbers = _graded_line_numbers(path, file, new_lines, red_functions, graded_functions)
            yield from (token for token in parsed.tokens if token.line in line_numbers)
        else:
            yield from (Token(0, "string", line.strip()) for line in sorted(new_lines)[:_MAX_DATA_LINES])


def _function_name(change: Change, test: str) -> str:
    """Return the bare name of the function that defines a test: `test_b` for `a.py::TestA::test_b[1]`."""
    file = change.fix.get(file_of(test))
    name = code.definition_key(test, file) if file else None
    if not name:
        name = code.test_name(test)
    return name.rpartition("::")[2]


def _graded_line_numbers(
    path: str, file: File, new_lines: set[str], red_functions: set[str], graded_functions: set[str]
) -> set[int]:
    """Return the numbers, counted from 0, of the lines in a test file that matter for grading.

    Every line of a fail_to_pass test matters, and `red_functions` names those tests. The lines that the fix adds,
    `new_lines`, matter too, except inside a test that is missing from `graded_functions`.
    """
    numbers = {number for number, line in enumerate(file.text().split("\n")) if line.rstrip("\r") in new_lines}
    source = file.read()
    for name, definition in code.definitions(path, file).items():
        function = name.rpartition("::")[2]
        is_ungraded = definition.is_test and function not in graded_functions
        if function not in red_functions and not is_ungraded:
            continue
        first_line = source.count(b"\n", 0, definition.start)
        last_line = source.count(b"\n", 0, definition.end - 1)
        if function in red_functions:
            numbers.update(range(first_line, last_line + 1))
        else:
            numbers.difference_update(range(first_line, last_line + 1))
    return numbers
