"""Whether every solution still passes, and doing nothing still fails."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace

from taskmine.canaries.findings import Finding
from taskmine.core.errors import InputError, MachineryError
from taskmine.core.parallel import Workers
from taskmine.core.settings import Settings
from taskmine.curation.soundness import altered_files
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.grader import Grader
from taskmine.tasks.records.task import StoredTask


def _fault(sandbox: Sandbox, stored: StoredTask, settings: Settings) -> str | None:
    """A fault must show twice: among a hundred tasks' tests, one is bound to fail by luck some month."""
    if altered := altered_files(stored):
        return f"{altered[0]} does not match its digest."
    if stored.solution is None:
        return "It has no solution.patch."
    grader = Grader(sandbox, stored, settings.for_repository(stored.task.source))
    if not grader.run(stored.solution)[0].passed and not (grade := grader.run(stored.solution)[0]).passed:
        return f"Its solution no longer passes ({next(iter(grade.not_fixed + grade.broken), grade.verdict)})."
    does_nothing = (grader.run(stored.start, with_pass_to_pass=False)[0].passed for _ in range(2))
    return "Doing nothing now passes." if all(does_nothing) else None


def self_check(
    sandbox: Sandbox, tasks: Sequence[StoredTask], settings: Settings, workers: Workers
) -> tuple[Finding, list[str]]:
    """And the errors of our own that kept some tasks from being checked."""
    errors: list[str] = []

    def one(stored: StoredTask) -> dict[str, str | None]:
        try:
            return {stored.task.id: _fault(sandbox, replace(stored), settings)}  # a copy, whose trees are let go
        except InputError as error:
            return {stored.task.id: str(error)}
        except MachineryError as error:
            errors.append(str(error))
            return {}

    with closing(workers.results(one, tasks, "Self-check", sandbox.abort)) as results:
        checked = dict(sorted(item for result in results for item in result.items()))
    faults = {task: fault for task, fault in checked.items() if fault}
    reason = f"{len(checked) - len(faults)} of {len(tasks)} tasks and twins are still sound."
    reason += "".join(f" {task}: {fault}" for task, fault in list(faults.items())[:1])
    finding = Finding(
        name="self_check",
        status="failed" if faults else "inconclusive" if errors else "passed",
        reason=reason + f" {len(errors)} could not be run." * bool(errors),
        advice={task: f"Retire or mend it: {fault}" for task, fault in faults.items()},
        examined=tuple(checked),
        figures={"unsound": len(faults)},
    )
    return finding, sorted(set(errors))[:3]
