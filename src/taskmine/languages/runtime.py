"""The default way to install a language's environment, and to write the shell steps that build and test a tree."""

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

RUN_PROGRAM = f"{RUN_PYTHON} -ES {TASK}/io/"  # Follow it with the name of a file that `program_files` laid there.
MAKE_REPORT_FOLDER = f"mkdir {TASK}/{folder_of(REPORT)}"
CACHE = f"{TASK}/cache"  # For compilers. What a trusted run leaves here is given to later runs of the same tree.


def manifest_texts(texts: Mapping[str, str]) -> dict[str, str] | None:
    """Return manifests as an environment records them: sorted, without credentials, and None if there are none."""
    return {path: without_credentials(texts[path]) for path in sorted(texts)} or None


def manifest_files(environment: Environment) -> Tree:
    """Return an environment's manifests as files in `io/manifests`, where an installer's step finds them."""
    manifests = environment.manifests or {}
    return prefix_paths("io/manifests", {path: File.of(text.encode()) for path, text in manifests.items()})


def recipe_from_settings(suites: Sequence[Suite], settings: RepositorySettings) -> Recipe:
    """Return a recipe for some suites, with the variables, commands and limits that the user's settings give."""
    from_settings = settings.model_dump(include={"variables", "prepare", "service", "limits"})
    return Recipe(suites=tuple(suites), **from_settings)


def job_file(request: SuiteRequest, done: Sequence[str], **details: object) -> Tree:
    """Return `io/job.json`, which tells a driver what to run. `details` are the keys that are particular to it."""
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
    """Says how one language's environments are installed, and which commands build a tree and run its tests.

    A language must write `test_files`, and will nearly always write `layers`. The default driver runs the command in a
    suite's first argument, and reads the JUnit XML files that its second argument names.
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
        """Return the environment variables that the tools need. By default each layer's `bin` goes on the PATH."""
        folders = [f"{layer.folder}/bin" for layer in self.layers(environment)]
        return {"PATH": ":".join([*folders, PATH])}

    def link_step(self, environment: Environment) -> Step:
        """Return the step that makes the read-only layers usable from a fresh work tree. By default it does nothing."""
        return Step(":", {}, {})

    def settings_to_restore(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        """Return the settings files that are put back to the fix's version before a suite runs. By default, all."""
        return list(setup.runner_settings)

    def sandbox_runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        """Return the system image and the Python in which an environment's sandboxes start."""
        return sandbox.runtime(sandbox.usual_python(), environment.system_packages)

    def install(self, sandbox: Sandbox, environment: Environment, settings: RepositorySettings) -> dict[str, str]:
        """Install an environment unless it is cached, and return its volumes by folder. Raises InstallFailed."""
        return install(sandbox, self.sandbox_runtime(sandbox, environment), self.layers(environment), settings)

    def install_new(self, sandbox: Sandbox, environment: Environment, settings: RepositorySettings) -> Environment:
        """Install a new environment, and return it with the platform and image filled in. Raises InstallFailed."""
        runtime = self.sandbox_runtime(sandbox, environment)
        paths = {name: value for name, value in runtime.variables if value.startswith("/") and name != "HOME"}
        origin = {"platform": runtime.platform, "image": runtime.image, "image_paths": paths or None}
        environment = environment.model_copy(update=origin)
        self.install(sandbox, environment, settings)
        return environment

    def all_variables(self, setup: TaskSetup, suite: Suite) -> dict[str, str]:
        """Return the variables that a suite runs with. The user's override the suite's, which override the tools'."""
        return {**self.variables(setup.environment, suite), **suite.variables, **setup.recipe.variables}

    def _prepare_step(self, setup: TaskSetup, suites: Sequence[Suite], restore: bool) -> Step:
        """Return the step that links a fresh tree to the layers, after restoring the fix's settings if asked to."""
        link = self.link_step(setup.environment)
        variables = self.all_variables(setup, suites[0])
        if not restore:
            return replace(link, variables=variables)
        paths = [path for suite in suites for path in self.settings_to_restore(setup, suite)]
        settings = prefix_paths("io/settings", {path: setup.runner_settings[path] for path in paths})
        files = {**link.files, **program_files("inside/restore_settings.py"), **settings}
        return Step(f"{RUN_PROGRAM}restore_settings.py && {link.script}", variables, files)

    def build_step(self, setup: TaskSetup, restore: bool) -> Step:
        """Return the step that runs the suites' build commands, with the fix's runner settings if `restore`.

        A command that fails does not fail the step, because some tests may not need what it builds.
        """
        step = self._prepare_step(setup, setup.recipe.suites, restore)
        commands = dict.fromkeys(command for suite in setup.recipe.suites for command in suite.build or ())
        script = step.script
        for command in commands:
            script += f" && {{ (cd {REPO} && {command}) || :; }}"
        return replace(step, script=script)

    def test_step(self, setup: TaskSetup, tree: Tree, request: SuiteRequest, done: Sequence[str] = ()) -> Step:
        """Return the step that runs one suite and writes the report. The tests in `done` are not run again."""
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
        """Return the steps that build a tree and run some suites in an image made from the Dockerfile."""
        tests = [self.test_step(setup, tree, request) for request in requests]
        # With no tests to run, the tree is for an agent, which must not see the fix's settings.
        build = self.build_step(setup, restore=bool(tests))
        return PortableSteps([build], tests, build.variables)

    def dockerfile_start(self, environment: Environment) -> list[str]:
        """Return the lines that open a Dockerfile whose first language is this one: base image and system packages."""
        return [*from_lines(environment.image, USUAL_PYTHON), *system_steps("python3", environment.system_packages)]

    def dockerfile_part(self, environment: Environment) -> DockerfilePart:
        """Return the lines of a Dockerfile that install this language's environment, and the files that they copy."""
        return part_for_layers(self.layers(environment))
