"""Runs Jest, Vitest, Mocha or node:test with a reporter of ours. Its one argument is the job file."""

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
# The planted test goes at the end of each file, since most runners keep one file's patches from the next.
_LOAD = "(process.getBuiltinModule || require)"
_ASSERT = "() => %s('assert').strictEqual(1 + 1, 3)" % _LOAD
_PLANTS = {
    "jest": "try { test('NAME', () => expect(1 + 1).toBe(3)) } catch (_) {}",
    "vitest": "import * as NAME from 'vitest'; NAME.test('NAME', () => NAME.expect(1 + 1).toBe(3))",
    "mocha": "try { (globalThis.it || globalThis.test)('NAME', %s) } catch (_) {}" % _ASSERT,
    "node": "try { %s('node:test').test('NAME', %s) } catch (_) {}" % (_LOAD, _ASSERT),
}


class Driver:
    def __init__(self, recorder: outcomes.Recorder) -> None:
        self._recorder, self._job = recorder, recorder.job
        self._planted = "value" + os.urandom(4).hex()
        begun = {test.partition("::")[0] for test in self._job["done"]}
        self._left = [path for path in self._job["files"] if path not in begun][:: -1 if self._job["reverse"] else 1]
        self._seen: Dict[str, int] = Counter()

    def _full(self, paths: List[str]) -> List[str]:
        return [os.path.join(self._job["repo"], path) for path in paths]

    def run(self) -> bool:
        """False if the runner did not even start."""
        for path in self._full(self._left) if self._job["plant"] else ():
            with open(path, "a") as stream:
                stream.write("\n// @ts-ignore\n;%s\n" % _PLANTS[self._job["runner"]].replace("NAME", self._planted))
        while self._left:
            before = len(self._left)
            self._run_once(self._left[: 1 if self._job["runner"] == "node" else None])
            if len(self._left) == before:
                return False
        return True

    def _command(self, paths: List[str]) -> List[str]:
        runner, files = self._job["runner"], self._full(paths)
        command: List[str] = self._job["arguments"] + _OPTIONS[runner].format(HERE).split()
        os.environ["TASKMINE_FILE"] = files[0]
        if runner == "mocha":  # the reporter loads the files, after whatever the project's own command names
            unwanted = self._full([path for path in self._job["modules"] if path not in paths])
            with open(HERE + "/files.json", "w") as stream:
                json.dump({"wanted": files, "unwanted": unwanted}, stream)
            # Old releases refuse options that they do not know. A bare file stands in place of the default folder.
            major = self._mocha_major()
            return command + ["--no-parallel"] * (major >= 8) + ["--file"] * (major >= 5) + files[:1]
        return command + files

    def _mocha_major(self) -> int:
        folder = Path(self._job["repo"], self._job["root"])
        manifests = (above / "node_modules/mocha/package.json" for above in (folder, *folder.parents))
        versions = (json.loads(path.read_bytes())["version"] for path in manifests if path.exists())
        return int(next(versions, "0").partition(".")[0])

    def _run_once(self, paths: List[str]) -> None:
        """Until the runner ends, or dies in a file. The files that it did not reach are left for another turn."""
        process = driving.Process(self._command(paths), self._full([self._job["root"]])[0])
        running = list(paths) if self._job["runner"] == "node" else []
        over = set()
        self._mark(running)
        for event in filter(None, process.events()):
            path = os.path.relpath(event.get("file") or ".", self._job["repo"])
            if event["kind"] == "end":
                over, running = set(paths), []
            elif event["kind"] in ("begin", "done"):
                running = [other for other in running if other != path]
                if event["kind"] == "done":
                    over.add(path)
                else:
                    running.append(path)
            elif event["kind"] == "broken":
                self._recorder.not_collected(path, outcomes.ERROR, driving.plain(event["message"])[:2000])
            elif event["kind"] == "test":
                self._record(path, event)
            self._mark(running)
        if not over and re.search(r"(?m)^No test(s| files) found", process.output):  # the settings leave them out
            over = set(paths)
        for path in running[-1:]:
            self._recorder.not_collected(path, outcomes.ERROR, process.output)
        self._left = [path for path in self._left if path not in over and path not in running[-1:]]

    def _mark(self, running: List[str]) -> None:
        """If the run is stopped now, the file that began last takes the blame."""
        if running:
            self._recorder.started(running[-1] + "::")
        else:
            self._recorder.event("alive")

    def _record(self, path: str, event: Dict[str, Any]) -> None:
        test = "::".join([path] + [str(name) for name in event["names"]])
        self._seen[test] += 1
        if event["names"][-1] == self._planted:
            test = outcomes.PLANTED + test
        elif self._seen[test] > 1:
            test += " #%d" % self._seen[test]
        if self._recorder.wants(test):
            self._recorder.result(test, event["outcome"], driving.plain(event["message"]))


def main() -> None:
    recorder = outcomes.Recorder(sys.argv[1])
    if Driver(recorder).run():
        recorder.finish()
    sys.exit(1)


if __name__ == "__main__":
    main()
