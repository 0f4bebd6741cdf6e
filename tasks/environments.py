"""Finding an environment in which a change's own tests turn green, at the least cost for one that does not."""

from contextlib import closing
from dataclasses import dataclass, replace

from taskmine.core.errors import last_error, one_line
from taskmine.languages.inside.outcomes import ERROR, FAILED, PASSED, SKIPPED
from taskmine.languages.joint_search import JointSearch
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.languages.running import HASH_SEEDS, RunRequest, RunResult, file_of
from taskmine.languages.search import EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.changes.change import Change
from taskmine.tasks.changes.scope import closest
from taskmine.tasks.records.suites import SuiteNotes
from taskmine.tasks.rejection import Rejected

RESTARTS = 5
_FIRST_PATIENCE = 30


@dataclass
class EnvironmentTrial:
    """A red and a green run of the touched tests. Either may have covered more."""

    setup: TaskSetup
    bench: TestRunner
    red: RunResult
    red_request: RunRequest
    green: RunResult
    green_request: RunRequest

    @property
    def turned_green(self) -> set[str]:
        files = self.red_request.files
        return {test for test in self.green.passed - self.red.passed if files is None or file_of(test) in files}


def whole_suite(change: Change) -> RunRequest:
    return RunRequest(also=change.touched_modules, restarts=RESTARTS)


def _problems(run: RunResult) -> list[str]:
    outcomes = run.outcomes
    failed = (name for name, outcome in (outcomes.files | outcomes.tests).items() if outcome in (FAILED, ERROR))
    return list(
        dict.fromkeys([*(outcomes.messages.get(name, "") for name in failed), *[run.output] * (not run.finished)])
    )


def _symptoms(change: Change, trial: EnvironmentTrial) -> TrialProblems:
    outcomes, touched = trial.green.outcomes, change.touched_modules
    unpassed = {test: outcome for test, outcome in outcomes.tests.items() if outcome != PASSED and change.touched(test)}
    unpassed |= {path: outcome for path, outcome in outcomes.files.items() if path in touched}
    skips = [outcomes.messages.get(name, "") for name, outcome in unpassed.items() if outcome == SKIPPED]
    failing = not trial.green.passed or any(outcome != SKIPPED for outcome in unpassed.values())
    only_skips = bool(skips) and not _problems(trial.green)
    broken = failing and not only_skips and not trial.turned_green and trial.green.stopped != "time"
    return TrialProblems(_problems(trial.green), _problems(trial.red), list(dict.fromkeys(skips)), broken)


def _try(change: Change, setup: TaskSetup, bench: TestRunner, notes: SuiteNotes, hopeful: bool) -> EnvironmentTrial:
    size = notes.size(setup.recipe, change.settings.suite_seconds)
    quick = bool(size and size.quick) and hopeful
    if change.touches_only_modules or (change.touched_modules and not quick):
        narrow = RunRequest(files=change.touched_modules, restarts=RESTARTS)
    elif quick:
        narrow = whole_suite(change)
    else:  # only fixtures changed, and the suite may be slow
        narrow = RunRequest(
            files=closest(change, setup.recipe, size.count if size and size.count else 500), restarts=RESTARTS
        )
    # This run only has to find something red, and the bug may be an endless loop.
    patience = min(_FIRST_PATIENCE, setup.recipe.limits.test_seconds)
    red_request = replace(narrow, seed=HASH_SEEDS[0 if narrow.files is None else 1], restarts=0, test_seconds=patience)
    red = bench.run(change.red, red_request)
    all_pass = red.finished and not red.outcomes.files and set(red.outcomes.tests.values()) == {PASSED}
    if all_pass and change.touches_only_modules:
        raise already_green()
    green_request = whole_suite(change) if quick else narrow
    return EnvironmentTrial(setup, bench, red, red_request, bench.run(change.fix, green_request), green_request)


def _merit(change: Change, trial: EnvironmentTrial) -> tuple[int, ...]:
    """Passes in the touched files: on the fix, then on the start, where a missing package is no bug."""
    touched = set(change.touched_modules)
    own = (sum(file_of(test) in touched for test in run.passed) for run in (trial.green, trial.red))
    return not _symptoms(change, trial).broken, *own, len(trial.green.passed)


def _basis(trial: EnvironmentTrial) -> tuple[str, str | None]:
    return trial.setup.environment.interpreter, trial.setup.environment.resolved_as_of


def already_green() -> Rejected:
    return Rejected("already_green", "No test that passes with the fix fails without it.")


def find_environment(sandbox: Sandbox, change: Change, notes: SuiteNotes) -> EnvironmentTrial:
    """The best trial on the ladder. The caller closes its bench."""
    search = JointSearch(sandbox, change.subject)
    setup: TaskSetup | None = search.first()
    trials: list[EnvironmentTrial] = []
    hopeful = True
    while setup:
        if trials:
            trials[-1].bench.close()
        bench = TestRunner(sandbox, setup, change.settings, trusted=True)
        try:
            trials.append(_try(change, setup, bench, notes, hopeful))
            symptoms = _symptoms(change, trials[-1])
            setup, hopeful = search.repair(symptoms), not symptoms.broken
        except BaseException:
            bench.close()
            raise
    best = max(trials, key=lambda trial: _merit(change, trial))
    broken = _symptoms(change, best).broken
    if best is not trials[-1] or broken:
        trials[-1].bench.close()
    if broken:
        # Of equally bad trials, the most mended one on the first interpreter and date has the error that is left.
        alike = [t for t in trials if _merit(change, t) == _merit(change, best) and _basis(t) == _basis(best)]
        raise _why_not_green(change, alike[-1], search)
    search.accept(best.setup)
    return best


def _why_not_green(change: Change, trial: EnvironmentTrial, search: EnvironmentSearch) -> Exception:
    green, outcomes = trial.green, trial.green.outcomes
    own = [
        name for name in (*outcomes.files, *outcomes.tests) if name in change.touched_modules or change.touched(name)
    ]
    messages = [outcomes.messages[name] for name in own if name in outcomes.messages] or _problems(green)
    log = "\n\n".join([*_problems(green), green.output])
    if lacking := search.lacking(messages):
        return NoEnvironment(lacking, log)
    said = one_line(last_error((messages or [""])[0]), 200)
    if green.finished and not outcomes.tests and not outcomes.files:
        return Rejected("no_tests", "The runner finds no test in the files that the change touches.")
    if not green.passed and not outcomes.files and FAILED not in outcomes.tests.values():
        cure = "set the language's version, `packages`, `variables`, `prepare` or `service`"
        return NoEnvironment(f"No test runs on the fixed code ({said}); {cure}.", log)
    return Rejected("not_green", f"The fix's own tests do not pass on it ({said}).")


def working_setup(sandbox: Sandbox, change: Change) -> TaskSetup:
    """For a task that records no environment, and may have no solution: only what an error names is mended."""
    search = JointSearch(sandbox, change.subject)
    setup = search.first()
    while True:
        with closing(TestRunner(sandbox, setup, change.settings, trusted=True)) as bench:
            problems = _problems(bench.run(change.fix, RunRequest(files=change.touched_modules)))
        if not (better := search.repair(TrialProblems(problems, (), (), broken=False))):
            return setup
        setup = better
