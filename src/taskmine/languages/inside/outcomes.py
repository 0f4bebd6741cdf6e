"""The report of a test run: how every language's driver writes it, and how it is read.

It has a line of JSON for each event, written as it happens, so that a crash or a hang can be pinned on one test.
"""

import json
import os
from typing import Any, Dict, List, Optional, Sequence, Set

PASSED, SKIPPED, FAILED, ERROR = "passed", "skipped", "failed", "error"
UNREACHED = "unreached"  # The test was collected, but the run ended before its turn.
PLANTED = "planted:"  # This starts the id of a test that we add and that must fail.
_WORST_LAST = [PASSED, SKIPPED, FAILED, ERROR]
_MESSAGE_LENGTH = 2000


def _storable(text: str) -> str:
    """Return text that can be written as UTF-8, by escaping any half of a surrogate pair that a runner cut in two."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def _storable_id(test: str) -> str:
    """Return a test id that can be stored. Surrogates in its path stay, since they stand for the path's bytes."""
    path, mark, name = test.partition("::")
    return path + mark + _storable(name)


class Recorder:
    """Writes the report from inside the sandbox. `job` is the content of job.json, which says what to run."""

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
        """Return whether the job asks for a test, and an earlier process has not run it already."""
        if test.startswith(PLANTED):
            return True
        test = _storable_id(test)
        if self._only is not None:
            return test in self._only and test not in self._done
        return test not in self._done and (self._files is None or test.partition("::")[0] in self._files)

    def event(self, *fields: object) -> None:
        """Add a line to the report. Any line shows the host that the run is still making progress."""
        if self._getpid() == self._pid:  # A child that a test forked may run on into the runner's code.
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
        """Mark the report as whole and end the process at once, so that a leftover thread cannot cause a time-out."""
        self.event("end")
        self._exit(0)


class Outcomes:
    """The outcome of each test, gathered from the reports of one or more processes."""

    def __init__(self) -> None:
        self.tests: Dict[str, str] = {}
        self.messages: Dict[str, str] = {}  # By test id, or by path for a file that was not collected.
        self.files: Dict[str, str] = {}  # The outcome of each file that was skipped or broken as a whole.

    def add(self, test: str, outcome: str, message: str) -> None:
        """Note an outcome of a test. If the same id is reported more than once, the worst outcome counts."""
        known = self.tests.get(test, UNREACHED)
        if known == UNREACHED or _WORST_LAST.index(outcome) > _WORST_LAST.index(known):
            self.tests[test] = outcome
            if message:
                self.messages[test] = message

    def read(self, report: bytes, why_cut: str) -> str:
        """Add the outcomes in one process's report, and return how it ended.

        The answer is `finished`, `in a test` or `outside tests`. A test that was running when the report stopped is an
        error, with `why_cut` as its message.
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
