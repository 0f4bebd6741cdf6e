"""The codes that say why a candidate commit did not become a task, and the exception that carries such a code.

To add a code, give it a line in `RejectionCode` and raise or return `Rejected` with it where the cause is found. Add a
line to `ADVICE` if the user can do something about it, and a row to the table in docs/harvesting.md. A code which shows
that the tests could be run also belongs in `_REJECTIONS_AFTER_TESTS_RAN` in `taskmine.api.doctor`.
"""

from typing import Literal

RejectionCode = Literal[
    # Mining gives these codes from the history alone, without running any code.
    "no_parent",  # The commit is the first one, or the oldest in a shallow clone, so it has no start.
    "unreadable",  # A partial clone lacks the content of a file that the commit changes.
    "no_change",  # The commit changes no file.
    "docs_only",  # The commit changes documentation and nothing else.
    "config_only",  # The commit changes configuration or generated files, but neither source nor tests.
    "tests_only",  # The commit changes tests but no source.
    "no_tests",  # The commit changes no test. Validation gives this code too, if it finds no test to grade by.
    "too_small",  # The commit changes fewer source lines than `min_lines`.
    "too_large",  # The commit changes more source lines than `max_lines`.
    "split_merge",  # The merge holds several changes, so the commits inside it were mined instead.
    "duplicate",  # Another commit makes the same change, or the merge brings in nothing new.
    # Validation gives these codes after running the tests.
    "already_green",  # Every test that passes on the fix also passes on the start.
    "not_green",  # The fix's own tests fail on the fix, in every environment that was tried.
    "start_does_not_build",  # The start cannot be built, so no test can run on it.
    "too_slow",  # A run of the tests took longer than `limits.run_seconds`.
    "unstable",  # The tests' results depend on luck, on their order or on the clock.
]

# These codes are not verdicts. They mark a candidate that we failed to judge, which the next harvest tries again.
ErrorCode = Literal[
    "no_environment",  # No environment could be built in which the code runs.
    "machinery",  # Something else of ours failed, such as the sandbox or git.
]

# The summary of a harvest prints this advice beside the count of each code.
ADVICE: dict[RejectionCode | ErrorCode, str] = {
    "unreadable": "mine a full clone",
    "no_tests": "if some of these files are tests, list them under `files.test`",
    "too_small": "lower `min_lines`, or name a commit with --commit",
    "too_large": "raise `max_lines`, or name a commit with --commit",
    "not_green": "if the tests need a database or variables, set `service` or `variables`",
    "too_slow": "raise `limits.run_seconds`",
    "no_environment": "each row's reason names the setting that would cure it",
    "machinery": "run the same command again, or `taskmine doctor`",
}


def advice_for(code: str) -> str:
    """Return advice for the user on a code that says why a commit became no task, or "" if there is no advice.

    For example, `too_slow` gives "raise `limits.run_seconds`".
    """
    return next((advice for known, advice in ADVICE.items() if known == code), "")


class Rejected(Exception):
    """Raised when a commit turns out to be unsuitable as a task.

    `code` is a short name for the reason, such as `too_slow`. The message explains it to the user in one sentence.
    """

    def __init__(self, code: RejectionCode, sentence: str) -> None:
        super().__init__(sentence)
        self.code = code
