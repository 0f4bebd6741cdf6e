"""Writing and reading the report file in which a test run records its outcomes. All languages use the same format.

The file has one line of JSON for each event, such as a test starting or ending. Each line is written at once, so that a
crash or a hang can be blamed on one test.
"""

import json
import os
from typing import Any, Dict, List, Optional, Sequence, Set

PASSED, SKIPPED, FAILED, ERROR = "passed", "skipped", "failed", "error"
UNREACHED = "unreached"  # The test was collected, but the run ended before its turn.
PLANTED = "planted:"  # The id prefix of the always-failing tests that taskmine adds to detect cheating.
_WORST_LAST = [PASSED, SKIPPED, FAILED, ERROR]
_MESSAGE_LENGTH = 2000


def _storable(text: str) -> str:
    """Return `text` with any lone surrogate character escaped, so that it can be encoded as UTF-8.

    A lone surrogate appears when a test runner cuts a string in the middle of a surrogate pair.
    """
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def _storable_id(test: str) -> str:
    """Escape lone surrogate characters after the first `::` of a test id, and return the id.

    The path before the `::` is left alone, because surrogates there stand for bytes of the file's name.
    """
    path, mark, name = test.partition("::")
    return path + mark + _storable(name)


class Recorder:
    """Writes the outcome of each test to the report file, from inside the sandbox.

    `job_path` is the path of job.json, which says which tests to run and where the report goes. `self.job` holds the
    parsed job.json.
    """

    def __init__(self, job_path: str) -> None:
        with open(job_path) as stream:
            self.job: Dict[str, Any] = json.load(stream)
        self._only: Optional[Set[str]] = None if self.job["only"] is None else set(self.job["only"])
        self._files: Optional[Set[str]] = None if self.job["files"] is None else set(self.job["files"])
        self._done = set(self.job["done"])
        self._report = os.open(self.job["report"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        # Tests patch these functions, so keep the real ones.
        self._write = os.write
        self._encode = json.JSONEncoder().encode
        self._getpid = os.getpid
        self._exit = os._exit
        self._pid = os.getpid()

    def wants(self, test: str) -> bool:
        """Return whether the test with this id was requested and has not already been run by an earlier process.

        The always-failing tests that taskmine adds to detect cheating are always wanted.
        """
        if test.startswith(PLANTED):
            return True
        test = _storable_id(test)
        if self._only is not None:
            return test in self._only and test not in self._done
        return test not in self._done and (self._files is None or test.partition("::")[0] in self._files)

    def event(self, *fields: object) -> None:
        """Append `fields` to the report file as one line of JSON.

        taskmine watches the file from outside the sandbox, and takes any new line as a sign that the run has not hung.
        """
        if self._getpid() == self._pid:  # A process forked by a test may reach this code too, and must not write.
            self._write(self._report, (self._encode(fields) + "\n").encode())

    def collected(self, tests: Sequence[str]) -> None:
        """Record which tests are going to run."""
        self.event("collected", list(map(_storable_id, tests)))

    def not_collected(self, path: str, outcome: str, message: str) -> None:
        """Record that a whole file was skipped or could not be loaded."""
        self.event("file", path, outcome, _storable(message[-_MESSAGE_LENGTH:]))

    def started(self, test: str) -> None:
        """Record that a test is running, so that it gets the blame if the process now crashes or hangs."""
        self.event("start", _storable_id(test))

    def result(self, test: str, outcome: str, message: str = "") -> None:
        """Record the outcome of a test."""
        self.event("result", _storable_id(test), outcome, _storable(message[:_MESSAGE_LENGTH]))

    def finish(self) -> None:
        """Record that the test run is complete, and exit the process.

        The exit is immediate, so that leftover threads cannot cause a time-out.
        """
        self.event("end")
        self._exit(0)


class Outcomes:
    """The outcome of each test, gathered from one or more test processes."""

    def __init__(self) -> None:
        self.tests: Dict[str, str] = {}
        self.messages: Dict[str, str] = {}  # By test id, or by path for a file that was not collected.
        self.files: Dict[str, str] = {}  # The outcome of each file that was skipped or broken as a whole.

    def add(self, test: str, outcome: str, message: str) -> None:
        """Store a test's outcome in `self.tests` and its message in `self.messages`.

        If the same test is reported more than once, the worst outcome is kept. From best to worst, the order is passed,
        skipped, failed, error.
        """
        known = self.tests.get(test, UNREACHED)
        if known == UNREACHED or _WORST_LAST.index(outcome) > _WORST_LAST.index(known):
            self.tests[test] = outcome
            if message:
                self.messages[test] = message

    def read(self, report: bytes, why_cut: str) -> str:
        """Add the outcomes in `report`, the file that one test process wrote, to this object.

        Return "finished" if the process ran to its end. Otherwise return where the process stopped: "in a test" or
        "outside tests". An interrupted test is recorded as an error, with the message `why_cut`. Tests that were due to
        run but never started are recorded as `unreached`.
        """
        collected: List[str] = []
        running = None
        for line in report.splitlines():
            try:
                kind, *fields = json.loads(line)
                if kind == "result":
                    self.add(*fields)
                    running = None
                elif kind == "start":
                    running = fields[0]
                elif kind == "collected":
                    collected += fields[0]
                elif kind == "file":
                    self.files[fields[0]], self.messages[fields[0]] = fields[1:]
                elif kind == "end":
                    return "finished"
            except (ValueError, TypeError, IndexError):  # A kill cut the line, or a test wrote over it.
                break
        if running:
            self.add(running, ERROR, why_cut)
        for test in collected:
            self.tests.setdefault(test, UNREACHED)
        return "in a test" if running else "outside tests"
