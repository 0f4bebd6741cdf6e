"""Generating the Dockerfile and shell scripts with which an exported task is built and tested without taskmine."""

from taskmine.core.tree import Tree
from taskmine.languages.parts import split_setup
from taskmine.languages.recipe import Environment, TaskSetup
from taskmine.languages.registry import language_named
from taskmine.languages.run_records import PortableSteps, RunRequest
from taskmine.languages.runner import merged_variables, suite_requests
from taskmine.sandbox.paths import REPO


def portable_steps(setup: TaskSetup, tree: Tree, request: RunRequest) -> PortableSteps:
    """Return shell scripts that build the project and run the requested tests where taskmine is not installed.

    `tree` is the code after the fix. The same scripts also work on any attempt at the task.
    """
    parts = []
    for part in split_setup(setup):
        runtime = language_named(part.environment.ecosystem).runtime
        parts.append(runtime.portable_steps(part, tree, suite_requests(part.recipe, tree, request)))
    return PortableSteps(
        builds=[step for part in parts for step in part.builds],
        tests=[step for part in parts for step in part.tests],
        variables=merged_variables(part.variables for part in parts),
    )


def environment_files(environment: Environment) -> dict[str, bytes]:
    """Return a Dockerfile that builds `environment`, and the files that it copies, as a dict from path to content."""
    first = environment.per_language[0].model_copy(update={"image": environment.image})
    lines = language_named(first.ecosystem).runtime.dockerfile_start(first)
    files: dict[str, bytes] = {}
    for part in environment.per_language:
        section = language_named(part.ecosystem).runtime.dockerfile_part(part)
        lines += section.lines
        files.update(section.files)
    lines.append(f"WORKDIR {REPO}")
    return {"Dockerfile": "".join(f"{line}\n" for line in lines).encode(), **files}
