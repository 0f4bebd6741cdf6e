"""Why a candidate is no task."""

# Each code, with what the user can do about it.
ADVICE = {
    "docs_only": "",
    "config_only": "",
    "tests_only": "",
    "no_change": "",
    "no_parent": "",
    "unreadable": "mine a full clone",
    "no_tests": "if some of these files are tests, list them under `files.test`",
    "too_small": "lower `min_lines`, or name a commit with --commit",
    "too_large": "raise `max_lines`, or name a commit with --commit",
    "split_merge": "",
    "duplicate": "",
    "already_green": "",
    "not_green": "if the tests need a database or variables, set `service` or `variables`",
    "unstable": "",
    "too_slow": "raise `limits.run_seconds`",
    "start_does_not_build": "",
    "no_environment": "each row's reason names the setting that would cure it",
    "machinery": "run the same command again, or `taskmine doctor`",
}


class Rejected(Exception):
    def __init__(self, code: str, sentence: str) -> None:
        super().__init__(sentence)
        self.code = code
