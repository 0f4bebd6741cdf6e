"""A script that runs Jest, Vitest, Mocha or node:test in the sandbox, and records each test's outcome.

Its one argument is the path of job.json, which says what to run.
"""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Dict, List

if TYPE_CHECKING:
    from taskmine.languages.inside import driving, outcomes
else:
    import driving
    import outcomes

HERE = os.path.dirname(os.path.abspath(__file__))
_OPTIONS = {
    "jest": "--ci --runInBand --forceExit --coverage=false --bail=0 --watchAll=false --no-watchman "
    "--cacheDirectory=/task/cache/jest --reporters={}/report_jest.cjs --runTestsByPath",
    "vitest": "--run --allowOnly --no-coverage --reporter={}/report_vitest.mjs",
    "mocha": "--reporter={}/report_mocha.cjs",
    "node": "--test-reporter={}/report_node.cjs",
}
# The always-failing test is added to every file, because most runners isolate one file's patches from the next file.
_LOAD = "(process.getBuiltinModule || require)"
_ASSERT = "() => %s('assert').strictEqual(1 + 1, 3)" % _LOAD
_PLANTS = {
    "jest": "try { test('NAME', () => expect(1 + 1).toBe(3)) } catch (_) {}",
    "vitest": "import * as NAME from 'vitest'; NAME.test('NAME', () => NAME.expect(1 + 1).toBe(3))",
    "mocha": "try { (globalThis.it || globalThis.test)('NAME', %s) } catch (_) {}" % _ASSERT,
    "node": "try { %s('node:test').test('NAME', %s) } catch (_) {}" % (_LOAD, _ASSERT),
}


class NodeDriver:
    """Runs JavaScript test files and records their outcomes, restarting the test runner if a file crashes it."""

    def __init__(self, recorder: outcomes.Recorder) -> None:
        self._recorder = recorder
        self._job = recorder.job
        self._planted = "value" + os.urandom(4).hex()
        begun = {test.partition("::")[0] for test in self._job["done"]}
        self._left = [path for path in self._job["files"] if path not in begun]
        if self._job["reverse"]:
            self._left.reverse()
        self._times_seen: Dict[str, int] = Counter()

    def run(self) -> bool:
        """Run the requested test files, and record the outcomes.

        Return True when all files are done. Return False if a test runner process exited without reaching any file. If
        job.json sets `plant`, an always-failing test is first appended to each file, to detect cheating.
        """
        if self._job["plant"]:
            self._plant()
        while self._left:
            before = len(self._left)
            # node:test has no command that runs several files in one process.
            self._run_once(self._left[:1] if self._job["runner"] == "node" else self._left)
            if len(self._left) == before:
                return False
        return True

    def _absolute(self, path: str) -> str:
        return os.path.join(self._job["repo"], path)

    def _plant(self) -> None:
        """Append an always-failing test to each test file. If such a test passes, the code under test has cheated."""
        test = _PLANTS[self._job["runner"]].replace("NAME", self._planted)
        for path in self._left:
            with open(self._absolute(path), "a") as stream:
                stream.write("\n// @ts-ignore\n;%s\n" % test)

    def _command(self, paths: List[str]) -> List[str]:
        """Return the command line that runs the test files in `paths`.

        As a side effect, set the environment variable TASKMINE_FILE and, for Mocha, write `files.json`. Both tell
        taskmine's plug-in in the test runner which files are being run.
        """
        runner = self._job["runner"]
        files = [self._absolute(path) for path in paths]
        command: List[str] = self._job["arguments"] + _OPTIONS[runner].format(HERE).split()
        os.environ["TASKMINE_FILE"] = files[0]
        if runner != "mocha":
            return command + files
        # Our Mocha reporter loads the files itself, after whatever the project's own command names.
        unwanted = [self._absolute(path) for path in self._job["modules"] if path not in paths]
        with open(HERE + "/files.json", "w") as stream:
            json.dump({"wanted": files, "unwanted": unwanted}, stream)
        # Old releases refuse options that they do not know.
        major = self._mocha_major()
        if major >= 8:
            command.append("--no-parallel")
        if major >= 5:
            command.append("--file")
        # Before version 5, naming one file as a plain argument stops Mocha from looking for its default folder.
        return command + files[:1]

    def _mocha_major(self) -> int:
        """Return the major version of the Mocha that the suite's folder would load, or 0 if there is none."""
        folder = Path(self._job["repo"], self._job["root"])
        for above in (folder, *folder.parents):
            manifest = above / "node_modules/mocha/package.json"
            if manifest.exists():
                return int(json.loads(manifest.read_bytes())["version"].partition(".")[0])
        return 0

    def _run_once(self, paths: List[str]) -> None:
        """Run the test files in `paths` in one process, record their outcomes, and remove them from `self._left`.

        If the process dies, the file that it was running is recorded as an error. The files that it did not reach stay
        in `self._left` for the next process.
        """
        process = driving.RunnerProcess(self._command(paths), self._absolute(self._job["root"]))
        running = list(paths) if self._job["runner"] == "node" else []
        finished = set()
        self._note_running(running)
        for event in filter(None, process.events()):
            kind = event["kind"]
            path = os.path.relpath(event.get("file") or ".", self._job["repo"])
            if kind == "end":
                finished = set(paths)
                running = []
            elif kind == "begin":
                running = [other for other in running if other != path] + [path]
            elif kind == "done":
                running = [other for other in running if other != path]
                finished.add(path)
            elif kind == "broken":
                self._recorder.not_collected(path, outcomes.ERROR, driving.without_colour(event["message"])[:2000])
            elif kind == "test":
                self._record(path, event)
            self._note_running(running)
        if not finished and re.search(r"(?m)^No test(s| files) found", process.output):
            finished = set(paths)  # The project's settings leave these files out.
        if running:
            self._recorder.not_collected(running[-1], outcomes.ERROR, process.output)
            finished.add(running[-1])
        self._left = [path for path in self._left if path not in finished]

    def _note_running(self, running: List[str]) -> None:
        """Record that the last test file in `running` is in progress, so that a crash or hang is blamed on that file.

        If `running` is empty, record only that the run has not hung.
        """
        if running:
            self._recorder.started(running[-1] + "::")
        else:
            self._recorder.event("alive")

    def _record(self, path: str, event: Dict[str, Any]) -> None:
        """Record the outcome that `event` gives for one test in the file `path`.

        If several tests in a file have the same full title, the second gets ` #2` added to its id, and so on.
        """
        test = "::".join([path] + [str(name) for name in event["names"]])
        self._times_seen[test] += 1
        if event["names"][-1] == self._planted:
            test = outcomes.PLANTED + test
        elif self._times_seen[test] > 1:
            test += " #%d" % self._times_seen[test]
        if self._recorder.wants(test):
            self._recorder.result(test, event["outcome"], driving.without_colour(event["message"]))


def main() -> None:
    """Run the tests that job.json asks for. Exit with status 1 if the test runner cannot start."""
    recorder = outcomes.Recorder(sys.argv[1])
    if NodeDriver(recorder).run():
        recorder.finish()
    sys.exit(1)


if __name__ == "__main__":
    main()
