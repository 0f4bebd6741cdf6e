"""Running a Python tree's tests in a sandbox."""

from collections.abc import Callable
from datetime import date
from functools import cached_property, partial

from sandbox.backends import ENVIRONMENT, TASK, Spec
from sandbox.ecosystem import REPORT, NoEnvironment, Request, Run, Stage, Step
from sandbox.inside.outcomes import UNREACHED
from sandbox.isolation import Sandbox
from sandbox.python import projects, steps
from sandbox.python.bytecode import Bytecode
from sandbox.python.diagnosis import gist
from sandbox.python.installer import Installer, InstallFailed
from sandbox.recipe import Setup
from sandbox.session import Session
from sandbox.tree import File, Tree, folder_of, under
from workspace.settings import RepositorySettings


class PythonBench:
    def __init__(self, sandbox: Sandbox, setup: Setup, settings: RepositorySettings, trusted: bool) -> None:
        self._sandbox, self._setup, self._recipe, self._trusted = sandbox, setup, setup.recipe, trusted
        environment = setup.environment
        self._runtime = sandbox.runtime(environment.interpreter, environment.system_packages)
        self._installer = Installer(sandbox, self._runtime, settings.index_url, environment.indexes)
        pytest = next((pin.partition("==")[2] for pin in environment.pins if pin.startswith("pytest==")), None)
        # Compiling can warn, and a suite may turn warnings into errors.
        strict = any(
            word in file.read() for file in setup.runner_settings.values() for word in (b"filterwarnings", b"-W")
        )
        self._bytecode = Bytecode(environment.interpreter, pytest, (self._runtime.identity, strict))
        self._session: Session | None = None

    def _install(self, pins: tuple[str, ...]) -> str:
        environment = self._setup.environment
        try:
            day = environment.resolved_as_of
            return self._installer.install(pins, date.fromisoformat(day) if day else None)
        except InstallFailed as failure:
            raise NoEnvironment(
                f"Environment {environment.id}, made on {environment.platform}, cannot be rebuilt on "
                f"{self._runtime.platform} ({gist(str(failure))}); supply that package, or use the first platform.",
                str(failure),
            ) from None

    @cached_property
    def _builder(self) -> projects.Builder:
        tools, recipe = self._install(self._setup.environment.build_pins), self._recipe
        return projects.Builder(self._sandbox, self._runtime, tools, recipe.version, recipe.limits, self._trusted)

    @property
    def _spec(self) -> Spec:
        return Spec(self._runtime, self._recipe.limits, {ENVIRONMENT: self._install(self._setup.environment.pins)})

    def _open(self) -> Session:
        if not self._session:
            self._session = self._sandbox.open(self._spec)
        return self._session

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def shell(self, script: str, files: Tree) -> str:
        session = self._open()
        session.lay(files)
        return session.run(script).output

    def _products(self, tree: Tree) -> dict[str, File]:
        builds = (self._builder.build(tree, folder) for folder in self._recipe.projects)
        return {path: file for products in builds for path, file in products.items()}

    def stage(self, tree: Tree) -> Stage:
        try:
            files = {**under("repo", tree), **self._products(tree), **steps.import_roots(self._recipe)}
        except projects.BuildFailed as failure:
            raise NoEnvironment(f"The start does not build ({gist(str(failure))}); run `taskmine check`.") from None
        return Stage(self._spec, files, steps.variables(self._recipe, self._recipe.suites[0]))

    def run(self, tree: Tree, request: Request) -> Run:
        session = self._open()
        try:
            products = self._products(tree)
        except projects.BuildFailed as failure:
            return Run(finished=False, built=False, stopped=failure.stopped, output=str(failure))
        run = Run(blocked_plugins=[p for p in projects.pytest_plugins(products) if p not in self._recipe.plugins])
        for path in [path.removeprefix("repo/") for path in products if path.startswith("repo/")]:
            if request.may_build and not request.may_build(path) and products.pop(f"repo/{path}") != tree.get(path):
                run.blocked_files.append(path)
        for suite, own in steps.suites_to_run(self._recipe, tree, request):
            step = partial(steps.test_step, self._setup, tree, suite, own, request)
            self._run_suite(session, {**under("repo", tree), **products}, step, request, run)
        return run

    def _run_suite(
        self, session: Session, built: Tree, step_after: Callable[[list[str]], Step], request: Request, run: Run
    ) -> None:
        heartbeat = (f"{TASK}/{REPORT}", request.test_seconds or self._recipe.limits.test_seconds)
        for _ in range(request.restarts + 1):
            step = step_after([test for test, outcome in run.outcomes.tests.items() if outcome != UNREACHED])
            files = {**built, **step.files}
            session.lay({**files, **self._bytecode.matching(files)})
            seconds = max((request.seconds or self._recipe.limits.run_seconds) - run.seconds, 0.01)
            done = session.run(step.script, step.variables, seconds, heartbeat)
            run.output, run.seconds = run.output + done.output, run.seconds + done.seconds
            run.slowest = max(run.slowest, done.silence)
            written = collected.written if (collected := session.collect(folder_of(REPORT))) else {}
            why_cut = f"stopped at the {done.stopped} limit" if done.stopped else f"the process ended ({done.status})"
            ending = run.outcomes.read(written[REPORT].read() if REPORT in written else b"", why_cut)
            if self._trusted and not done.stopped and (compiled := session.collect("repo", ".pyc")):
                self._bytecode.keep(files, compiled.written)
            if ending != "in a test" or done.stopped == "time":
                break
        run.finished &= ending == "finished"
        run.stopped = run.stopped or done.stopped
