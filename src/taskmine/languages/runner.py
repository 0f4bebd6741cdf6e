"""Running a tree's tests in a sandbox, whatever their languages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

from taskmine.core.errors import last_error, one_line
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, folder_of, under
from taskmine.languages.inside.outcomes import UNREACHED
from taskmine.languages.parts import parts_of
from taskmine.languages.recipe import Environment, Recipe, Suite, TaskSetup
from taskmine.languages.registry import Kit, language, runs
from taskmine.languages.running import REPORT, BuildFailed, RunRequest, RunResult, StagedTree, file_of
from taskmine.languages.search import NoEnvironment
from taskmine.sandbox.backends import TASK, Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.session import PATH, Session
from taskmine.sandbox.steps import PYTHON, Step


def share(recipe: Recipe, suite: Suite, tree: Tree, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path in tree and recipe.owner(path) is suite and runs(suite, path)]


def suites_to_run(setup: TaskSetup, tree: Tree, request: RunRequest) -> Iterator[tuple[Suite, list[str] | None]]:
    """Those of one language's set-up, each with its share of the request's files."""
    recipe = setup.recipe
    wanted = request.files if request.only is None else sorted(set(map(file_of, request.only)))
    for suite in recipe.suites:
        own = None if wanted is None else share(recipe, suite, tree, wanted)
        if own != []:
            yield suite, own


def merged_variables(each: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Every language's programs come before the system's."""
    merged: dict[str, str] = {}
    for variables in each:
        path = {"PATH": merged["PATH"].removesuffix(PATH) + variables["PATH"]} if merged else {}
        merged |= {**variables, **path}
    return merged


def runtime_for(sandbox: Sandbox, environment: Environment) -> Runtime:
    """Return the interpreter and system image in which an environment's sandboxes start."""
    first = environment.each[0]
    return language(first.ecosystem).runtime(sandbox, first)


class TestRunner:
    """Runs tests again and again in one sandbox, each time in a new process and on a clean tree.

    Only a `trusted` runner, which runs a repository's own commits, may write to caches.
    """

    def __init__(self, sandbox: Sandbox, setup: TaskSetup, settings: RepositorySettings, trusted: bool) -> None:
        self._sandbox, self._runtime, self._trusted = sandbox, runtime_for(sandbox, setup.environment), trusted
        parts = parts_of(setup)
        self._limits = parts[0].recipe.limits
        self._kits = [
            (part, language(part.environment.ecosystem).kit(sandbox, part, settings, trusted)) for part in parts
        ]
        self._session: Session | None = None

    @property
    def _spec(self) -> SandboxSpec:
        volumes = {path: name for _, kit in self._kits for path, name in kit.volumes().items()}
        return SandboxSpec(self._runtime, self._limits, volumes)

    def _open(self) -> Session:
        if not self._session:
            self._session = self._sandbox.open(self._spec)
        return self._session

    def _variables(self, step: Step) -> dict[str, str]:
        return {**step.variables, PYTHON: self._runtime.executable}

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def shell(self, script: str, files: Tree) -> str:
        session = self._open()
        session.lay(files)
        return session.run(script).output

    def _written_by(self, tree: Tree, step: Step) -> Tree:
        session = self._open()
        session.lay({**under("repo", tree), **step.files})
        done = session.run(step.script, self._variables(step))
        if done.status != 0:
            raise BuildFailed(done.output, done.stopped)
        if not (collected := session.collect("")):
            raise BuildFailed("The build wrote more than can be kept.")
        return collected.written

    def stage(self, tree: Tree) -> StagedTree:
        try:
            staged = [kit.staged(tree, partial(self._written_by, tree)) for _, kit in self._kits]
        except BuildFailed as failure:
            said = one_line(last_error(str(failure)))
            raise NoEnvironment(f"The start does not build ({said}); run `taskmine check`.") from None
        files = under("repo", tree) | {path: file for own, _ in staged for path, file in own.items()}
        return StagedTree(self._spec, files, merged_variables(variables for _, variables in staged))

    def run(self, tree: Tree, request: RunRequest) -> RunResult:
        run, built = RunResult(), under("repo", tree)
        try:
            builds = [kit.built(tree, partial(self._written_by, tree), run) for _, kit in self._kits]
        except BuildFailed as failure:
            return RunResult(finished=False, built=False, stopped=failure.stopped, output=str(failure))
        for path, file in (item for products in builds for item in products.items()):
            inside = path.removeprefix("repo/")
            if inside == path or not request.may_build or request.may_build(inside):
                built[path] = file
            elif file != tree.get(inside):
                run.blocked_files.append(inside)
        for part, kit in self._kits:
            for suite, own in suites_to_run(part, tree, request):
                step = partial(language(part.environment.ecosystem).test_step, part, tree, suite, own, request)
                self._run_suite(kit, built, step, request, run)
        return run

    def _run_suite(
        self,
        kit: Kit,
        built: dict[str, File],
        step_after: Callable[[list[str]], Step],
        request: RunRequest,
        run: RunResult,
    ) -> None:
        session, heartbeat = self._open(), (f"{TASK}/{REPORT}", request.test_seconds or self._limits.test_seconds)
        for _ in range(request.restarts + 1):
            step = step_after([test for test, outcome in run.outcomes.tests.items() if outcome != UNREACHED])
            files = {**built, **step.files}
            session.lay({**files, **kit.cached(files)})
            seconds = max((request.seconds or self._limits.run_seconds) - run.seconds, 0.01)
            done = session.run(step.script, self._variables(step), seconds, heartbeat)
            run.output, run.seconds = run.output + done.output, run.seconds + done.seconds
            run.slowest = max(run.slowest, done.silence)
            written = collected.written if (collected := session.collect(folder_of(REPORT))) else {}
            why_cut = f"stopped at the {done.stopped} limit" if done.stopped else f"the process ended ({done.status})"
            ending = run.outcomes.read(written[REPORT].read() if REPORT in written else b"", why_cut)
            if self._trusted and not done.stopped:
                kit.keep(files, session)
            if ending != "in a test" or done.stopped == "time":
                break
        run.finished &= ending == "finished"
        run.stopped = run.stopped or done.stopped
