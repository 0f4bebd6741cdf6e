"""Makes one task's twin: the same task with its names changed, so that memory of the original is of no use.

A twin goes through the same stages as a mined task. The code before and after the fix is read from the original task
and renamed. The tests must then fail and pass just as the original's do. Finally the twin's files are written, and its
solution must pass the grader before the twin is added to the task set.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from taskmine.core import documents
from taskmine.core.patches import make_patch
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskSet, twin_id
from taskmine.curation.twins import inherited_fields, original_files_digest
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.perturb.analysis.codebase import Codebase
from taskmine.perturb.analysis.vocabulary import read_vocabulary
from taskmine.perturb.renaming_plan import RenamingPlanner
from taskmine.perturb.repair import NoTwin, TwinRepair
from taskmine.perturb.thesaurus import Thesaurus
from taskmine.perturb.twin_measures import measure_twin, solution_lines
from taskmine.perturb.twin_prover import TwinProver
from taskmine.perturb.twin_renderer import TwinRenderer
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import collect_evidence, load_evidence, stored_change
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.grader import Grader, run_conditions
from taskmine.tasks.packaging.task_folder import PackagedFiles, new_task_folder, publish
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask, Task
from taskmine.tasks.twins.record import Twin
from taskmine.tasks.validation.stages import grade_packaged_solution


@dataclass(frozen=True)
class _OriginalTask:
    """The task from which a twin is made, with everything about it that the twin needs."""

    stored: StoredTask
    settings: RepositorySettings
    setup: TaskSetup
    change: Change
    evidence: Evidence


@dataclass(frozen=True)
class _ProvenRenaming:
    """A renaming under which the tests fail and pass as the original's do, with the renamed code and test commands."""

    twin: Twin
    renderer: TwinRenderer
    setup: TaskSetup
    change: Change
    why_red: Mapping[str, str]  # the error of each of the twin's fail_to_pass tests before the fix


def make_twin(
    sandbox: Sandbox, taskset: TaskSet, task_id: str, thesaurus: Thesaurus, seed: int, repairs: Sequence[str]
) -> Twin:
    """Make and validate a twin of one task, and add the twin to the task set.

    Returns a record of the renaming. `repairs` lists the parts of the renaming to skip, because those parts broke
    earlier twins of this repository. For example, `freeze size` keeps the name `size`.

    Raises NoTwin if the task cannot have a valid twin, and MachineryError if taskmine itself failed. A failure leaves
    no partial twin behind.
    """
    original = _read_original(sandbox, taskset, task_id, seed)
    renamed = _find_renaming(sandbox, original, thesaurus, seed, repairs)
    listed = renamed.twin.tests.values()
    evidence = collect_evidence(
        renamed.change, renamed.change.start, renamed.why_red, listed, renamed.setup.recipe.import_roots
    )
    task = _twin_record(sandbox, original, renamed, evidence)
    with new_task_folder(taskset, task.id, _twin_files(original.stored, renamed)) as folder:
        documents.save_json(renamed.twin, folder.renaming)
        pending = StoredTask(folder, task, original.stored.environment)
        _require_passing_solution(sandbox, pending, original.settings)
        publish(taskset, pending, task.prompt, evidence)
    return renamed.twin


def plan_twin(sandbox: Sandbox, setup: TaskSetup, change: Change, thesaurus: Thesaurus, seed: int) -> RenamingPlanner:
    """Return a planner that has chosen new names for the code before and after a fix (`change`).

    The libraries that the code imports are scanned first, in a sandbox, so that their names are left alone.
    """
    recipe = setup.recipe
    roots = [*recipe.import_roots, *(suite.root for suite in recipe.suites)]
    code = Codebase((change.start, change.fix), roots, change.classify.is_test)
    with closing(TestRunner(sandbox, setup, change.settings, trusted=False)) as runner:
        vocabulary = read_vocabulary(
            sandbox, runner.stage({}), code.external_imports[False], code.external_imports[True], code.modules_as_values
        )
    return RenamingPlanner(code, vocabulary, thesaurus, seed, change.source_paths)


