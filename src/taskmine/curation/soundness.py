"""The one definition of a sound task, which `check` and the audit share.

A task is sound if its files match their digests, nothing that an agent is given holds the answer, doing nothing fails,
and its own solution passes.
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
    """One reason why a task is not sound."""

    kind: Literal["altered_file", "no_solution", "leak", "start_passes", "solution_fails"]
    message: str  # A whole sentence for the user.
    culprit: str = ""  # The altered file, or the test that the solution fails (the verdict, if it fails none).


@dataclass(frozen=True)
class SoundnessResult:
    """What an examination of one task found. The task is sound if there are no faults."""

    faults: list[SoundnessFault]
    solution_grades: list[Grade]  # This is empty if the task's files were not fit to be run.


class SoundnessExaminer:
    """An examiner of one task's soundness, which works from the task's files alone and grades with the real grader."""

    def __init__(self, sandbox: Sandbox, stored: StoredTask, settings: Settings) -> None:
        self._sandbox = sandbox
        self._stored = stored
        self._settings = settings.for_repository(stored.task.source)
        self.grader = Grader(sandbox, stored, self._settings)

    @cached_property
    def evidence(self) -> Evidence:
        """Return the task's evidence, collected afresh so that a stale evidence.json cannot hide a leak."""
        return collect_stored_evidence(self._stored, self._settings)

    def examine(self, solution_trials: int) -> SoundnessResult:
        """Look for every fault of the task. Its solution is graded `solution_trials` times, and must always pass.

        Raises InputError if the task's files cannot be used, and MachineryError if its tests cannot be run.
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
    """Return a fault unless the unchanged start, graded like any attempt, fails a fail_to_pass test.

    The grade must come from a run of both test lists, since a test may pass only after another has run. A broken
    pass_to_pass test does not count as failing, since it does not show that the task's problem is there.
    """
    if grade.passed:
        return [SoundnessFault("start_passes", "Doing nothing passes.")]
    if not grade.not_fixed:
        return [SoundnessFault("start_passes", "Doing nothing passes every fail_to_pass test.")]
    return []


def _faults_of_solution(grades: list[Grade]) -> list[SoundnessFault]:
    """Return a fault for the first of the solution's grades that is not a pass, or an empty list if all are."""
    for grade in grades:
        if not grade.passed:
            test = next(iter(grade.not_fixed + grade.broken), "")
            message = f"The solution does not pass ({grade.verdict}: {test})."
            return [SoundnessFault("solution_fails", message, test or grade.verdict)]
    return []
