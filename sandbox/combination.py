"""One language, or several together, as the one ecosystem that everything above the seam sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sandbox import code
from sandbox.backends import REPO, Runtime
from sandbox.bench import SharedBench, merged_variables
from sandbox.ecosystem import Bench, Portable, Request
from sandbox.isolation import Sandbox
from sandbox.languages import LANGUAGES, Language
from sandbox.recipe import Environment, Setup
from sandbox.tree import Tree
from workspace.settings import RepositorySettings


def joined(parts: Sequence[Setup]) -> Setup:
    """The first part's interpreter runs the sandbox, and its recipe holds what all suites share."""
    if len(parts) == 1:
        return parts[0]
    first = parts[0].environment
    environment = Environment(
        ecosystem="-".join(part.environment.ecosystem for part in parts),
        interpreter="",
        system_packages=first.system_packages,
        platform=first.platform,
        image=first.image,
        parts=tuple(part.environment for part in parts),
    )
    recipe = parts[0].recipe.model_copy(update={"suites": tuple(s for part in parts for s in part.recipe.suites)})
    return Setup(environment, recipe, {path: file for part in parts for path, file in part.runner_settings.items()})


def _parts(setup: Setup) -> list[Setup]:
    def part(environment: Environment) -> Setup:
        suites = tuple(s for s in setup.recipe.suites if s.runner in LANGUAGES[environment.ecosystem].runners)
        return replace(setup, environment=environment, recipe=setup.recipe.model_copy(update={"suites": suites}))

    return list(map(part, setup.environment.parts)) if setup.environment.parts else [setup]


@dataclass(frozen=True)
class Combination:
    languages: Sequence[Language]
    read_code = staticmethod(code.read_code)

    def runtime(self, sandbox: Sandbox, environment: Environment) -> Runtime:
        return self.languages[0].runtime(sandbox, environment.each[0])

    def bench(self, sandbox: Sandbox, setup: Setup, settings: RepositorySettings, trusted: bool) -> Bench:
        """Only a trusted bench, which runs a repository's own commits, may write to caches."""
        return SharedBench(sandbox, self.runtime(sandbox, setup.environment), _parts(setup), settings, trusted)

    def portable(self, setup: Setup, tree: Tree, request: Request) -> Portable:
        """`tree` is the fix. The steps also suit any attempt at it."""
        each = [one.portable(part, tree, request) for one, part in zip(self.languages, _parts(setup), strict=True)]
        return Portable(
            [step for portable in each for step in portable.builds],
            [step for portable in each for step in portable.tests],
            merged_variables(portable.variables for portable in each),
        )

    def environment_files(self, environment: Environment) -> dict[str, bytes]:
        """Lock files and a Dockerfile."""
        images = [self.languages[0].base(environment.each[0].model_copy(update={"image": environment.image}))]
        images += [one.image(part) for one, part in zip(self.languages, environment.each, strict=True)]
        steps = [*(step for image in images for step in image.steps), f"WORKDIR {REPO}"]
        files = {name: data for image in images for name, data in image.files.items()}
        return {"Dockerfile": "".join(f"{step}\n" for step in steps).encode(), **files}
