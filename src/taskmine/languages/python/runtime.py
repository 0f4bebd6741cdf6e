"""The shell commands that build a Python project and run its tests, both in sandboxes and in exported tasks."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from taskmine.core.tree import File, Tree, folder_of, join, prefix_paths
from taskmine.languages.dockerfiles import DockerfilePart, from_lines
from taskmine.languages.inside.runner_settings import PYTEST_OWN_FILES
from taskmine.languages.installs import program_files
from taskmine.languages.python import projects
from taskmine.languages.python.dockerfile import BUILD_TOOLS, part_for_pins
from taskmine.languages.python.testcode import TEST_MODULE_NAME
from taskmine.languages.recipe import Environment, Recipe, Suite, TaskSetup
from taskmine.languages.run_records import PortableSteps, SuiteRequest
from taskmine.languages.runtime import MAKE_REPORT_FOLDER, LanguageRuntime, job_file
from taskmine.sandbox.backends.images import system_steps
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import ENVIRONMENT, REPO, TASK
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step


def import_roots_file(recipe: Recipe) -> Tree:
    """Return a .pth file, keyed by its path, that puts the folders in `recipe.import_roots` on Python's import path."""
    lines = "".join(f"{REPO}/{root}\n" for root in recipe.import_roots)
    return {"site/~import-roots.pth": File.of(lines.encode())}


@dataclass(frozen=True)
class _PytestCall:
    """How to call pytest for one suite."""

    root: str  # pytest's rootdir, to which its test ids are relative.
    arguments: list[str]
    files: Tree  # Settings files to write into the repository before pytest starts.


def _pytest_call(setup: TaskSetup, tree: Tree, suite: Suite) -> _PytestCall:
    """Return the arguments and files that make pytest use the configuration that the real fix had.

    The configuration in `tree` is overridden. If the fix had none for `suite`, pytest gets an empty configuration file.
    """
    path = suite.settings_file
    root = folder_of(path) if path else suite.root
    files = {}
    if not path:
        path = join(root, ".taskmine-pytest.ini")
        files[path] = File.of(b"[pytest]\n")
    elif tree.get(path) != setup.runner_settings[path]:
        fixed = setup.runner_settings[path]
        name = path.rpartition("/")[2]
        # A file that only pytest reads, such as pytest.ini, is overwritten. A file that other tools read too, such as
        # pyproject.toml, is left alone, and the fix's copy is written beside it.
        if name not in PYTEST_OWN_FILES:
            path = join(root, f".taskmine-{name}")
        files[path] = fixed
    arguments = ["-c", f"{REPO}/{path}", f"--rootdir={join(REPO, root).removesuffix('/.')}", *suite.arguments]
    return _PytestCall(root, arguments, files)


class PythonRuntime(LanguageRuntime):
    """Supplies the commands that run a Python project's tests with pytest, unittest or Django's runner.

    This class does not install packages. `Installer` does that, with uv.
    """

    def sandbox_runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        """Return the base system for a sandbox, with the Python version and system packages of `environment`."""
        return sandbox.runtime(environment.interpreter, environment.system_packages)

    def test_files(self, tree: Tree, suite: Suite) -> list[str]:
        """Return the files of a tree that are named like test modules."""
        return sorted(path for path in tree if TEST_MODULE_NAME.fullmatch(path.rpartition("/")[2]))

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        """Return the environment variables that activate the virtual environment and put the project's scripts on PATH.

        They also make Django run its tests in a single process.
        """
        return {"PATH": f"{TASK}/site/bin:{PATH}", "VIRTUAL_ENV": ENVIRONMENT, "DJANGO_TEST_PROCESSES": "1"}

    def test_step(self, setup: TaskSetup, tree: Tree, request: SuiteRequest, done: Sequence[str] = ()) -> Step:
        """Return the shell step that runs the requested tests of one suite, and writes their outcomes to a file.

        `done` holds the ids of tests that an earlier process already ran, which are not run again.
        """
        recipe = setup.recipe
        suite = request.suite
        pytest = _pytest_call(setup, tree, suite)
        modules = []
        if suite.runner == "unittest":  # The other runners find their own test files.
            modules = [path for path in self.test_files(tree, suite) if recipe.suite_for(path) is suite]
        job = job_file(
            request,
            done,
            site=f"{TASK}/site",
            prefix=join(pytest.root if suite.runner == "pytest" else suite.root, ""),
            arguments=pytest.arguments,
            plugins=recipe.plugins,
            files=request.files,
            also=request.also if request.files is None else [],
            modules=modules,
        )
        driver = "run_pytest.py" if suite.runner == "pytest" else "run_unittest.py"
        commands = [
            MAKE_REPORT_FOLDER,
            recipe.opening_script,
            f"cd ./{shlex.quote(suite.root)}",
            f"exec python {TASK}/io/{driver} {TASK}/io/job.json",
        ]
        files = {
            **prefix_paths("repo", pytest.files),
            **program_files(f"python/inside/{driver}", "inside/outcomes.py"),
            **import_roots_file(recipe),
            **job,
        }
        variables = {**self.all_variables(setup, suite), "PYTHONHASHSEED": str(request.whole.seed)}
        return Step(" && ".join(commands), variables, files)

    def portable_steps(self, setup: TaskSetup, tree: Tree, requests: Sequence[SuiteRequest]) -> PortableSteps:
        """Return shell steps that build the projects in `tree` and run the requested tests, without needing taskmine.

        The steps are for exported tasks, and run in a Docker image that holds the task's environment.
        """
        recipe = setup.recipe
        folders = [folder for folder in recipe.projects if projects.is_project(tree, folder)]
        builds = [projects.build_step(tree, folder, recipe.version, BUILD_TOOLS) for folder in folders]
        builds.append(Step(":", {}, import_roots_file(recipe)))
        # An attempt may edit the settings file. If `test_step` does not see that file, it supplies the fix's copy.
        without_settings = {path: file for path, file in tree.items() if path not in setup.runner_settings}
        tests = [self.test_step(setup, without_settings, request) for request in requests]
        return PortableSteps(builds, tests, self.all_variables(setup, recipe.suites[0]))

    def dockerfile_start(self, environment: Environment) -> list[str]:
        """Return the opening lines of a Dockerfile, on a base image that has the environment's Python version."""
        python = environment.interpreter
        return [*from_lines(environment.image, python), *system_steps(f"python{python}", environment.system_packages)]

    def dockerfile_part(self, environment: Environment) -> DockerfilePart:
        """Return the Dockerfile lines that install the pinned packages, together with the files to COPY."""
        return part_for_pins(environment)
