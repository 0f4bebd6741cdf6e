"""The steps that turn a change into a validated task.

They remove secrets, find an environment, choose the tests to grade by, write the task's files, and grade the real fix
from those files.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cache

from taskmine.core import documents
from taskmine.core.patches import make_patch
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import Tree
from taskmine.languages.run_records import RunResult, file_of
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.environments import find_environment
from taskmine.tasks.grader import Grade, Grader, run_conditions
from taskmine.tasks.packaging.snapshot import Snapshot, make_snapshot, withhold
from taskmine.tasks.packaging.task_folder import PackagedFiles, new_task_folder
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.records.task import StoredTask, Task
from taskmine.tasks.validation.lists import GradedTests
from taskmine.tasks.validation.proof import RedGreenProof, prove
from taskmine.tasks.validation.record import TaskMetadata, task_record
from taskmine.tasks.validation.repeats import confirm_by_grading


@dataclass(frozen=True)
class ValidatedTask:
    """A task that has passed validation, but whose prompt and evidence.json have not been written yet."""

    pending: StoredTask  # Its folder has a temporary name, and its record has an empty prompt.
    change: Change  # Task sets, canaries and unwanted secrets have been taken out of both trees.
    snapshot: Tree
    why_red: Mapping[str, str]  # This has the message with which each fail_to_pass test fails on the start.
    listed: frozenset[str]  # These are the fail_to_pass and pass_to_pass tests together.
    import_roots: Sequence[str]


@contextmanager
def validate(
    sandbox: Sandbox, taskset: TaskSet, change: Change, metadata: TaskMetadata, notes: SuiteNotes
) -> Iterator[ValidatedTask]:
    """Prove that a change makes a sound task, write the task to a temporary folder, and yield the task.

    The caller must call `task_folder.publish` inside the `with` block. If the block ends without an error, the folder
    moves into the task set. The folder is written before the yield because validation ends by grading the real fix from
    that folder.

    `notes` holds the repository's test timings and flaky tests, and may be updated. Raises Rejected if the change
    cannot be a task, NoEnvironment if no working environment is found, and MachineryError if taskmine itself fails.
    """
    change, withheld = withhold(change, taskset.settings().secrets)
    began = datetime.now(timezone.utc)
    trial = find_environment(sandbox, change, notes)
    with closing(trial.runner):
        proof = prove(change, trial, notes, began)
    snapshot = make_snapshot(change.start, proof.committed_red)
    with new_task_folder(taskset, metadata.id, _task_files(change, proof, snapshot)) as folder:

        @cache
        def task_with(lists: GradedTests) -> StoredTask:
            removals = (*snapshot.cut_tests, *withheld)
            record = task_record(metadata, change, proof, lists, removals, run_conditions(sandbox, proof.setup))
            return StoredTask(folder, record, proof.setup.environment)

        def grade_with(lists: GradedTests) -> tuple[Grade, RunResult]:
            return grade_packaged_solution(sandbox, task_with(lists), change.settings)

        lists = confirm_by_grading(proof.lists, grade_with, notes)
        yield ValidatedTask(
            pending=task_with(lists),
            change=change,
            snapshot=snapshot.files,
            why_red={test: proof.why_red[test] for test in lists.fail_to_pass},
            listed=lists.listed,
            import_roots=proof.setup.recipe.import_roots,
        )


def grade_packaged_solution(
    sandbox: Sandbox, pending: StoredTask, settings: RepositorySettings
) -> tuple[Grade, RunResult]:
    """Grade the real fix of the unfinished task `pending`, and return the grade and the test run.

    This writes task.yaml and reads it back first. The grader then works from the disk, as it will for a real attempt.
    """
    folder = pending.folder
    documents.save(pending.task, folder.record)
    stored = StoredTask(folder, documents.load(Task, folder.record), pending.environment)
    return Grader(sandbox, stored, settings).grade_once(stored.solution or {})


def _task_files(change: Change, proof: RedGreenProof, snapshot: Snapshot) -> PackagedFiles:
    """Return the files for a task's folder: the start, hidden tests, solution patch and test runner's settings.

    The hidden tests are the test files that the fix adds or edits, plus every file with a fail_to_pass test. They also
    include any file that had a test cut out to hide that test from the agent.
    """
    hidden_paths = set(change.hidden_tests)
    hidden_paths.update(removal.path for removal in snapshot.cut_tests)
    hidden_paths.update(file_of(test) for test in proof.lists.fail_to_pass)
    return PackagedFiles(
        start=snapshot.files,
        hidden={path: change.fix[path] for path in hidden_paths if path in change.fix},
        solution_patch=make_patch(change.red_tree, change.fix),
        runner_settings=proof.setup.runner_settings,
    )
