"""Testing whether a task is sound, that is, fit to grade agents with. `taskmine check` and the audit both use this.

A task is sound if four things are true. Its files match their recorded hashes. Nothing that an agent is given holds the
answer. Doing nothing fails. The task's own solution passes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from taskmine.core.settings import Settings
from taskmine.curation.leaks import leaks_in_environment, leaks_in_task
from taskmine.prompts.evidence import collect_stored_evidence
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.grader import Grade, Grader
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask, altered_files


@dataclass(frozen=True)
class SoundnessFault:
    """One thing that makes a task unfit for use, such as a leaked answer or a solution that fails the tests."""

    kind: Literal["altered_file", "no_solution", "leak", "start_passes", "solution_fails"]
    message: str  # A whole sentence for the user.
    culprit: str = ""  # The altered file, or the test that the solution fails (the verdict, if it fails none).


@dataclass(frozen=True)
class SoundnessResult:
    """The result of checking that one task works and leaks no answer. The task is fine if `faults` is empty."""

    faults: list[SoundnessFault]
    solution_grades: list[Grade]  # This is empty if the task's files were not fit to be run.


class SoundnessExaminer:
    """Checks that one task is intact, leaks no answer, fails without a fix, and passes with its solution.

    The checks use only the task's saved files, and the same grader as for agents' attempts.
    """

    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: Settings) -> None:
        self._sandbox = sandbox
        self._stored = stored
        self._settings = settings.for_repository(stored.task.source)
        self.grader = Grader(sandbox, stored, self._settings)

    @cached_property
    def evidence(self) -> Evidence:
        """Return the facts about the task's fix and tests that are used to look for leaks of the answer.

        They are recomputed from the task's files, so that an out-of-date evidence.json cannot hide a leak.
        """
        return collect_stored_evidence(self._stored, self._settings)

    def examine(self, solution_trials: int) -> SoundnessResult:
        """Check that the task's files are intact, no answer leaks, doing nothing fails and the solution passes.

        Return the faults that were found. The solution is graded `solution_trials` times, and must pass each time. If a
        file was altered or the solution is missing, no test is run. Raises InputError if the task's files cannot be
        used, and MachineryError if its tests cannot be run.
        """
        stored = self._stored
        if altered := altered_files(stored):
            remedy = "restore it, or run `check --accept-edits` if the edit was meant"
            message = f"{altered[0]} does not match its digest; {remedy}."
            return SoundnessResult([SoundnessFault("altered_file", message, altered[0])], [])
        if stored.solution is None:
            message = f"{stored.folder.solution} is missing, so the task cannot be shown to be solvable."
            return SoundnessResult([SoundnessFault("no_solution", message)], [])

        leaks = leaks_in_task(stored, self.evidence)
        leaks += leaks_in_environment(self._sandbox, self.grader.setup, stored, self.evidence, self._settings)
        faults = [SoundnessFault("leak", leak) for leak in leaks]
        start_grade, _ = self.grader.grade_once(stored.start)
        faults += _faults_of_start(start_grade)
        solution_grades = []
        for _trial in range(solution_trials):
            grade, _ = self.grader.grade_once(stored.solution)
            solution_grades.append(grade)
        faults += _faults_of_solution(solution_grades)
        return SoundnessResult(faults, solution_grades)


def _faults_of_start(grade: Grade) -> list[SoundnessFault]:
    """Return a list with one fault if every fail_to_pass test passes without the fix, or else an empty list.

    `grade` is the result of testing the unchanged starting code. That run must include the pass_to_pass tests, since
    one test may depend on another. Their results are ignored, because only a fail_to_pass test can show the task's bug.
    """
    if grade.passed:
        return [SoundnessFault("start_passes", "Doing nothing passes.")]
    if not grade.not_fixed:
        return [SoundnessFault("start_passes", "Doing nothing passes every fail_to_pass test.")]
    return []


def _faults_of_solution(grades: list[Grade]) -> list[SoundnessFault]:
    """Return a list with one fault if a task's own solution failed in any of `grades`, and otherwise an empty list.

    The fault describes the first failure.
    """
    for grade in grades:
        if not grade.passed:
            test = next(iter(grade.not_fixed + grade.broken), "")
            message = f"The solution does not pass ({grade.verdict}: {test})."
            return [SoundnessFault("solution_fails", message, test or grade.verdict)]
    return []
