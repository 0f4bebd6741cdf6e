"""Joining the set-ups of several languages into one, and taking it apart again."""

from collections.abc import Sequence
from dataclasses import replace

from taskmine.languages.recipe import Environment, TaskSetup
from taskmine.languages.registry import LANGUAGES


def joined(parts: Sequence[TaskSetup]) -> TaskSetup:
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
    return TaskSetup(environment, recipe, {path: file for part in parts for path, file in part.runner_settings.items()})


def parts_of(setup: TaskSetup) -> list[TaskSetup]:
    def part(environment: Environment) -> TaskSetup:
        suites = tuple(s for s in setup.recipe.suites if s.runner in LANGUAGES[environment.ecosystem].runners)
        return replace(setup, environment=environment, recipe=setup.recipe.model_copy(update={"suites": suites}))

    return list(map(part, setup.environment.parts)) if setup.environment.parts else [setup]
