"""`evidence.json`: what a prompt must give and must not, found once when the task is packaged."""

from typing import Literal

from taskmine.core.documents import FrozenModel, Record


class Need(FrozenModel):
    """Something that the graded tests rely on and the start lacks."""

    kind: Literal["module", "name", "parameter", "text"]
    keys: tuple[str, ...]  # a prompt gives it by holding all of these
    statement: str  # its line in an interface section


class RedTest(FrozenModel):
    test: str
    message: str
    code: str


class Secret(FrozenModel):
    fingerprint: str
    kind: str
    path: str


class Evidence(Record):
    needs: tuple[Need, ...] = ()
    internals: tuple[str, ...] = ()  # private or mocked names of the fix that the tests pin
    red: tuple[RedTest, ...] = ()
    source_paths: tuple[str, ...] = ()
    fix_lines: tuple[str, ...] = ()
    fix_words: tuple[str, ...] = ()  # of a fix so small that naming them all is giving it
    inner_names: tuple[str, ...] = ()  # that the fix touches or calls, and no test uses
    changed_expectations: tuple[str, ...] = ()  # visible tests that expect text which their hidden versions do not
    changelog_entries: int = 0
    test_lines: tuple[str, ...] = ()
    test_names: tuple[str, ...] = ()
    copies: tuple[str, ...] = ()  # files of the snapshot that already hold the fix or a hidden test
    secrets: tuple[Secret, ...] = ()
