"""`evidence.json`: what a task's prompt must say and must not give away, found once when the task is packaged."""

from typing import Literal

from taskmine.core.documents import FrozenModel, Record


class Need(FrozenModel):
    """Something that a task's tests rely on and the starting code lacks: a module, name, parameter or exact text.

    An agent cannot guess such a thing, so the prompt must give it.
    """

    kind: Literal["module", "name", "parameter", "text"]
    keys: tuple[str, ...]  # A prompt that contains all of these strings counts as giving the need.
    statement: str  # The line that states the need in a prompt's interface section.


class RedTest(FrozenModel):
    """A fail_to_pass test, with the message that it fails with before the fix."""

    test: str
    message: str
    code: str  # The test's source. Empty if it was not found, or is given for an earlier case of the same function.


class Secret(FrozenModel):
    """A likely credential in one of a task's files. Its value is never stored, only a fingerprint of the value."""

    fingerprint: str
    kind: str
    path: str


class Evidence(Record):
    """Facts about a task's fix and tests. They are used to check that a prompt says enough and gives nothing away."""

    needs: tuple[Need, ...] = ()
    internals: tuple[str, ...] = ()  # Private or mocked names of the fix that the tests depend on.
    red: tuple[RedTest, ...] = ()
    source_paths: tuple[str, ...] = ()  # The source files that the fix changes.
    fix_lines: tuple[str, ...] = ()  # New lines of the fix that a prompt must not quote.
    fix_words: tuple[str, ...] = ()  # The words of a tiny fix. A prompt that has them all gives the fix away.
    inner_names: tuple[str, ...] = ()  # Names that the fix touches or calls, and that no test uses.
    changed_expectations: tuple[str, ...] = ()  # Visible tests that expect text which their hidden versions do not.
    changelog_entries: int = 0  # How many entries the change adds to a changelog.
    test_lines: tuple[str, ...] = ()  # Lines of the hidden tests that a prompt must not quote.
    test_names: tuple[str, ...] = ()  # Names of the hidden tests, which a prompt must not mention.
    copies: tuple[str, ...] = ()  # Files of the snapshot that already hold the fix or a hidden test.
    secrets: tuple[Secret, ...] = ()
