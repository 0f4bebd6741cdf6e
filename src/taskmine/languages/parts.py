"""Combining one `TaskSetup` per language into the single one that a task stores, and splitting it up again."""

from collections.abc import Sequence
from dataclasses import replace

from taskmine.languages.recipe import Environment, TaskSetup
from taskmine.languages.registry import language_named


def join_setups(parts: Sequence[TaskSetup]) -> TaskSetup:
    """Combine the `TaskSetup` of each language into one, with all the environments and test suites.

    `parts[0]` supplies the sandbox's interpreter and the shared settings, such as the time limits.
    """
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
    suites = tuple(suite for part in parts for suite in part.recipe.suites)
    runner_settings = {path: file for part in parts for path, file in part.runner_settings.items()}
    return TaskSetup(environment, parts[0].recipe.model_copy(update={"suites": suites}), runner_settings)


def split_setup(setup: TaskSetup) -> list[TaskSetup]:
    """Split a task's `TaskSetup` into one per language, each with only that language's environment and test suites."""
    if not setup.environment.parts:
        return [setup]
    parts = []
    for environment in setup.environment.parts:
        runners = language_named(environment.ecosystem).runners
        suites = tuple(suite for suite in setup.recipe.suites if suite.runner in runners)
        parts.append(replace(setup, environment=environment, recipe=setup.recipe.model_copy(update={"suites": suites})))
    return parts
