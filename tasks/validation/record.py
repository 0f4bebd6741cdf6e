"""Building the content of a task's `task.yaml` from what validation found, with warnings for whoever reviews it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from taskmine.languages.registry import language_of
from taskmine.languages.run_records import file_of
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.task import Removal, Role, RunConditions, Task
from taskmine.tasks.rules.restoring import is_hook
from taskmine.tasks.validation.lists import GradedTests
from taskmine.tasks.validation.proof import RedGreenProof

# This matches a test's parameters if they hold four or more digits, as in `[2030-05-17]` or `[<object at 0x7f3a10>]`.
_PARAMETERS_WITH_DIGITS = re.compile(r"\[(?=(\D*\d){4}).*", re.DOTALL)


@dataclass(frozen=True)
class TaskMetadata:
    """The parts of task.yaml that are known before validation, such as the task's id, repository and commits."""

    id: str
    source: str
    base_commit: str
    role: Role
    fix_commit: str | None = None
    depth: int | None = None  # The fix's history has this many commits.


def task_record(
    metadata: TaskMetadata,
    change: Change,
    proof: RedGreenProof,
    lists: GradedTests,
    removals: Sequence[Removal],
    conditions: RunConditions,
) -> Task:
    """Build the content of task.yaml for a validated change.

    `lists` holds the final fail_to_pass and pass_to_pass tests, which may be fewer than those in `proof`. `removals`
    says what was hidden from the agent. The prompt and the file digests are left empty, and `task_folder.publish` fills
    in both.
    """
    return Task(
        id=metadata.id,
        prompt="",
        source=metadata.source,
        base_commit=metadata.base_commit,
        fix_commit=metadata.fix_commit,
        date=change.day.isoformat() if change.day else None,
        depth=metadata.depth,
        role=metadata.role,
        budget=change.settings.budget,
        warnings=tuple(_warnings(change, proof, lists)),
        environment=proof.setup.environment.id,
        recipe=proof.setup.recipe,
        validated=conditions,
        test_dir=".",
        test_paths=tuple(change.restored_paths()),
        delete=tuple(change.deleted_tests),
        solution_hooks=tuple(_solution_hooks(change, proof)),
        removed=tuple(removals),
        unavailable=change.unavailable,
        suite_count=proof.suite_count,
        unstable=tuple(sorted({_reproducible_id(test) for test in lists.unstable})),
        fail_to_pass=tuple(sorted(lists.fail_to_pass)),
        pass_to_pass=tuple(sorted(lists.pass_to_pass)),
    )


def _warnings(change: Change, proof: RedGreenProof, lists: GradedTests) -> list[str]:
    """Return the reasons why a person should review a task that passed validation.

    Each reason is a short label and a sentence, as in "unstable_test: The fix touched ...".
    """
    warnings = []
    unstable = sorted(_reproducible_id(test) for test in lists.unstable if change.touched(test))
    if unstable:
        warnings.append(f"unstable_test: The fix touched {unstable[0]}, which is unstable and is not graded.")
    still_listed = (test for test in proof.committed_red if test in lists.fail_to_pass)
    visible = [test for test in still_listed if not change.definition(change.start, test)]
    if visible:
        warnings.append(f"visible_test: {visible[0]} already fails on the start, and could not be cut out of it.")
    untested = _source_in_untested_languages(change, lists)
    if untested:
        warnings.append(f"unexercised_source: The fix changes {untested[0]}, and no listed test is in its language.")
    return warnings


def _source_in_untested_languages(change: Change, lists: GradedTests) -> list[str]:
    """Return the changed source files whose language has no fail_to_pass or pass_to_pass test.

    An example is a changed `.ts` file in a task that has only Python tests. Files in unknown languages are left out,
    and the result is empty if the user supplies the test command.
    """
    if change.settings.junit:
        # The user's own test command may run code in any language.
        return []
    tested = {language_of(file_of(test)) for test in lists.listed}
    return [path for path in change.source_paths if language_of(path) and language_of(path) not in tested]


def _solution_hooks(change: Change, proof: RedGreenProof) -> list[str]:
    """Return the non-test files that the real fix changes and that grading would mistake for tampering.

    An example is a new `sitecustomize.py`. The task lists these paths so that grading does not remove them from an
    attempt.
    """
    solution_paths = (path for path in change.paths if not change.classify.is_test(path))
    return [path for path in solution_paths if is_hook(path, change.start, proof.setup.runner_settings)]


def _reproducible_id(test: str) -> str:
    """Return a test's id with its parameters replaced by `[...]` if they hold four or more digits.

    For example, `a.py::test_b[2030-05-17]` gives `a.py::test_b[...]`. Such parameters may be a time or a memory
    address, and the same commit must always give the same task.yaml.
    """
    path, separator, name = test.partition("::")
    return path + separator + _PARAMETERS_WITH_DIGITS.sub("[...]", name)
