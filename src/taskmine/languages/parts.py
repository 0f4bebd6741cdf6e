"""Joining the set-ups of several languages into the one that a task records, and taking that apart again."""

from collections.abc import Sequence
from dataclasses import replace

from taskmine.languages.recipe import Environment, TaskSetup
from taskmine.languages.registry import language_named


def join_setups(parts: Sequence[TaskSetup]) -> TaskSetup:
    """Return one set-up that holds the environments and suites of several languages.

    The first part's interpreter runs the sandbox, and its recipe gives what all the suites share.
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
    """Return one set-up for each language of a task, with only that language's environment and suites."""
    if not setup.environment.parts:
        return [setup]
    parts = []
    for environment in setup.environment.parts:
        runners = language_named(environment.ecosystem).runners
        suites = tuple(suite for suite in setup.recipe.suites if suite.runner in runners)
        parts.append(replace(setup, environment=environment, recipe=setup.recipe.model_copy(update={"suites": suites})))
    return parts
