"""Building a project and running its tests in a sandbox, in any of the supported languages."""

from collections.abc import Iterable, Mapping
from functools import partial

from taskmine.core.errors import last_error, one_line
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, folder_of, prefix_paths
from taskmine.languages.builder import TreeBuilder
from taskmine.languages.inside.outcomes import UNREACHED
from taskmine.languages.parts import split_setup
from taskmine.languages.recipe import Environment, Recipe, Suite, TaskSetup
from taskmine.languages.registry import could_run, language_named
from taskmine.languages.run_records import REPORT, BuildFailed, RunRequest, RunResult, StagedTree, SuiteRequest, file_of
from taskmine.languages.search import NoEnvironment
from taskmine.sandbox.contract import Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import TASK
from taskmine.sandbox.session import PATH, CommandResult, Session
from taskmine.sandbox.steps import PYTHON_VARIABLE, Step


def suite_requests(recipe: Recipe, tree: Tree, request: RunRequest) -> list[SuiteRequest]:
    """Split `request` into one request for each test suite in `recipe`.

    If `request` names files or tests, each file goes to the suite that contains the file. A file that is not in `tree`
    is left out, and a suite with no files gets no request.
    """

    def files_of(suite: Suite, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path in tree and recipe.suite_for(path) is suite and could_run(suite, path)]

    wanted = request.files if request.only is None else sorted(set(map(file_of, request.only)))
    requests = []
    for suite in recipe.suites:
        files = None if wanted is None else files_of(suite, wanted)
        if files is None or files:
            requests.append(SuiteRequest(suite, files, files_of(suite, request.also), request))
    return requests


