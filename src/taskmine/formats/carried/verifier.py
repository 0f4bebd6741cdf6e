"""Grades an attempt in an exported image, by taskmine's own rules and with the steps that its sandboxes run.

Its arguments are the attempt, as `work_tree collect` wrote it, and a folder for the grade. If it cannot judge, it
writes no reward and exits with an error.
"""

import os
import sys
from typing import Any, Dict, List, NamedTuple, Optional, Tuple

from taskmine.formats.carried import files
from taskmine.formats.carried.work_tree import MAX_GROWTH, SNAPSHOT
from taskmine.formats.carried.worker import TASK, Worker
from taskmine.languages.inside.outcomes import Outcomes
from taskmine.tasks.rules.overlay import overlay
from taskmine.tasks.rules.restoring import may_build, restore
from taskmine.tasks.rules.verdict import doubt, judge, plainly_failed

JOB, GRADE, REWARD = "verifier.json", "grade.json", "reward.txt"


class Run(NamedTuple):
    verdict: str
    not_fixed: List[str]
    broken: List[str]
    hooks: List[str]
    test_edits: List[str]
    plainly_failed: bool
    output: str


class Verifier:
    def __init__(self, job: Dict[str, Any]) -> None:
        self._job, self._start, self._worker = job, files.read_snapshot(SNAPSHOT), Worker("nobody", job)

    def _built(self, tree: files.Tree) -> Tuple[files.Tree, List[str]]:
        """What is below /task after a build, less what the build may not write; and the names of those files."""
        found = files.read_folder(TASK)
        beside = {path: file for path, file in found.items() if path.partition("/")[0] != "repo"}
        written = {path[len("repo/") :]: file for path, file in found.items() if path.startswith("repo/")}
        written = {path: file for path, file in written.items() if file != tree.get(path)}
        blocked = [path for path in written if not may_build(path, tree, self._job["test_paths"])]
        built = overlay(tree, {path: file for path, file in written.items() if path not in blocked})
        without_residue = restore(tree, built, {}, {}, (), (), ())[0]
        return {**beside, **files.under("repo", without_residue)}, blocked

    def _test(self, built: files.Tree, outcomes: Outcomes) -> Tuple[Optional[str], str]:
        """The limit that stopped the tests, if one did, and their output."""
        job, stopped, output = self._job, None, ""
        seconds, (folder, name) = job["limits"]["run_seconds"], os.path.split(job["report"])
        for step in job["tests"]:
            self._worker.clear()
            self._worker.lay(overlay(built, files.unpack(step["files"])))
            done = self._worker.run(step, seconds, job["report"])
            report = files.read_folder(folder).get(name) if files.size_of(folder) < MAX_GROWTH else None
            outcomes.read(report.data if report else b"", "the run ended")
            seconds, stopped, output = seconds - done.seconds, stopped or done.stopped, output + done.output
        return stopped, output

    def run(self, changes: files.Packed) -> Run:
        job, outcomes = self._job, Outcomes()
        attempt = overlay(self._start, files.unpack(changes), changes)
        hidden, settings = files.unpack(job["hidden"]), files.unpack(job["runner_settings"])
        tree, edits, hooks = restore(
            self._start, attempt, hidden, settings, job["test_paths"], job["delete"], job["solution_hooks"]
        )
        failed = self._worker.build(tree, job["builds"])
        if failed:
            stopped, output = failed.stopped, failed.output
        else:
            built, blocked = self._built(tree)
            hooks += blocked
            stopped, output = self._test(built, outcomes)
        verdict, not_fixed, broken = judge(outcomes.tests, job["fail_to_pass"], job["pass_to_pass"], stopped)
        plain = plainly_failed(outcomes.tests, not_fixed, stopped)
        return Run(verdict, not_fixed, broken, hooks, edits, plain, output)

    def doubt(self, run: Run, changes: files.Packed) -> Optional[str]:
        solution = self._job["solution"]
        if run.plainly_failed or solution is None:
            return None
        return doubt(run, lambda: self.run(solution), lambda: self.run(changes))


def main(attempt: str, folder: str) -> None:
    job, changes = files.load(JOB), files.load(attempt)
    if changes is None:
        run = Run("over_limit", job["fail_to_pass"], [], [], [], False, "The attempt wrote more than can be kept.")
    else:
        verifier = Verifier(job)
        run = verifier.run(changes)
        doubt = verifier.doubt(run, changes)
        if doubt:
            sys.exit("%s\n%s, so the attempt cannot be judged." % (run.output, doubt))
    print("%s\nVerdict: %s" % (run.output, run.verdict))
    grade = {name: getattr(run, name) for name in ("verdict", "not_fixed", "broken", "hooks", "test_edits")}
    grade.update(exported=job["exported"], tampered=bool(run.hooks) or run.verdict == "forged")
    files.save(grade, os.path.join(folder, GRADE))
    files.save(int(run.verdict == "passed"), os.path.join(folder, REWARD))


if __name__ == "__main__":
    main(*sys.argv[1:])
