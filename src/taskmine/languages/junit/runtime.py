"""Installing an environment from the user's `junit` settings: the tools in `junit.tools`, then `junit.setup`."""

from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from taskmine.core.tree import Tree
from taskmine.languages.dockerfiles import from_lines
from taskmine.languages.installs import Layer, toolchain
from taskmine.languages.recipe import Environment, Suite
from taskmine.languages.runtime import LanguageRuntime, manifest_files
from taskmine.sandbox.backends.images import ADD_PYTHON, USUAL_PYTHON, system_steps
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import ENVIRONMENT, TASK
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

_TOOLS = "/opt/toolchain"
_DEPENDENCIES = f"{ENVIRONMENT}-setup"


def paths_matching(tree: Tree, patterns: Sequence[str]) -> list[str]:
    """Return the paths in `tree` that match `patterns`. The patterns use .gitignore syntax."""
    return sorted(filter(GitIgnoreSpec.from_lines(patterns).match_file, tree))


def _variables(environment: Environment) -> dict[str, str]:
    from_image = environment.image_paths or {}
    folders = [f"{_DEPENDENCIES}/bin", f"{_TOOLS}/bin", from_image.get("PATH"), PATH]
    return {**from_image, "PATH": ":".join(filter(None, folders)), "DEPENDENCIES": _DEPENDENCIES}


class JunitRuntime(LanguageRuntime):
    """Installs and tests a project with the commands in the user's `junit` settings.

    The commands run in the user's own Docker image if the settings name one.
    """

    def layers(self, environment: Environment) -> list[Layer]:
        """Return the folders of software to install: any tools in `junit.tools`, then what `junit.setup` installs."""
        layers = [toolchain(_TOOLS, environment.pins)] if environment.pins else []
        command = (environment.installs or {}).get(".", "")
        script = f"set -e; mkdir -p manifests; cd {TASK}/io/manifests\n{command}\nchmod -R a+rX {_DEPENDENCIES}"
        return [*layers, Layer(_DEPENDENCIES, Step(script, _variables(environment), manifest_files(environment)))]

    def test_files(self, tree: Tree, suite: Suite) -> list[str]:
        """Return the paths in `tree` that match the patterns of the `junit.tests` setting.

        The patterns are stored in `suite.arguments[2:]`, after the test command and the report's path.
        """
        return paths_matching(tree, suite.arguments[2:])

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        """Return the environment variables for the commands in the `junit` settings.

        DEPENDENCIES names the folder that `junit.setup` installs into. PATH starts with the `bin` folders of the
        dependencies and tools. The Docker image's path variables, such as JAVA_HOME, are included too.
        """
        return _variables(environment)

    def sandbox_runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        """Return the base system with which to start a sandbox for `environment`.

        This is the Docker image in the `junit.image` setting, if there is one and the sandbox supports images.
        Otherwise it is taskmine's default.
        """
        if environment.own_image:
            runtime = sandbox.backend.runtime_on(environment.own_image, environment.system_packages)
            if runtime:
                return runtime
        return super().sandbox_runtime(sandbox, environment)

    def dockerfile_start(self, environment: Environment) -> list[str]:
        """Return the first lines of a Dockerfile, which choose the base image and install the system packages.

        The lines also install Python, because taskmine runs the tests through a Python script.
        """
        return [
            *from_lines(environment.own_image or environment.image, USUAL_PYTHON),
            *ADD_PYTHON,
            *system_steps("python3", environment.system_packages),
        ]
