"""From one task to its twin on disk."""

import re
from collections.abc import Sequence
from contextlib import closing

from taskmine.core import documents
from taskmine.core.archives import write_archive
from taskmine.core.atomic import new_folder
from taskmine.core.patches import make_patch
from taskmine.core.settings import RepositorySettings
from taskmine.core.taskset import TaskFolder, TaskSet, twin_id
from taskmine.core.tree import write_folder
from taskmine.curation.twins import files_digest, inherited
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.perturb.analysis.codebase import Codebase
from taskmine.perturb.analysis.vocabulary import read_vocabulary
from taskmine.perturb.measuring import measure, solution_lines
from taskmine.perturb.planning import Planner
from taskmine.perturb.proof import Prover
from taskmine.perturb.rendering import Renderer
from taskmine.perturb.repair import NoTwin, Repair
from taskmine.perturb.thesaurus import Thesaurus
from taskmine.prompts import prompt_checks
from taskmine.prompts.evidence import collect_evidence, load_evidence, stored_change
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.grader import Grader, conditions
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask, Task, file_digests
from taskmine.tasks.twins.record import Twin


def plan_twin(sandbox: Sandbox, setup: TaskSetup, change: Change, thesaurus: Thesaurus, seed: int) -> Planner:
    recipe = setup.recipe
    roots = [*recipe.import_roots, *(suite.root for suite in recipe.suites)]
    code = Codebase((change.start, change.fix), roots, change.classify.is_test)
    with closing(TestRunner(sandbox, setup, change.settings, False)) as bench:
        vocabulary = read_vocabulary(
            sandbox, bench.stage({}), code.foreign[False], code.foreign[True], code.modules_as_values
        )
    return Planner(code, vocabulary, thesaurus, seed, change.source_paths)


def make_twin(
    sandbox: Sandbox, taskset: TaskSet, task_id: str, thesaurus: Thesaurus, seed: int, repairs: Sequence[str]
) -> Twin:
    """The twin appears whole or not at all. Raises NoTwin, or a MachineryError."""
    stored = StoredTask.load(taskset, task_id)
    task, settings = stored.task, taskset.settings().for_repository(stored.task.source)
    if (place := taskset.task(twin_id(task_id, seed)).root).exists():
        raise NoTwin(f"{place} is another task's folder; choose another --seed.")
    if not stored.environment or stored.solution is None or not task.digests:
        raise NoTwin("It was not validated here; make it with `taskmine package` first.")
    if stored.environment.ecosystem != "python":
        raise NoTwin("Twins are for Python tasks only, and this one has tests in another language.")
    setup, change, evidence = (
        Grader(sandbox, stored, settings).setup,
        stored_change(stored, settings),
        load_evidence(stored, settings),
    )
    planner = plan_twin(sandbox, setup, change, thesaurus, seed)
    lines = solution_lines(change)
    with closing(Prover(sandbox, stored, setup, settings, {red.test: red.message for red in evidence.red})) as prover:
        repair = Repair(planner, prover, set(re.findall(r"\w+", " ".join(lines))), repairs)
        renderer = repair.run()
    renamed = Change(renderer.tree(change.start), renderer.tree(change.fix), settings)
    tests = {test: prover.tests[test] for test in task.fail_to_pass + task.pass_to_pass}
    ours = collect_evidence(
        renamed, renamed.start, prover.messages, tests.values(), renderer.setup(setup).recipe.import_roots
    )
    measures = measure(planner, renderer.plan, change, renamed, renderer.text.prose(task.prompt))
    twin = Twin(
        seed=seed,
        original_files=files_digest(task),
        weak=measures.weak,
        measures=measures,
        repairs=tuple(repair.concessions),
        renaming=renderer.plan.renaming,
        paths={path: renderer.path(path) for path, _ in planner.code.files if renderer.path(path) != path},
        tests=tests,
    )
    with new_folder(place) as partial:
        _write(sandbox, TaskFolder(partial), stored, renderer, twin, (evidence, ours), settings)
    return twin


def _write(
    sandbox: Sandbox,
    folder: TaskFolder,
    original: StoredTask,
    renderer: Renderer,
    twin: Twin,
    evidence: tuple[Evidence, Evidence],
    settings: RepositorySettings,
) -> None:
    task, start = original.task, renderer.tree(original.start)
    setup = renderer.setup(Grader(sandbox, original, settings).setup)
    with folder.snapshot.open("wb") as stream:
        write_archive(start, stream)
    write_folder(renderer.files(original.hidden), folder.hidden)
    if setup.runner_settings:
        write_folder(setup.runner_settings, folder.runner_settings)
    folder.solution.write_bytes(make_patch(start, renderer.tree(original.solution or {})))
    documents.save_json(evidence[1], folder.evidence)
    documents.save_json(twin, folder.renaming)
    paths = {
        key: [*map(renderer.path, getattr(task, key))]
        for key in ("test_paths", "delete", "solution_hooks", "unavailable")
    }
    own = {"id": twin_id(task.id, twin.seed), "twin_of": task.id, "recipe": setup.recipe, "test_dir": "."}
    own |= {"validated": conditions(sandbox, setup), "digests": file_digests(folder), "unstable": (), "removed": ()}
    record = Task.model_validate(dict(task) | paths | own | inherited(task, twin, *evidence))
    leaked = prompt_checks.leak(record.prompt, evidence[1])
    if leaked and not prompt_checks.leak(task.prompt, evidence[0]):
        raise NoTwin(f"Its renamed prompt would hold {leaked}; reword the original's.")
    documents.save(record, folder.record)
    stored = StoredTask(folder, record, original.environment)
    grade = Grader(sandbox, stored, settings).grade(stored.solution or {})
    if not grade.passed:
        raise NoTwin(
            f"Its solution does not pass the grader ({next(iter(grade.not_fixed + grade.broken), grade.verdict)})."
        )
