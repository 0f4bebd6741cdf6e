"""The base class that installs a language's environment and generates the shell scripts to build and test a project."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, folder_of, prefix_paths
from taskmine.languages.dockerfiles import DockerfilePart, from_lines, part_for_layers
from taskmine.languages.installs import RUN_PYTHON, Layer, install, program_files
from taskmine.languages.recipe import Environment, Recipe, Suite, TaskSetup
from taskmine.languages.run_records import REPORT, PortableSteps, SuiteRequest
from taskmine.sandbox.backends.images import USUAL_PYTHON, system_steps
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import without_credentials
from taskmine.sandbox.paths import REPO, TASK
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

RUN_PROGRAM = f"{RUN_PYTHON} -ES {TASK}/io/"  # Append the name of a script that `program_files` supplies.
MAKE_REPORT_FOLDER = f"mkdir {TASK}/{folder_of(REPORT)}"
# The compilers' cache. After a run of one of the repository's own commits, it is saved for later runs of that code.
CACHE = f"{TASK}/cache"


def manifest_texts(texts: Mapping[str, str]) -> dict[str, str] | None:
    """Prepare dependency files, such as package.json and lock files, for storing in `Environment.manifests`.

    `texts` maps each path to the file's text. The result is sorted by path and has credentials removed. It is None if
    `texts` is empty.
    """
    return {path: without_credentials(texts[path]) for path in sorted(texts)} or None


def manifest_files(environment: Environment) -> Tree:
    """Return the dependency files stored in `environment`, such as package.json, as files to copy into a sandbox.

    They are placed under `io/manifests`, where install scripts look for them.
    """
    manifests = environment.manifests or {}
    return prefix_paths("io/manifests", {path: File.of(text.encode()) for path, text in manifests.items()})


def recipe_from_settings(suites: Sequence[Suite], settings: RepositorySettings) -> Recipe:
    """Return a `Recipe` that runs `suites` with the user's `variables`, `prepare`, `service` and `limits` settings."""
    from_settings = settings.model_dump(include={"variables", "prepare", "service", "limits"})
    return Recipe(suites=tuple(suites), **from_settings)


def job_file(request: SuiteRequest, done: Sequence[str], **details: object) -> Tree:
    """Return the file `io/job.json`, which tells the test-running script in the sandbox what to run.

    `done` lists the ids of tests that have already run and must not run again. `details` are extra keys for the JSON
    object, which differ from language to language.
    """
    whole = request.whole
    job = {
        "runner": request.suite.runner,
        "repo": REPO,
        "report": f"{TASK}/{REPORT}",
        "only": None if whole.only is None else sorted(whole.only),
        "reverse": whole.reverse,
        "plant": whole.plant,
        "done": done,
        **details,
    }
    return {"io/job.json": File.of(json.dumps(job).encode())}


