"""Installing Node.js and a project's dependencies.

The dependencies go into one read-only `node_modules`, to which each copy of the project links.
"""

import json
from collections.abc import Sequence
from functools import partial

from taskmine.core.tree import File, Tree, ancestors, folder_of, join
from taskmine.languages.inside.runner_settings import NODE_MANIFEST, configures_node_tests
from taskmine.languages.installs import Layer, program_files, toolchain
from taskmine.languages.node import package_managers, registries, runners
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.runtime import CACHE, RUN_PROGRAM, LanguageRuntime, manifest_files
from taskmine.sandbox.paths import ENVIRONMENT, REPO
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
_MODULES = f"{ENVIRONMENT}-node"
_MODULES_PROGRAM = "node/inside/node_modules.py"


def _seal_step(environment: Environment) -> Step:
    """Return a shell step that cleans up the install folder, so that an agent cannot find the fix there.

    The step deletes the fix's package.json and lock files. In node_modules, copies of the repository's own packages
    become links to the code under test.
    """
    own_packages = {}
    for path, text in (environment.manifests or {}).items():
        if path.endswith(NODE_MANIFEST) and (name := json.loads(text).get("name")):
            own_packages[name] = folder_of(path)
    script = f"{RUN_PROGRAM}node_modules.py seal {_MODULES} own.json && chmod -R a+rX {_MODULES}"
    return Step(
        script, {}, program_files(_MODULES_PROGRAM) | {"io/own.json": File.of(json.dumps(own_packages).encode())}
    )


def _modules_layer(environment: Environment) -> Layer:
    """Return a `Layer` that describes how to install the project's dependencies into a shared node_modules.

    The dependencies' own install scripts are run only if `environment.scripts` is set.
    """
    installs = environment.installs or {}
    access = partial(registries.access, environment.indexes)
    install = package_managers.step("install", installs, _MODULES, environment.indexes)
    seal = _seal_step(environment)
    script = f"mkdir -p manifests && cp -r manifests/. {_MODULES} && {install.script}"
    files = {**install.files, **manifest_files(environment), **seal.files}
    if not environment.scripts:
        return Layer(_MODULES, Step(f"{script} && {seal.script}", install.variables, files), access)
    build = package_managers.step("build", installs, _MODULES, environment.indexes)
    # A failed script does not fail the step, because it often belongs to a package that no test needs.
    scripts = Step(f"{build.script}; {seal.script}", {**build.variables, "npm_config_cache": "/tmp/npm"}, seal.files)
    return Layer(_MODULES, Step(script, install.variables, files), access, scripts)


class NodeRuntime(LanguageRuntime):
    """Installs Node.js and a project's packages, and runs its tests with Jest, Vitest, Mocha or `node --test`."""

    driver = (
        "node/inside/run_node.py",
        "node/inside/report.cjs",
        "node/inside/report_jest.cjs",
        "node/inside/report_vitest.mjs",
        "node/inside/report_mocha.cjs",
        "node/inside/report_node.cjs",
    )

    def layers(self, environment: Environment) -> list[Layer]:
        """Return the two folders of software to install: Node.js itself, and then the project's dependencies."""
        return [toolchain(package_managers.NODE, [f"nodejs={environment.interpreter}"]), _modules_layer(environment)]

    def test_files(self, tree: Tree, suite: Suite) -> list[str]:
        """Return the test files that belong to a suite's package and use its runner."""
        files = []
        for path in filter(runners.looks_like_test, tree):
            its_suite = runners.suite_of(tree, path)
            if its_suite and its_suite.root == suite.root and its_suite.runner == suite.runner:
                files.append(path)
        return sorted(files)

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        """Return the environment variables for running a suite's tests.

        The `node_modules/.bin` folders are on the PATH, as they would be under `npm run`.
        """
        folders = [f"{REPO}/{join(folder, 'node_modules/.bin')}" for folder in ancestors(join(suite.root, "_"))]
        for manager in (environment.installs or {}).values():
            if manager != "npm":
                folders.append(f"{package_managers.home(_MODULES, manager)}/bin")
        return {
            "PATH": ":".join([*folders, f"{package_managers.NODE}/bin", PATH]),
            "CI": "true",  # With this a missing snapshot fails its test, instead of being written.
            "NODE_COMPILE_CACHE": f"{CACHE}/node",
            "npm_config_update_notifier": "false",
            "npm_config_manage_package_manager_versions": "false",
        }

    def link_step(self, environment: Environment) -> Step:
        """Return a shell step that fills the project's node_modules folders with links to the installed packages."""
        return Step(f"{RUN_PROGRAM}node_modules.py link {_MODULES}", {}, program_files(_MODULES_PROGRAM))

    def settings_to_restore(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        """Return the paths in `setup.runner_settings` that belong to JavaScript or TypeScript.

        The fix's copies overwrite these settings files and set-up scripts before the tests run.
        """
        paths = []
        for path in setup.runner_settings:
            name = path.rpartition("/")[2]
            if name.endswith(SUFFIXES) or name == NODE_MANIFEST or configures_node_tests(name):
                paths.append(path)
        return paths