def _read_original(sandbox: Sandbox, taskset: TaskSet, task_id: str, seed: int) -> _OriginalTask:
    """Load the task that a twin will copy.

    Raises NoTwin if the task is not a validated Python task, or if the twin's folder already exists.
    """
    stored = StoredTask.load(taskset, task_id)
    settings = taskset.settings().for_repository(stored.task.source)
    twin_folder = taskset.task(twin_id(task_id, seed)).root
    if twin_folder.exists():
        raise NoTwin(f"{twin_folder} is another task's folder; choose another --seed.")
    if not stored.environment or stored.solution is None or not stored.task.digests:
        raise NoTwin("It was not validated here; make it with `taskmine package` first.")
    if stored.environment.ecosystem != "python":
        raise NoTwin("Twins are for Python tasks only, and this one has tests in another language.")
    return _OriginalTask(
        stored=stored,
        settings=settings,
        setup=Grader(sandbox, stored, settings).setup,
        change=stored_change(stored, settings),
        evidence=load_evidence(stored, settings),
    )


def _find_renaming(
    sandbox: Sandbox, original: _OriginalTask, thesaurus: Thesaurus, seed: int, repairs: Sequence[str]
) -> _ProvenRenaming:
    """Choose new names for a task, then undo parts of the renaming until the tests behave like the original's.

    `repairs` lists the parts that earlier twins had to undo. These parts are undone before the first test run. Raises
    NoTwin if no working renaming is found.
    """
    task = original.stored.task
    change = original.change
    planner = plan_twin(sandbox, original.setup, change, thesaurus, seed)
    solution_words = set(re.findall(r"\w+", " ".join(solution_lines(change))))
    why_red = {red.test: red.message for red in original.evidence.red}
    with closing(TwinProver(sandbox, original.stored, original.setup, original.settings, why_red)) as prover:
        repair = TwinRepair(planner, prover, solution_words, repairs)
        renderer = repair.run()
    renamed_change = Change(renderer.tree(change.start), renderer.tree(change.fix), original.settings)
    measures = measure_twin(planner, renderer.plan, change, renamed_change, renderer.text.prose(task.prompt))
    twin = Twin(
        seed=seed,
        original_files=original_files_digest(task),
        weak=measures.weak,
        measures=measures,
        repairs=tuple(repair.concessions),
        renaming=renderer.plan.renaming,
        paths={path: renderer.path(path) for path, _ in planner.code.files if renderer.path(path) != path},
        tests={test: prover.tests[test] for test in task.fail_to_pass + task.pass_to_pass},
    )
    return _ProvenRenaming(twin, renderer, renderer.setup(original.setup), renamed_change, prover.messages)


def _twin_record(sandbox: Sandbox, original: _OriginalTask, renamed: _ProvenRenaming, evidence: Evidence) -> Task:
    """Return the twin's Task, which is the original Task with a new id and a renamed prompt, paths and test ids.

    Raises NoTwin if the renaming makes the prompt give away part of the answer. `evidence` describes the twin's fix and
    tests for that check.
    """
    task = original.stored.task
    fields = dict(task)
    for key in ("test_paths", "delete", "solution_hooks", "unavailable"):
        fields[key] = [renamed.renderer.path(path) for path in fields[key]]
    fields.update(
        id=twin_id(task.id, renamed.twin.seed),
        twin_of=task.id,
        recipe=renamed.setup.recipe,
        validated=run_conditions(sandbox, renamed.setup),
        test_dir=".",
        digests={},
        unstable=(),
        removed=(),
    )
    fields.update(inherited_fields(task, renamed.twin, original.evidence, evidence))
    record = Task.model_validate(fields)
    leaked = prompt_checks.find_leak(record.prompt, evidence)
    if leaked and not prompt_checks.find_leak(task.prompt, original.evidence):
        raise NoTwin(f"Its renamed prompt would hold {leaked}; reword the original's.")
    return record


def _twin_files(original: StoredTask, renamed: _ProvenRenaming) -> PackagedFiles:
    renderer = renamed.renderer
    start = renamed.change.start
    return PackagedFiles(
        start=start,
        hidden=renderer.files(original.hidden),
        solution_patch=make_patch(start, renderer.tree(original.solution or {})),
        runner_settings=renamed.setup.runner_settings,
    )


def _require_passing_solution(sandbox: Sandbox, pending: StoredTask, settings: RepositorySettings) -> None:
    """Grade the solution of the twin `pending`, and raise NoTwin if the solution does not pass.

    The twin's files must be on disk, although the twin is not in the task set yet. Validation needs three test runs
    after the fix, and this call makes the third.
    """
    grade, _ = grade_packaged_solution(sandbox, pending, settings)
    if not grade.passed:
        failed_tests = grade.not_fixed + grade.broken
        cause = failed_tests[0] if failed_tests else grade.verdict
        raise NoTwin(f"Its solution does not pass the grader ({cause}).")