class LanguageRuntime(ABC):
    """Says how one language's environments are installed, and which commands build a project and run its tests.

    A subclass must implement `test_files`, and will nearly always override `layers`.

    By default, `Suite.arguments` must start with two values. The first is a shell command that runs the tests. The
    second is a glob pattern for the JUnit XML files that the command writes.
    """

    # The program that runs the tests in the sandbox and writes the report, followed by any files that it needs.
    driver: tuple[str, ...] = ("inside/run_junit.py",)

    def layers(self, environment: Environment) -> list[Layer]:
        """Return the folders of software to install, such as a toolchain and then the project's dependencies."""
        return []

    @abstractmethod
    def test_files(self, tree: Tree, suite: Suite) -> list[str]:
        """Return the paths of all the test files of a suite."""

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        """Return the environment variables that this language's tools need.

        By default the only variable is PATH, which starts with the `bin` folder of each piece of installed software.
        """
        folders = [f"{layer.folder}/bin" for layer in self.layers(environment)]
        return {"PATH": ":".join([*folders, PATH])}

    def link_step(self, environment: Environment) -> Step:
        """Return a shell step that connects a fresh copy of the project to its installed, read-only dependencies.

        Node.js, for example, fills `node_modules` with links. The default step does nothing.
        """
        return Step(":", {}, {})

    def settings_to_restore(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        """Return the paths of the test settings files to overwrite with the fix's copies before `suite` runs.

        The default is every file in `setup.runner_settings`.
        """
        return list(setup.runner_settings)

    def sandbox_runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        """Return the base system and Python interpreter with which to start a sandbox for `environment`."""
        return sandbox.runtime(sandbox.usual_python(), environment.system_packages)

    def install(self, sandbox: Sandbox, environment: Environment, settings: RepositorySettings) -> dict[str, str]:
        """Install `environment` unless it is already cached, and return the volumes (cached folders) that hold it.

        The result maps each mount point in the sandbox to the name of a volume. Raises InstallFailed.
        """
        return install(sandbox, self.sandbox_runtime(sandbox, environment), self.layers(environment), settings)

    def install_new(self, sandbox: Sandbox, environment: Environment, settings: RepositorySettings) -> Environment:
        """Install `environment`, and return a copy that also records the sandbox's platform and image.

        Raises InstallFailed.
        """
        runtime = self.sandbox_runtime(sandbox, environment)
        paths = {name: value for name, value in runtime.variables if value.startswith("/") and name != "HOME"}
        origin = {"platform": runtime.platform, "image": runtime.image, "image_paths": paths or None}
        environment = environment.model_copy(update=origin)
        self.install(sandbox, environment, settings)
        return environment

    def all_variables(self, setup: TaskSetup, suite: Suite) -> dict[str, str]:
        """Return all the environment variables with which a test suite runs.

        The user's settings override `suite.variables`, which override the language's own variables.
        """
        return {**self.variables(setup.environment, suite), **suite.variables, **setup.recipe.variables}

    def _prepare_step(self, setup: TaskSetup, suites: Sequence[Suite], restore: bool) -> Step:
        """Return a shell step that connects a fresh copy of the project to its installed dependencies.

        If `restore` is true, the step first overwrites the test settings files of `suites` with the fix's copies.
        """
        link = self.link_step(setup.environment)
        variables = self.all_variables(setup, suites[0])
        if not restore:
            return replace(link, variables=variables)
        paths = [path for suite in suites for path in self.settings_to_restore(setup, suite)]
        settings = prefix_paths("io/settings", {path: setup.runner_settings[path] for path in paths})
        files = {**link.files, **program_files("inside/restore_settings.py"), **settings}
        return Step(f"{RUN_PROGRAM}restore_settings.py && {link.script}", variables, files)

    def build_step(self, setup: TaskSetup, restore: bool) -> Step:
        """Return a shell step that links the project to its dependencies, and then runs every suite's build commands.

        If `restore` is true, the step first overwrites the test settings files with the fix's copies. The step ignores
        a failed build command, because some tests may not need the built files.
        """
        step = self._prepare_step(setup, setup.recipe.suites, restore)
        commands = dict.fromkeys(command for suite in setup.recipe.suites for command in suite.build or ())
        script = step.script
        for command in commands:
            script += f" && {{ (cd {REPO} && {command}) || :; }}"
        return replace(step, script=script)

    def test_step(self, setup: TaskSetup, tree: Tree, request: SuiteRequest, done: Sequence[str] = ()) -> Step:
        """Return a shell step that runs one test suite and writes the outcomes to a file.

        The step first overwrites the test settings files with the fix's copies, and runs the user's `prepare` and
        `service` commands. `done` lists the ids of tests that have already run and must not run again.
        """
        suite = request.suite
        all_files = self.test_files(tree, suite)
        chosen_files = sorted({*all_files, *request.also}) if request.files is None else request.files
        job = job_file(request, done, root=suite.root, arguments=suite.arguments, modules=all_files, files=chosen_files)
        prepare = self._prepare_step(setup, [suite], restore=True)
        start_driver = f"exec {RUN_PROGRAM}{self.driver[0].rpartition('/')[2]} {TASK}/io/job.json"
        return Step(
            " && ".join([MAKE_REPORT_FOLDER, prepare.script, setup.recipe.opening_script, start_driver]),
            prepare.variables,
            {**prepare.files, **program_files(*self.driver, "inside/driving.py", "inside/outcomes.py"), **job},
        )

    def portable_steps(self, setup: TaskSetup, tree: Tree, requests: Sequence[SuiteRequest]) -> PortableSteps:
        """Return the shell steps that build `tree` and run the tests in `requests` for an exported task.

        They run without taskmine, in the Docker image of the task's environment.
        """
        tests = [self.test_step(setup, tree, request) for request in requests]
        # With no tests to run, the tree is for an agent, which must not see the fix's settings.
        build = self.build_step(setup, restore=bool(tests))
        return PortableSteps([build], tests, build.variables)

    def dockerfile_start(self, environment: Environment) -> list[str]:
        """Return the first lines of a Dockerfile, which choose the base image and install the system packages.

        If an environment has several languages, only the first language is asked for these lines.
        """
        return [*from_lines(environment.image, USUAL_PYTHON), *system_steps("python3", environment.system_packages)]

    def dockerfile_part(self, environment: Environment) -> DockerfilePart:
        """Return the lines of a Dockerfile that install this language's environment, and the files that they copy."""
        return part_for_layers(self.layers(environment))
