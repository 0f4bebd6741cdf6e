"""Running a Python tree's tests in a sandbox."""

import json
import shlex
from datetime import date
from functools import cached_property

from sandbox.backends import ENVIRONMENT, REPO, TASK, Spec
from sandbox.ecosystem import NoEnvironment, Request, Run, file_of
from sandbox.inside import source
from sandbox.inside.outcomes import UNREACHED
from sandbox.isolation import Sandbox
from sandbox.python import projects
from sandbox.python.bytecode import Bytecode
from sandbox.python.diagnosis import gist
from sandbox.python.installer import Installer, InstallFailed
from sandbox.python.testcode import MODULE_NAME
from sandbox.recipe import Setup, Suite
from sandbox.session import PATH, Session
from sandbox.tree import File, Tree, folder_of, is_within, join, under
from workspace.settings import RepositorySettings

_REPORT = "io/out/report"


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

    def _open(self) -> Session:
        if not self._session:
            volumes = {ENVIRONMENT: self._install(self._setup.environment.pins)}
            self._session = self._sandbox.open(Spec(self._runtime, self._recipe.limits, volumes))
        return self._session

    def close(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def shell(self, script: str, files: Tree) -> str:
        session = self._open()
        session.lay(files)
        return session.run(script).output

    def run(self, tree: Tree, request: Request) -> Run:
        session = self._open()
        products: dict[str, File] = {}
        try:
            for folder in self._recipe.projects:
                products |= self._builder.build(tree, folder)
        except projects.BuildFailed as failure:
            return Run(finished=False, built=False, stopped=failure.stopped, output=str(failure))
        run = Run(blocked_plugins=[p for p in projects.pytest_plugins(products) if p not in self._recipe.plugins])
        for path in [path.removeprefix("repo/") for path in products if path.startswith("repo/")]:
            if request.may_build and not request.may_build(path) and products.pop(f"repo/{path}") != tree.get(path):
                run.blocked_files.append(path)
        roots = "".join(f"{REPO}/{folder}\n" for folder in self._recipe.import_roots)
        files = {**under("repo", tree), **products, "site/~import-roots.pth": File.of(roots.encode())}
        wanted = request.files if request.only is None else sorted(set(map(file_of, request.only)))
        for suite in self._recipe.suites:
            own = None if wanted is None else [path for path in wanted if path in tree and self._owner(path) is suite]
            if own != []:
                self._run_suite(session, tree, files, suite, own, request, run)
        return run

    def _owner(self, path: str) -> Suite | None:
        owners = (suite for suite in self._recipe.suites if is_within(path, suite.root))
        return max(owners, key=lambda suite: len(suite.root.lstrip(".")), default=None)

    def _run_suite(
        self, session: Session, tree: Tree, files: Tree, suite: Suite, own: list[str] | None, request: Request, run: Run
    ) -> None:
        settings, arguments, top = self._pytest_settings(tree, suite)
        arguments += [f"-pno:{plugin.partition(' = ')[0]}" for plugin in run.blocked_plugins]
        modules = (path for path in tree if MODULE_NAME.fullmatch(path.rpartition("/")[2]))
        job = {
            "runner": suite.runner,
            "repo": REPO,
            "report": f"{TASK}/{_REPORT}",
            "prefix": join(top if suite.runner == "pytest" else suite.root, ""),
            "arguments": arguments,
            "files": own,
            "also": [path for path in request.also if own is None and path in tree and self._owner(path) is suite],
            "modules": sorted(p for p in modules if self._owner(p) is suite) if suite.runner == "unittest" else [],
            "only": None if request.only is None else list(request.only),
            "reverse": request.reverse,
            "plant": request.plant,
        }
        program = "run_pytest.py" if suite.runner == "pytest" else "run_unittest.py"
        files = {**files, **settings, **{f"io/{name}": File.of(source(name)) for name in (program, "outcomes.py")}}
        steps = [f"mkdir {TASK}/{folder_of(_REPORT)}", f"cd {REPO}"]
        steps += [f"sh -ec {shlex.quote(step)}" for step in (self._recipe.prepare, self._recipe.service) if step]
        steps += [f"cd ./{shlex.quote(suite.root)}", f"exec python {TASK}/io/{program} {TASK}/io/job.json"]
        variables = {"PATH": f"{TASK}/site/bin:{PATH}", "VIRTUAL_ENV": ENVIRONMENT, "DJANGO_TEST_PROCESSES": "1"}
        variables |= {**suite.variables, **self._recipe.variables, "PYTHONHASHSEED": str(request.seed)}
        heartbeat = (f"{TASK}/{_REPORT}", request.test_seconds or self._recipe.limits.test_seconds)
        for _ in range(request.restarts + 1):
            job["done"] = [test for test, outcome in run.outcomes.tests.items() if outcome != UNREACHED]
            session.lay({**files, **self._bytecode.matching(files), "io/job.json": File.of(json.dumps(job).encode())})
            seconds = max((request.seconds or self._recipe.limits.run_seconds) - run.seconds, 0.01)
            done = session.run(" && ".join(steps), variables, seconds, heartbeat)
            run.output, run.seconds = run.output + done.output, run.seconds + done.seconds
            run.slowest = max(run.slowest, done.silence)
            written = collected.written if (collected := session.collect(folder_of(_REPORT))) else {}
            why_cut = f"stopped at the {done.stopped} limit" if done.stopped else f"the process ended ({done.status})"
            ending = run.outcomes.read(written[_REPORT].read() if _REPORT in written else b"", why_cut)
            if self._trusted and not done.stopped and (compiled := session.collect("repo", ".pyc")):
                self._bytecode.keep(files, compiled.written)
            if ending != "in a test" or done.stopped == "time":
                break
        run.finished &= ending == "finished"
        run.stopped = run.stopped or done.stopped

    def _pytest_settings(self, tree: Tree, suite: Suite) -> tuple[Tree, list[str], str]:
        """Make pytest read the fix's settings, whatever the tree holds: files to add, arguments, and its root."""
        path = suite.settings_file
        top = folder_of(path) if path else suite.root
        files = {}
        if not path:
            path = join(top, ".taskmine-pytest.ini")
            files[path] = File.of(b"[pytest]\n")
        elif tree.get(path) != (fixed := self._setup.runner_settings[path]):
            name = path.rpartition("/")[2]
            # A file that is pytest's alone is replaced. A shared one stays, with the fix's copy beside it.
            path = path if "pytest" in name else join(top, f".taskmine-{name}")
            files[path] = fixed
        arguments = ["-c", f"{REPO}/{path}", f"--rootdir={join(REPO, top).removesuffix('/.')}", *suite.arguments]
        return under("repo", files), arguments, top