def merged_variables(per_language: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Merge the environment variables of several languages into one dict.

    The merged PATH lists every language's folders, followed by the system's. For other variables the last value wins.
    """
    merged: dict[str, str] = {}
    for variables in per_language:
        earlier_folders = merged.get("PATH", "").removesuffix(PATH)
        merged.update(variables)
        merged["PATH"] = earlier_folders + variables["PATH"]
    return merged


def runtime_for(sandbox: Sandbox, environment: Environment) -> Runtime:
    """Return the base system and Python interpreter with which to start a sandbox for `environment`.

    If the environment has several languages, the first one decides.
    """
    first = environment.per_language[0]
    return language_named(first.ecosystem).runtime.sandbox_runtime(sandbox, first)


class TestRunner:
    """Runs a task's tests repeatedly in one sandbox, each time in a new process and on a fresh copy of the code.

    `trusted` lets a test run write to caches. Set `trusted` only for the repository's own commits, never for an agent's
    attempt.
    """

    def __init__(self, sandbox: Sandbox, setup: TaskSetup, settings: RepositorySettings, trusted: bool) -> None:
        self._sandbox = sandbox
        self._runtime = runtime_for(sandbox, setup.environment)
        self._limits = setup.recipe.limits
        self._trusted = trusted
        self._session: Session | None = None
        self._builders: list[TreeBuilder] = []
        for part in split_setup(setup):
            its_language = language_named(part.environment.ecosystem)
            self._builders.append(its_language.builder(its_language.runtime, sandbox, part, settings, trusted))

    def run(self, tree: Tree, request: RunRequest) -> RunResult:
        """Build the code in `tree`, run the requested tests on it, and return their outcomes.

        If the build fails, no test is run and the result has `built=False`.
        """
        result = RunResult()
        try:
            files = self._build(tree, request, result)
        except BuildFailed as failure:
            return RunResult(finished=False, built=False, stopped=failure.stopped, output=str(failure))
        for builder in self._builders:
            for suite_request in suite_requests(builder.setup.recipe, tree, request):
                self._run_suite(builder, tree, files, suite_request, result)
        return result

    def stage(self, tree: Tree) -> StagedTree:
        """Build the code in `tree` for an agent to work on, and return the files and settings for the agent's sandbox.

        Raises NoEnvironment if the code does not build.
        """
        files = dict(prefix_paths("repo", tree))
        variables = []
        for builder in self._builders:
            try:
                files.update(builder.build_for_agent(tree, partial(self._run_build_step, tree)))
            except BuildFailed as failure:
                cause = one_line(last_error(str(failure)))
                raise NoEnvironment(f"The start does not build ({cause}); run `taskmine check`.") from None
            variables.append(builder.runtime.all_variables(builder.setup, builder.setup.recipe.suites[0]))
        return StagedTree(self._sandbox_spec(), files, merged_variables(variables))

    def dependency_folders(self) -> list[str]:
        """Return the folders in the sandbox where the project's dependencies are installed.

        Folders that hold a toolchain, such as Node.js itself, are left out.
        """
        folders = []
        for builder in self._builders:
            toolchains = {layer.folder for layer in builder.runtime.layers(builder.setup.environment) if layer.tools}
            folders += [folder for folder in builder.volumes if folder not in toolchains]
        return folders

    def shell(self, script: str, files: Tree) -> str:
        """Run a shell script in the sandbox, and return its output.

        The script sees the installed environment and `files`, but nothing that an earlier run left behind.
        """
        session = self._open_session()
        session.lay(files)
        return session.run(script).output

    def close(self) -> None:
        """Shut the sandbox down. A new sandbox is started if this runner is used again."""
        if self._session:
            self._session.close()
            self._session = None

    def _sandbox_spec(self) -> SandboxSpec:
        volumes = {folder: volume for builder in self._builders for folder, volume in builder.volumes.items()}
        return SandboxSpec(self._runtime, self._limits, volumes)

    def _open_session(self) -> Session:
        if not self._session:
            self._session = self._sandbox.open(self._sandbox_spec())
        return self._session

    def _variables(self, step: Step) -> dict[str, str]:
        return {**step.variables, PYTHON_VARIABLE: self._runtime.executable}

    def _run_build_step(self, tree: Tree, step: Step) -> Tree:
        """Copy `tree` into the sandbox, run the build script `step`, and return the files that the script wrote.

        Raises BuildFailed if the script fails or writes too much.
        """
        session = self._open_session()
        session.lay({**prefix_paths("repo", tree), **step.files})
        command = session.run(step.script, self._variables(step))
        if command.status != 0:
            raise BuildFailed(command.output, command.stopped)
        collected = session.collect("")
        if not collected:
            raise BuildFailed("The build wrote more than can be kept.")
        return collected.written

    def _build(self, tree: Tree, request: RunRequest, result: RunResult) -> dict[str, File]:
        """Build `tree`, and return the source files and the built files, keyed by path relative to /task.

        If the build writes a file that `request.may_build` forbids, the write is ignored and the path is added to
        `result.blocked_files`. If `tree` provides a test runner plug-in that the fix does not, the plug-in is added to
        `result.blocked_plugins`.
        """
        files = dict(prefix_paths("repo", tree))
        for builder in self._builders:
            products = builder.build_for_tests(tree, partial(self._run_build_step, tree))
            result.blocked_plugins += products.blocked_plugins
            for path, file in products.files.items():
                in_tree = path.removeprefix("repo/")
                if not path.startswith("repo/") or not request.may_build or request.may_build(in_tree):
                    files[path] = file
                elif file != tree.get(in_tree):
                    result.blocked_files.append(in_tree)
        return files

    def _run_suite(
        self, builder: TreeBuilder, tree: Tree, built: Tree, request: SuiteRequest, result: RunResult
    ) -> None:
        """Run one test suite in the sandbox, and add its outcomes to `result`.

        `tree` is the project's code, and `built` is that code plus the built files. After a test crashes or hangs, a
        new process runs the remaining tests. This happens at most `RunRequest.restarts` times.
        """
        session = self._open_session()
        for _ in range(request.whole.restarts + 1):
            done = [test for test, outcome in result.outcomes.tests.items() if outcome != UNREACHED]
            step = builder.runtime.test_step(builder.setup, tree, request, done)
            files = {**built, **step.files}
            session.lay({**files, **builder.compiled_files(files)})
            command = self._run_test_step(session, step, request.whole, result)
            ending = _read_report(session, command, result)
            if self._trusted and not command.stopped:
                builder.keep_compiled(files, session)
            if ending != "in a test" or command.stopped == "time":
                break
        result.finished &= ending == "finished"
        result.stopped = result.stopped or command.stopped

    def _run_test_step(self, session: Session, step: Step, request: RunRequest, result: RunResult) -> CommandResult:
        """Run the test script `step` in the sandbox, and add its output and timing to `result`.

        The script is stopped if one test takes too long, or if the whole run reaches its time limit. The time already
        recorded in `result` counts towards that limit.
        """
        seconds_left = max((request.seconds or self._limits.run_seconds) - result.seconds, 0.01)
        # The report file grows with every test. If it stops growing for this long, a test is hanging.
        heartbeat = (f"{TASK}/{REPORT}", request.test_seconds or self._limits.test_seconds)
        command = session.run(step.script, self._variables(step), seconds_left, heartbeat)
        result.output += command.output
        result.seconds += command.seconds
        result.slowest = max(result.slowest, command.silence)
        return command


def _read_report(session: Session, command: CommandResult, result: RunResult) -> str:
    """Fetch the file of test outcomes from the sandbox, and add the outcomes to `result`.

    `command` says how the test process ended. Return "finished" if the process ran to its end. Otherwise return where
    the process stopped: "in a test" or "outside tests".
    """
    collected = session.collect(folder_of(REPORT))
    report = collected.written[REPORT].read() if collected and REPORT in collected.written else b""
    why_cut = f"stopped at the {command.stopped} limit" if command.stopped else f"the process ended ({command.status})"
    return result.outcomes.read(report, why_cut)
