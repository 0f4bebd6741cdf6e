"""The structured report of a test run: how runners write it, and the one way that it is read.

It is a JSON line for each event, written as it happens, so that a crash or a hang can be pinned on one test.
"""

import json
import os
from typing import Any, Dict, List, Optional, Sequence, Set

PASSED, SKIPPED, FAILED, ERROR = "passed", "skipped", "failed", "error"
UNREACHED = "unreached"  # collected, but the run ended before its turn
PLANTED = "planted:"  # starts the id of a test that we add and that must fail
_WORST_LAST = [PASSED, SKIPPED, FAILED, ERROR]
_MESSAGE_LENGTH = 2000


def _storable(text: str) -> str:
    """A runner may cut a title or a message in the middle of a surrogate pair, and no file can hold half of one."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")


def _id(test: str) -> str:
    path, mark, name = test.partition("::")  # a path's own surrogates stand for its bytes
    return path + mark + _storable(name)


class Recorder:
    """Holds the job that the host laid beside the runner, and writes the report."""

    def __init__(self, job_path: str) -> None:
        with open(job_path) as stream:
            self.job: Dict[str, Any] = json.load(stream)
        self._only: Optional[Set[str]] = None if self.job["only"] is None else set(self.job["only"])
        self._files: Optional[Set[str]] = None if self.job["files"] is None else set(self.job["files"])
        self._done = set(self.job["done"])
        self._report = os.open(self.job["report"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        # Tests patch these.
        self._write, self._encode, self._getpid, self._exit = os.write, json.JSONEncoder().encode, os.getpid, os._exit
        self._pid = os.getpid()

    def wants(self, test: str) -> bool:
        if test.startswith(PLANTED):
            return True
        test = _id(test)
        if self._only is not None:
            return test in self._only and test not in self._done
        return test not in self._done and (self._files is None or test.partition("::")[0] in self._files)

    def event(self, *fields: object) -> None:
        if self._getpid() == self._pid:  # a forked child may run on into the runner's code
            self._write(self._report, (self._encode(fields) + "\n").encode())

    def collected(self, tests: Sequence[str]) -> None:
        self.event("collected", list(map(_id, tests)))

    def not_collected(self, path: str, outcome: str, message: str) -> None:
        self.event("file", path, outcome, _storable(message[-_MESSAGE_LENGTH:]))

    def started(self, test: str) -> None:
        self.event("start", _id(test))

    def result(self, test: str, outcome: str, message: str = "") -> None:
        self.event("result", _id(test), outcome, _storable(message[:_MESSAGE_LENGTH]))

    def finish(self) -> None:
        """End the process at once: a leftover thread must not turn a whole report into a time-out."""
        self.event("end")
        self._exit(0)


class Outcomes:
    def __init__(self) -> None:
        self.tests: Dict[str, str] = {}
        self.messages: Dict[str, str] = {}  # by test id, or by path for a file that was not collected
        self.files: Dict[str, str] = {}  # files that were skipped or broken as a whole

    def add(self, test: str, outcome: str, message: str) -> None:
        """The worst report for an id wins."""
        known = self.tests.get(test, UNREACHED)
        if known == UNREACHED or _WORST_LAST.index(outcome) > _WORST_LAST.index(known):
            self.tests[test] = outcome
            if message:
                self.messages[test] = message

    def read(self, report: bytes, why_cut: str) -> str:
        """Take in one process's report. Says how it ended: `finished`, `in a test` or `outside tests`."""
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
            except (ValueError, TypeError, IndexError):  # cut off by a kill, or scribbled on by a test
                break
        if running:
            self.add(running, ERROR, why_cut)
        for test in collected:
            self.tests.setdefault(test, UNREACHED)
        return "in a test" if running else "outside tests"
