"""The audit's `self_check`, which tests that every task and twin still works, by the same rules as `taskmine check`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from taskmine.canaries.findings import Finding
from taskmine.core.errors import InputError, MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.settings import Settings
from taskmine.curation.soundness import SoundnessExaminer, SoundnessFault
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.task import StoredTask

_MAX_ERRORS_SHOWN = 3


@dataclass(frozen=True)
class _SelfCheckOutcome:
    """The result of checking that one task still works. The task is fine if `fault` and `error` are both None.

    `fault` says what is wrong with the task. `error` says why taskmine could not examine it.
    """

    task_id: str
    fault: str | None = None
    error: str | None = None  # A failure of our machinery, which kept the task from being examined.


def self_check(
    sandbox: Sandbox, tasks: Sequence[StoredTask], settings: Settings, workers: Workers
) -> tuple[Finding, list[str]]:
    """Check that every task still works and leaks no answer.

    A task works if its solution passes and its unchanged code fails. Return the result of the check, and up to three
    error messages. Each message says why taskmine could not run a task.
    """
    examine = partial(_examine_task, sandbox, settings)
    with closing(workers.results(examine, tasks, "Self-check", sandbox.abort)) as results:
        outcomes = sorted(results, key=lambda outcome: outcome.task_id)
    errors = [outcome.error for outcome in outcomes if outcome.error is not None]
    examined = [outcome.task_id for outcome in outcomes if outcome.error is None]
    faults = {outcome.task_id: outcome.fault for outcome in outcomes if outcome.fault}

    reason = f"{len(examined) - len(faults)} of {len(tasks)} tasks and twins are still sound."
    if faults:
        first_id = min(faults)
        reason += f" {first_id}: {faults[first_id]}"
    if errors:
        reason += f" {len(errors)} could not be run."
    status: Literal["failed", "inconclusive", "passed"]
    if faults:
        status = "failed"
    elif errors:
        status = "inconclusive"
    else:
        status = "passed"
    finding = Finding(
        name="self_check",
        status=status,
        reason=reason,
        advice={task_id: f"Retire or mend it: {fault}" for task_id, fault in faults.items()},
        examined=tuple(examined),
        figures={"unsound": len(faults)},
    )
    return finding, sorted(set(errors))[:_MAX_ERRORS_SHOWN]


def _examine_task(sandbox: Sandbox, settings: Settings, stored: StoredTask) -> _SelfCheckOutcome:
    """Check that one task still works, and return what is wrong with it, if anything.

    Damaged task files are reported in the result's `fault`. A failure of taskmine itself, such as a sandbox that does
    not start, is reported in its `error` and does not count against the task.
    """
    # A StoredTask caches its trees, so a copy is examined, and freed afterwards.
    examiner = SoundnessExaminer(sandbox, replace(stored), settings)
    try:
        fault = _repeated_fault(examiner)
    except InputError as error:
        return _SelfCheckOutcome(stored.task.id, fault=str(error))
    except MachineryError as error:
        return _SelfCheckOutcome(stored.task.id, error=str(error))
    if fault is None:
        return _SelfCheckOutcome(stored.task.id)
    return _SelfCheckOutcome(stored.task.id, fault=_describe_fault(fault))


def _repeated_fault(examiner: SoundnessExaminer) -> SoundnessFault | None:
    """Examine a task, and return a fault only if a second examination finds the same kind of fault. Else return None.

    A fault that is seen only once is not enough to fail the audit: among the tests of a hundred tasks, some test will
    fail by chance.
    """
    first_kinds = {fault.kind for fault in examiner.examine(solution_trials=1).faults}
    if not first_kinds:
        return None
    for fault in examiner.examine(solution_trials=1).faults:
        if fault.kind in first_kinds:
            return fault
    return None


def _describe_fault(fault: SoundnessFault) -> str:
    """Return a sentence about a task's fault for the audit's report, such as "Doing nothing now passes."

    The wording assumes that the task used to work.
    """
    sentences = {
        "altered_file": f"{fault.culprit} does not match its digest.",
        "no_solution": "It has no solution.patch.",
        "solution_fails": f"Its solution no longer passes ({fault.culprit}).",
        "start_passes": "Doing nothing now passes.",
    }
    return sentences.get(fault.kind, fault.message)
