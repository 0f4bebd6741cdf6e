"""From one task to its twin on disk."""

import re
from collections.abc import Sequence
from contextlib import closing

from perturb.analysis.codebase import Codebase
from perturb.analysis.vocabulary import read_vocabulary
from perturb.measuring import measure, solution_lines
from perturb.planning import Planner
from perturb.proof import Prover
from perturb.rendering import Renderer
from perturb.repair import NoTwin, Repair
from perturb.thesaurus import Thesaurus
from sandbox.ecosystem import ecosystem
from sandbox.isolation import Sandbox
from sandbox.recipe import Setup
from sandbox.tree import write_archive, write_folder
from tasks.grading.grader import Grader, conditions
from tasks.patches import make_patch
from tasks.records.evidence import Evidence
from tasks.records.task import StoredTask, Task, file_digests
from tasks.soundness import prompt_checks
from tasks.soundness.gathering import change_of, evidence_of, gather
from tasks.twins.following import files_digest, inherited
from tasks.twins.record import Twin
from tasks.validation.change import Change
from workspace import documents
from workspace.atomic import new_folder
from workspace.settings import RepositorySettings
from workspace.taskset import TaskFolder, TaskSet, twin_id


def plan_twin(sandbox: Sandbox, setup: Setup, change: Change, thesaurus: Thesaurus, seed: int) -> Planner:
    recipe = setup.recipe
    roots = [*recipe.import_roots, *(suite.root for suite in recipe.suites)]
    code = Codebase((change.start, change.fix), roots, change.classify.is_test)
    with closing(ecosystem(setup.environment.ecosystem).bench(sandbox, setup, change.settings, False)) as bench:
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
        change_of(stored, settings),
        evidence_of(stored, settings),
    )
    planner = plan_twin(sandbox, setup, change, thesaurus, seed)
    lines = solution_lines(change)
    with closing(Prover(sandbox, stored, setup, settings, {red.test: red.message for red in evidence.red})) as prover:
        repair = Repair(planner, prover, set(re.findall(r"\w+", " ".join(lines))), repairs)
        renderer = repair.run()
    renamed = Change(renderer.tree(change.start), renderer.tree(change.fix), settings)
    tests = {test: prover.tests[test] for test in task.fail_to_pass + task.pass_to_pass}
    ours = gather(renamed, renamed.start, prover.messages, tests.values(), renderer.setup(setup).recipe.import_roots)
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
