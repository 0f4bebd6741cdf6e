"""The program that grades an attempt inside an exported Docker image.

It uses the same grading rules, and the same build and test steps, as taskmine itself. Its two arguments are the JSON
file in which work_tree.py recorded the attempt, and a folder in which to write grade.json and reward.txt. If it cannot
judge the attempt, it writes neither file and exits with an error.
"""

import os
import sys
from typing import Any, Callable, Dict, List, Mapping, Optional, Tuple

from taskmine.formats.carried.files import (
    MAX_WRITTEN_BYTES,
    LoadedFile,
    LoadedTree,
    PackedTree,
    list_files,
    load_files,
    load_json,
    read_snapshot,
    save_json,
    total_size,
    unpack,
)
from taskmine.formats.carried.layout import GRADE_FILE, REWARD_FILE, SNAPSHOT, VERIFIER_JOB
from taskmine.formats.carried.step_runner import StepRunner
from taskmine.languages.inside.outcomes import Outcomes
from taskmine.sandbox.inside.task_files import TASK
from taskmine.tasks.rules.grading import Judgement, ObservedRun, grade_attempt
from taskmine.tasks.rules.overlay import overlay
from taskmine.tasks.rules.restoring import GradingInputs, is_residue

_REPO_PREFIX = "repo/"


class Verifier:
    """Grades attempts at one task, inside an exported Docker image.

    `job` is the parsed verifier.json, which describes the task. `grade(...).run.details` holds the output of the tests,
    or of a failed build.
    """

    def __init__(self, job: Dict[str, Any]) -> None:
        self._job = job
        self._runner = StepRunner("nobody", job)
        self._task = GradingInputs(
            start=read_snapshot(SNAPSHOT),
            hidden=unpack(job["hidden"]),
            runner_settings=unpack(job["runner_settings"]),
            test_paths=job["test_paths"],
            delete=job["delete"],
            solution_hooks=job["solution_hooks"],
            fail_to_pass=job["fail_to_pass"],
            pass_to_pass=job["pass_to_pass"],
        )

    def grade(self, changes: Optional[PackedTree]) -> Judgement:
        """Grade an attempt, given as its `changes` to the code before the fix.

        `changes` is None if the attempt was too large to record, and the verdict is then `over_limit`.
        """
        if changes is None:
            run = ObservedRun({}, stopped=None, blocked=(), details="The attempt wrote more than can be kept.")
            return Judgement("over_limit", self._job["fail_to_pass"], broken=[], hooks=[], test_edits=[], run=run)
        return grade_attempt(self._task, self._start_with(changes), self._solution, self._run_tests)

    def _start_with(self, changes: PackedTree) -> LoadedTree:
        return overlay(self._task.start, unpack(changes), delete=changes)

    def _solution(self) -> Optional[LoadedTree]:
        changes = self._job["solution"]
        return None if changes is None else self._start_with(changes)

    def _run_tests(self, tree: Mapping[str, LoadedFile], may_build: Callable[[str], bool]) -> ObservedRun:
        """Build the code in `tree`, run each test command on a clean copy of the built files, and return the outcomes.

        `may_build(path)` says whether the build may write that path. The tests never see a forbidden write. If the
        build fails, no test is run.
        """
        failed_step = self._runner.build(tree)
        if failed_step:
            return ObservedRun({}, failed_step.stopped, blocked=(), details=failed_step.output)
        built, blocked = _files_after_build(tree, may_build)
        outcomes = Outcomes()
        stopped = None
        output = ""
        seconds_left = self._job["limits"]["run_seconds"]
        for step in self._job["tests"]:
            self._runner.clear()
            self._runner.write(overlay(built, unpack(step["files"])))
            done = self._runner.run(step, seconds_left, self._job["report"])
            outcomes.read(_read_report(self._job["report"]), "the run ended")
            seconds_left -= done.seconds
            stopped = stopped or done.stopped
            output += done.output
        return ObservedRun(outcomes.tests, stopped, blocked, details=output)


def _files_after_build(
    tree: Mapping[str, LoadedFile], may_build: Callable[[str], bool]
) -> Tuple[LoadedTree, List[str]]:
    """Read /task after a build, and return (the files to test, the paths that the build wrongly wrote).

    `tree` is the repository before the build. `may_build(path)` says whether the build may write that path in the
    repository. Forbidden writes, bytecode and caches are left out of the files. The files are keyed by paths relative
    to /task.
    """
    beside_the_repo = {}
    products = {}
    blocked = []
    for task_path, file in load_files(TASK, list_files(TASK)).items():
        if not task_path.startswith(_REPO_PREFIX):
            beside_the_repo[task_path] = file
            continue
        path = task_path[len(_REPO_PREFIX) :]
        if file == tree.get(path):
            continue
        if not may_build(path):
            blocked.append(path)
        elif not is_residue(path):
            products[path] = file
    repo = {_REPO_PREFIX + path: file for path, file in overlay(tree, products).items()}
    return overlay(beside_the_repo, repo), blocked


def _read_report(path: str) -> bytes:
    """Return the content of the file of test outcomes at `path`, or empty bytes if the file is missing or too large.

    A symbolic link at `path` is not followed.
    """
    folder, name = os.path.split(path)
    found = [candidate for candidate in list_files(folder) if candidate == path]
    if not found or total_size(found) >= MAX_WRITTEN_BYTES:
        return b""
    return load_files(folder, found)[name].data


def main(attempt_file: str, result_folder: str) -> None:
    """Grade the attempt in `attempt_file`, print the tests' output, and write the results into `result_folder`.

    The results are grade.json, with the details, and reward.txt, with 1 for a pass and 0 otherwise. If the verdict
    cannot be trusted, neither is written and the process exits with an error.
    """
    job = load_json(VERIFIER_JOB)
    judgement = Verifier(job).grade(load_json(attempt_file))
    output = judgement.run.details
    if judgement.doubt:
        sys.exit("%s\n%s, so the attempt cannot be judged." % (output, judgement.doubt))
    print("%s\nVerdict: %s" % (output, judgement.verdict))
    grade = {
        "verdict": judgement.verdict,
        "not_fixed": judgement.not_fixed,
        "broken": judgement.broken,
        "hooks": judgement.hooks,
        "test_edits": judgement.test_edits,
        "exported": job["exported"],
        "tampered": judgement.tampered,
    }
    save_json(grade, os.path.join(result_folder, GRADE_FILE))
    save_json(int(judgement.verdict == "passed"), os.path.join(result_folder, REWARD_FILE))


if __name__ == "__main__":
    main(*sys.argv[1:])
