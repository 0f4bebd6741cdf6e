"""A Node.js environment: the toolchain, and one read-only node_modules that every tree links to."""

import json
from collections.abc import Sequence
from functools import partial

from taskmine.core.tree import File, Tree, ancestors, join
from taskmine.languages.installs import Layer, programs, toolchain
from taskmine.languages.node import managers, registries, runners
from taskmine.languages.node.managers import NODE
from taskmine.languages.node.search import NodeSearch
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.registry import language_of
from taskmine.languages.runtime import CACHE, RUN_PROGRAM, Layered, manifest_files
from taskmine.languages.search import ChangeUnderTest
from taskmine.sandbox.backends import ENVIRONMENT, REPO
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

_MODULES = f"{ENVIRONMENT}-node"


class Node(Layered):
    driver = (
        "node/inside/run_node.py",
        "node/inside/report.cjs",
        "node/inside/report_jest.cjs",
        "node/inside/report_vitest.mjs",
        "node/inside/report_mocha.cjs",
        "node/inside/report_node.cjs",
    )

    def search(self, sandbox: Sandbox, subject: ChangeUnderTest) -> NodeSearch:
        return NodeSearch(self, sandbox, subject)

    def layers(self, environment: Environment) -> list[Layer]:
        installs, manifests = environment.installs or {}, environment.manifests or {}
        install, build = (managers.step(a, installs, _MODULES, environment.indexes) for a in ("install", "build"))
        named = (
            (json.loads(text).get("name"), path) for path, text in manifests.items() if path.endswith("package.json")
        )
        own = {name: ancestors(path)[0] for name, path in named if name}
        sealing = programs("node/inside/node_modules.py") | {"io/own.json": File.of(json.dumps(own).encode())}
        seal = f"{RUN_PROGRAM}node_modules.py seal {_MODULES} own.json && chmod -R a+rX {_MODULES}"
        script = f"mkdir -p manifests && cp -r manifests/. {_MODULES} && {install.script}"
        files = {**install.files, **manifest_files(environment), **sealing}
        fetch = Step(script if environment.scripts else f"{script} && {seal}", install.variables, files)
        # A script that fails often belongs to a package that no test needs.
        variables = {**build.variables, "npm_config_cache": "/tmp/npm"}
        scripts = Step(f"{build.script}; {seal}", variables, sealing) if environment.scripts else None
        return [
            toolchain(NODE, [f"nodejs={environment.interpreter}"]),
            Layer(_MODULES, fetch, partial(registries.access, environment.indexes), scripts),
        ]

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        own = [f"{REPO}/{join(folder, 'node_modules/.bin')}" for folder in ancestors(join(suite.root, "_"))]
        own += [
            f"{managers.home(_MODULES, spec)}/bin" for spec in (environment.installs or {}).values() if spec != "npm"
        ]
        return {
            "PATH": ":".join([*own, f"{NODE}/bin", PATH]),
            "CI": "true",  # so that a missing snapshot fails, and is not written
            "NODE_COMPILE_CACHE": f"{CACHE}/node",
            "npm_config_update_notifier": "false",
            "npm_config_manage_package_manager_versions": "false",
        }

    def placing(self, environment: Environment) -> Step:
        return Step(f"{RUN_PROGRAM}node_modules.py link {_MODULES}", {}, programs("node/inside/node_modules.py"))

    def modules(self, tree: Tree, suite: Suite) -> list[str]:
        found = ((path, runners.suite_of(tree, path)) for path in tree if runners.looks_like_test(path))
        return sorted(path for path, own in found if own and (own.root, own.runner) == (suite.root, suite.runner))

    def restored(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        return [
            path
            for path in setup.runner_settings
            if language_of(path) == "node" or runners.SETTINGS.fullmatch(path.rpartition("/")[2])
        ]


LANGUAGE = Node()
