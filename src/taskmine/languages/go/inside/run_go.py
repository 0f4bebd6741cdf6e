"""Runs `go test -json`, a package at a time. Its one argument is the job file."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from typing import TYPE_CHECKING, Dict, List, Set, Tuple

if TYPE_CHECKING:
    from taskmine.languages.inside import driving, outcomes
else:
    import driving
    import outcomes

_TEST = re.compile(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*)\s*\((?![^)]*\.M\s*\))")
_LIST = "{{$d := .Dir}}{{range .TestGoFiles}}{{$d}}/{{.}}\n{{end}}{{range .XTestGoFiles}}{{$d}}/{{.}}\n{{end}}"
_PLANT = 'package %s\n\nimport "testing"\n\nfunc %s(t *testing.T) { t.Error("1 + 1 is not 3") }\n'
_OUTCOMES = {"pass": outcomes.PASSED, "fail": outcomes.FAILED, "skip": outcomes.SKIPPED}
_FRAME = re.compile(r"\s*(=== [A-Z]+|--- (PASS|FAIL|SKIP):) ")
_MESSAGE_LENGTH = 4000


def _text(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return stream.read()


class Package:
    def __init__(self, recorder: outcomes.Recorder, files: List[str]) -> None:
        """`files` are all its test files that this platform compiles."""
        self._recorder, self._job, job = recorder, recorder.job, recorder.job
        self._folder = os.path.dirname(os.path.join(job["repo"], files[0]))
        homes = defaultdict(list)
        for path in files:
            for name in _TEST.findall(_text(os.path.join(job["repo"], path))):
                homes[name].append(path)
        # A package and its external tests can each have a test of one name, which the report cannot tell apart.
        self._ids = {name: "%s::%s" % (paths[0], name) for name, paths in homes.items() if len(paths) == 1}
        only = None if job["only"] is None else {_top(test) for test in job["only"]}
        done, self._files = set(map(_top, job["done"])), [path for path in files if path in job["files"]]
        chosen = (name for name, test in self._ids.items() if homes[name][0] in self._files and test not in done)
        self._left = {name for name in chosen if only is None or self._ids[name] in only}
        self._failed: Set[str] = set()
        self._any_passed = False

    def run(self) -> None:
        planted = self._plant() if self._job["plant"] and self._left else ""
        while self._left:
            before = len(self._left)
            if self._run_once() or len(self._left) == before:
                break
        # The report is read from the tests' own output, so code can print passes and then exit.
        if planted and self._any_passed and planted not in self._failed:
            self._recorder.result(self._ids[planted], outcomes.PASSED)

    def _plant(self) -> str:
        name = "TestValue" + os.urandom(4).hex()
        clause = re.search(r"(?m)^package\s+(\w+)", _text(os.path.join(self._job["repo"], self._files[0])))
        with open("%s/%s_test.go" % (self._folder, name.lower()), "w") as stream:
            stream.write(_PLANT % (clause.group(1) if clause else "main", name))
        self._ids[name] = outcomes.PLANTED + name
        self._left.add(name)
        return name

    def _command(self) -> List[str]:
        command: List[str] = ["go", "test", "-json", "-count=1", "-vet=off", "-timeout=0"] + self._job["arguments"]
        # Go cannot run tests backwards. A fixed shuffle also brings out those that need an order.
        return command + ["-shuffle=2"] * self._job["reverse"] + ["-run=^(%s)$" % "|".join(sorted(self._left)), "."]

    def _run_once(self) -> bool:
        """Whether the tests ran to their end. A panic ends the process, and those behind it need another."""
        process = driving.Process(self._command(), self._folder, on_stdout=True)
        said: Dict[str, str] = defaultdict(str)
        ended: Dict[str, List[Tuple[str, str]]] = defaultdict(list)
        running: List[str] = []
        compiling, whole = True, False
        for event in process.events():
            if not event:
                if compiling:
                    self._recorder.event("alive")
                continue
            action, name, output = event.get("Action"), event.get("Test", ""), event.get("Output", "")
            top, compiling = name.partition("/")[0], False
            whole = whole or (not name and output in ("PASS\n", "FAIL\n"))
            if output and not _FRAME.match(output) and len(said[name]) < _MESSAGE_LENGTH:
                said[name] += output
            if output or top not in self._left:
                continue
            if action in _OUTCOMES:
                ended[top].append((name, _OUTCOMES[action]))
            if name == top:
                running = [other for other in running if other != top] + [top] * (action in ("run", "cont"))
                if action in _OUTCOMES:
                    self._settle(top, ended[top], said)
            if running:
                self._recorder.started(self._ids[running[-1]])
        if running and not whole:
            self._settle(running[-1], ended[running[-1]] + [(running[-1], outcomes.ERROR)], said)
        elif not whole and not ended:
            for path in self._files:
                self._recorder.not_collected(path, outcomes.ERROR, (process.output + said[""])[:2000])
        return whole

    def _settle(self, top: str, ended: List[Tuple[str, str]], said: Dict[str, str]) -> None:
        self._left.discard(top)
        for name, outcome in ended:
            test = self._ids[top] + name[len(top) :]
            self._any_passed |= outcome == outcomes.PASSED
            if outcome == outcomes.FAILED:
                self._failed.add(name)
            if self._recorder.wants(test):
                self._recorder.result(test, outcome, "" if outcome == outcomes.PASSED else said[name].strip())


def _top(test: str) -> str:
    path, _, name = test.partition("::")
    return "%s::%s" % (path, name.partition("/")[0])


def main() -> None:
    recorder = outcomes.Recorder(sys.argv[1])
    job = recorder.job
    folders = sorted({os.path.dirname(os.path.join(job["repo"], path)) for path in job["files"]})
    command = ["go", "list", "-e", "-find", "-f", _LIST] + job["arguments"] + folders
    listing = subprocess.check_output(command, cwd=os.path.join(job["repo"], job["root"])) if folders else b""
    packages = defaultdict(list)
    for path in filter(None, os.fsdecode(listing).split("\n")):
        packages[os.path.dirname(path)].append(os.path.relpath(path, job["repo"]))
    for files in packages.values():
        Package(recorder, files).run()
    recorder.finish()


if __name__ == "__main__":
    main()
