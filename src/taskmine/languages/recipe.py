"""All that it takes to run a tree's tests again: a shared environment, and a task's own recipe."""

import shlex
from dataclasses import dataclass

from pydantic import Field

from taskmine.core.cache import digest
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.settings import Limits
from taskmine.core.tree import Tree, is_within
from taskmine.sandbox.backends import REPO
from taskmine.sandbox.backends.images import USUAL_PYTHON


class Environment(Record):
    """Third-party packages only, so that tasks can share it and an agent can learn nothing from it."""

    ecosystem: str = "python"
    interpreter: str
    pins: tuple[str, ...] = ()
    build_pins: tuple[str, ...] = ()
    system_packages: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()  # those that the repository names, without credentials
    resolved_as_of: str | None = None  # none: the newest releases were taken
    platform: str
    image: str | None = None
    manifests: dict[str, str] | None = None  # by path: all that an installer is given of the repository
    installs: dict[str, str] | None = None  # by folder: the package manager or the command that installs there
    scripts: bool | None = None  # whether packages' own install scripts are run
    own_image: str | None = None  # one that replaces the usual base image
    image_paths: dict[str, str] | None = None  # its variables that name folders
    parts: tuple["Environment", ...] | None = None  # one for each language, where there are several

    @property
    def each(self) -> tuple["Environment", ...]:
        return self.parts or (self,)

    def based_on(self, image: str) -> "Environment":
        """`image` may hold `{python}`."""
        first = self.each[0]
        python = first.interpreter if first.ecosystem == "python" else USUAL_PYTHON
        return self.model_copy(update={"image": image.replace("{python}", python)})

    @property
    def id(self) -> str:
        parts = [part.id for part in self.parts or ()]
        further = filter(None, (self.manifests, self.installs, self.scripts, self.own_image, parts))
        content = digest(self.ecosystem, self.interpreter, self.pins, self.build_pins, self.system_packages, *further)
        return f"{self.ecosystem}{self.interpreter}-{content[:12]}"


class Suite(FrozenModel):
    """The tests of one package, which run in a process of their own."""

    root: str = "."
    runner: str = "pytest"
    settings_file: str | None = None
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = Field(default_factory=dict)
    build: tuple[str, ...] | None = None  # commands for the top of the tree, whose products the tests import


class Recipe(FrozenModel):
    suites: tuple[Suite, ...] = (Suite(),)
    projects: tuple[str, ...] = ()  # folders that are installed from the tree under test
    import_roots: tuple[str, ...] = ()
    version: str | None = None  # for a project that reads it from tags, which a snapshot lacks
    plugins: tuple[str, ...] = ()  # the runner plug-ins that the fixed project itself provides
    variables: dict[str, str] = Field(default_factory=dict)
    prepare: str | None = None
    service: str | None = None
    limits: Limits = Field(default_factory=Limits)

    def owner(self, path: str) -> Suite | None:
        owners = (suite for suite in self.suites if is_within(path, suite.root))
        return max(owners, key=lambda suite: len(suite.root.lstrip(".")), default=None)

    @property
    def opening(self) -> str:
        """A script that goes to the work tree, and runs what must come before any test."""
        own = (f"sh -ec {shlex.quote(step)}" for step in (self.prepare, self.service) if step)
        return " && ".join([f"cd {REPO}", *own])


@dataclass(frozen=True)
class TaskSetup:
    environment: Environment
    recipe: Recipe
    runner_settings: Tree  # the fix's copy of each suite's settings file
