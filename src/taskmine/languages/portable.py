"""Building an environment and running its tests without taskmine, as exports must."""

from taskmine.core.tree import Tree
from taskmine.languages.parts import parts_of
from taskmine.languages.recipe import Environment, TaskSetup
from taskmine.languages.registry import language
from taskmine.languages.runner import merged_variables
from taskmine.languages.running import PortableSteps, RunRequest
from taskmine.sandbox.backends import REPO


def portable_steps(setup: TaskSetup, tree: Tree, request: RunRequest) -> PortableSteps:
    """Return the steps that build the fix's tree and run the requested tests. They suit any attempt at it too."""
    each = [language(part.environment.ecosystem).portable(part, tree, request) for part in parts_of(setup)]
    return PortableSteps(
        [step for portable in each for step in portable.builds],
        [step for portable in each for step in portable.tests],
        merged_variables(portable.variables for portable in each),
    )


def environment_files(environment: Environment) -> dict[str, bytes]:
    """Return a Dockerfile that builds the environment, and the files that it copies, by name."""
    first = environment.each[0]
    images = [language(first.ecosystem).base(first.model_copy(update={"image": environment.image}))]
    images += [language(part.ecosystem).image(part) for part in environment.each]
    steps = [*(step for image in images for step in image.steps), f"WORKDIR {REPO}"]
    files = {name: data for image in images for name, data in image.files.items()}
    return {"Dockerfile": "".join(f"{step}\n" for step in steps).encode(), **files}
