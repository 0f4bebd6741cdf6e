"""An environment and a suite from the settings alone. Nothing is detected, and so nothing is repaired."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pathspec import GitIgnoreSpec

from taskmine.core.errors import last_error, one_line
from taskmine.core.tree import Tree
from taskmine.languages.installs import Layer, toolchain
from taskmine.languages.recipe import Environment, Suite, TaskSetup
from taskmine.languages.registry import CONFIGURED, DockerfilePart
from taskmine.languages.runtime import Layered, manifest_files, manifest_texts, recipe_of
from taskmine.languages.search import ChangeUnderTest, NoEnvironment, TrialProblems
from taskmine.sandbox.backends import ENVIRONMENT, TASK, Runtime
from taskmine.sandbox.backends.images import ADD_PYTHON
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import proxy_access
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed

_TOOLS, _DEPENDENCIES = "/opt/toolchain", f"{ENVIRONMENT}-setup"


def _matching(tree: Tree, patterns: Sequence[str]) -> list[str]:
    return sorted(filter(GitIgnoreSpec.from_lines(patterns).match_file, tree))


def _variables(environment: Environment) -> dict[str, str]:
    own = environment.image_paths or {}
    path = ":".join(filter(None, [f"{_DEPENDENCIES}/bin", f"{_TOOLS}/bin", own.get("PATH"), PATH]))
    return {**own, "PATH": path, "DEPENDENCIES": _DEPENDENCIES}


class Configured(Layered):
    driver = ("inside/run_junit.py",)

    def search(self, sandbox: Sandbox, subject: ChangeUnderTest) -> "_Search":
        return _Search(self, sandbox, subject)

    def runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        own = environment.own_image and sandbox.backend.runtime_on(environment.own_image, environment.system_packages)
        return own or super().runtime(sandbox, environment)

    def layers(self, environment: Environment) -> list[Layer]:
        script = f"set -e; mkdir -p manifests; cd {TASK}/io/manifests\n{(environment.installs or {}).get('.', '')}"
        step = Step(f"{script}\nchmod -R a+rX {_DEPENDENCIES}", _variables(environment), manifest_files(environment))
        tools = [toolchain(_TOOLS, environment.pins)] if environment.pins else []
        return [*tools, Layer(_DEPENDENCIES, step, lambda settings: proxy_access())]

    def variables(self, environment: Environment, suite: Suite) -> dict[str, str]:
        return _variables(environment)

    def modules(self, tree: Tree, suite: Suite) -> list[str]:
        return _matching(tree, suite.arguments[2:])

    def restored(self, setup: TaskSetup, suite: Suite) -> Sequence[str]:
        return list(setup.runner_settings)

    def base(self, environment: Environment) -> DockerfilePart:
        usual = environment.model_copy(update={"image": environment.own_image or environment.image})
        steps = super().base(usual).steps
        return DockerfilePart([*steps[:2], *ADD_PYTHON, *steps[2:]], {})


@dataclass(eq=False)
class _Search:
    language: Configured
    sandbox: Sandbox
    subject: ChangeUnderTest

    def first(self) -> TaskSetup:
        fix, settings = self.subject.fix, self.subject.settings
        assert settings.junit
        junit, manifests = settings.junit, _matching(fix, settings.junit.manifests)
        environment = Environment(
            ecosystem=CONFIGURED,
            interpreter="",
            pins=junit.tools,
            system_packages=settings.system_packages,
            platform="",
            own_image=junit.image,
            manifests=manifest_texts({path: fix[path].text() for path in manifests}),
            installs={".": junit.setup} if junit.setup else None,
        )
        try:
            environment = self.language.installed(self.sandbox, environment, settings)
        except InstallFailed as failure:
            said = one_line(last_error(str(failure)))
            cure = "correct `junit.setup` or `junit.manifests`"
            raise NoEnvironment(f"The set-up failed ({said}); {cure}.", str(failure)) from None
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", junit.command)}
        named = (path for path in words | ({"Makefile"} if "make" in words else set()) if path in fix)
        # The command may also name the very source that a task is about.
        scripts = (path for path in named if path not in self.subject.changed_source and not self.subject.is_test(path))
        restored = {path: fix[path] for path in (*manifests, *scripts, *_matching(fix, junit.restore))}
        suite = Suite(runner="junit", arguments=(junit.command, junit.report, *junit.tests))
        return TaskSetup(environment, recipe_of([suite], settings), restored)

    def repair(self, symptoms: TrialProblems) -> None:
        return None

    def accept(self, setup: TaskSetup) -> None:
        pass

    def lacking(self, errors: Sequence[str]) -> str | None:
        if silent := next((error for error in errors if "the test command wrote no test" in error), None):
            said = one_line(last_error(silent.rpartition("Error: the test")[0])[-200:]) or "no message"
            return f"The test command reported no test of the fixed code ({said}); correct the `junit` settings."
        return None


LANGUAGE = Configured()
