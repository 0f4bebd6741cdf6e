"""Runs `go test -json` inside a sandbox, one package at a time, and records each test's outcome.

The program's only argument is the path of job.json, which says which tests to run and where to write the report.
"""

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

# Matches a test function and captures its name. `TestMain`, which takes a `*testing.M`, is left out.
_TEST = re.compile(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*)\s*\((?![^)]*\.M\s*\))")
# A template that makes `go list` print the path of each test file that this platform compiles.
_LIST = "{{$d := .Dir}}{{range .TestGoFiles}}{{$d}}/{{.}}\n{{end}}{{range .XTestGoFiles}}{{$d}}/{{.}}\n{{end}}"
_PLANT = 'package %s\n\nimport "testing"\n\nfunc %s(t *testing.T) { t.Error("1 + 1 is not 3") }\n'
_OUTCOMES = {"pass": outcomes.PASSED, "fail": outcomes.FAILED, "skip": outcomes.SKIPPED}
# The lines that `go test` itself prints around a test's output.
_FRAME = re.compile(r"\s*(=== [A-Z]+|--- (PASS|FAIL|SKIP):) ")
_MESSAGE_LENGTH = 4000


def _text(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return stream.read()


def _function_of(test: str) -> str:
    """Return the id of the test function behind a test id: `a_test.go::TestAdd/zero` gives `a_test.go::TestAdd`."""
    path, _, name = test.partition("::")
    return "%s::%s" % (path, name.partition("/")[0])


def _files_by_test(repo: str, files: List[str]) -> Dict[str, str]:
    """Return a dict that maps the name of each test function in `files` to the path of its file.

    `files` are the test files of one Go package, relative to the folder `repo`. A name can occur twice, in package `x`
    and in package `x_test`. Such a name is left out, because the output of `go test` cannot tell the two tests apart.
    """
    found = defaultdict(list)
    for path in files:
        for name in _TEST.findall(_text(os.path.join(repo, path))):
            found[name].append(path)
    return {name: paths[0] for name, paths in found.items() if len(paths) == 1}


class PackageTests:
    """Runs the requested tests of one Go package, and reports their outcomes to `recorder`.

    `files` are all of the package's test files that compile on this platform, whether or not they were requested.
    """

    def __init__(self, recorder: outcomes.Recorder, files: List[str]) -> None:
        job = recorder.job
        self._recorder = recorder
        self._job = job
        self._folder = os.path.dirname(os.path.join(job["repo"], files[0]))
        self._files = [path for path in files if path in job["files"]]
        self._ids: Dict[str, str] = {}
        self._left: Set[str] = set()  # The names of the test functions that have yet to run.
        self._failed: Set[str] = set()
        self._any_passed = False
        only = None if job["only"] is None else set(map(_function_of, job["only"]))
        done = set(map(_function_of, job["done"]))
        for name, path in _files_by_test(job["repo"], files).items():
            test = "%s::%s" % (path, name)
            self._ids[name] = test
            if path in self._files and test not in done and (only is None or test in only):
                self._left.add(name)

    def run(self) -> None:
        """Run the package's requested tests and record their outcomes.

        A panic ends the `go test` process, so a new process is started for the tests that have not run yet.
        """
        planted = self._plant() if self._job["plant"] and self._left else ""
        while self._left:
            before = len(self._left)
            if self._run_once() or len(self._left) == before:
                break
        # Outcomes are read from the tests' own output, so code could print fake passes and then exit. To catch that,
        # the test that must fail is recorded as passed if other tests passed and it was never seen to fail.
        if planted and self._any_passed and planted not in self._failed:
            self._recorder.result(self._ids[planted], outcomes.PASSED)

    def _plant(self) -> str:
        """Write a test that always fails into the package, add it to the tests to run, and return its name.

        If that test is not reported as failed, the code under test has tampered with the results.
        """
        name = "TestValue" + os.urandom(4).hex()
        clause = re.search(r"(?m)^package\s+(\w+)", _text(os.path.join(self._job["repo"], self._files[0])))
        with open("%s/%s_test.go" % (self._folder, name.lower()), "w") as stream:
            stream.write(_PLANT % (clause.group(1) if clause else "main", name))
        self._ids[name] = outcomes.PLANTED + name
        self._left.add(name)
        return name

    def _command(self) -> List[str]:
        command: List[str] = ["go", "test", "-json", "-count=1", "-vet=off", "-timeout=0"] + self._job["arguments"]
        if self._job["reverse"]:
            # Go cannot run tests backwards. A fixed shuffle also exposes tests that depend on their order.
            command.append("-shuffle=2")
        return command + ["-run=^(%s)$" % "|".join(sorted(self._left)), "."]

    def _run_once(self) -> bool:
        """Run the remaining tests in one `go test` process, and record their outcomes.

        Returns False if the process crashed. The test that was running is then recorded as an error. If no test had
        started, as when the package does not compile, each requested file is recorded as an error.
        """
        process = driving.RunnerProcess(self._command(), self._folder, on_stdout=True)
        messages: Dict[str, str] = defaultdict(str)  # By test name. The package's own output is under "".
        ended: Dict[str, List[Tuple[str, str]]] = defaultdict(list)  # Each function's finished subtests and outcomes.
        running: List[str] = []
        compiling = True
        completed = False
        for event in process.events():
            if not event:
                if compiling:  # A slow compiler is not a test that hangs.
                    self._recorder.event("alive")
                continue
            compiling = False
            name = event.get("Test", "")
            output = event.get("Output", "")
            if not name and output in ("PASS\n", "FAIL\n"):
                completed = True
            if output:
                if not _FRAME.match(output) and len(messages[name]) < _MESSAGE_LENGTH:
                    messages[name] += output
                continue
            action = event.get("Action")
            function = name.partition("/")[0]
            if function not in self._left:
                continue
            if action in _OUTCOMES:
                ended[function].append((name, _OUTCOMES[action]))
            if name == function:
                running = [other for other in running if other != function]
                if action in ("run", "cont"):
                    running.append(function)
                elif action in _OUTCOMES:
                    self._record(function, ended[function], messages)
            if running:
                self._recorder.started(self._ids[running[-1]])
        if not completed and running:
            crashed = running[-1]
            self._record(crashed, ended[crashed] + [(crashed, outcomes.ERROR)], messages)
        elif not completed and not ended:
            for path in self._files:
                self._recorder.not_collected(path, outcomes.ERROR, (process.output + messages[""])[:2000])
        return completed

    def _record(self, function: str, results: List[Tuple[str, str]], messages: Dict[str, str]) -> None:
        """Record the outcomes of a finished test function and its subtests, and mark the function as done.

        `results` holds a (name, outcome) pair for each test or subtest, and `messages` maps each name to its output.
        """
        self._left.discard(function)
        for name, outcome in results:
            test = self._ids[function] + name[len(function) :]
            self._any_passed |= outcome == outcomes.PASSED
            if outcome == outcomes.FAILED:
                self._failed.add(name)
            if self._recorder.wants(test):
                self._recorder.result(test, outcome, "" if outcome == outcomes.PASSED else messages[name].strip())


def main() -> None:
    """Ask `go list` for the test files of the requested packages, and run each package's tests."""
    recorder = outcomes.Recorder(sys.argv[1])
    job = recorder.job
    folders = sorted({os.path.dirname(os.path.join(job["repo"], path)) for path in job["files"]})
    command = ["go", "list", "-e", "-find", "-f", _LIST] + job["arguments"] + folders
    listing = subprocess.check_output(command, cwd=os.path.join(job["repo"], job["root"])) if folders else b""
    packages = defaultdict(list)
    for path in filter(None, os.fsdecode(listing).split("\n")):
        packages[os.path.dirname(path)].append(os.path.relpath(path, job["repo"]))
    for files in packages.values():
        PackageTests(recorder, files).run()
    recorder.finish()


if __name__ == "__main__":
    main()
