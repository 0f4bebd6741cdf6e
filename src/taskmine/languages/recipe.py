"""The records that say how to run a task's tests again: an environment that tasks share, and a task's own recipe."""

import shlex
from dataclasses import dataclass

from pydantic import Field

from taskmine.core.cache import digest
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.settings import Limits
from taskmine.core.tree import Tree, is_within
from taskmine.sandbox.backends.images import USUAL_PYTHON
from taskmine.sandbox.paths import REPO


class Environment(Record):
    """An interpreter or toolchain with exact versions of third-party packages.

    It never holds the project itself, so tasks can share it and an agent can learn nothing about a fix from it.
    """

    ecosystem: str = "python"  # A key of `registry.LANGUAGES`, or several joined by `-`.
    interpreter: str
    pins: tuple[str, ...] = ()
    build_pins: tuple[str, ...] = ()
    system_packages: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()  # The package indexes that the repository names, without credentials.
    resolved_as_of: str | None = None  # None means that the newest releases were taken.
    platform: str
    image: str | None = None
    manifests: dict[str, str] | None = None  # The only files of the repository that an installer is given, by path.
    installs: dict[str, str] | None = None  # For each folder, the package manager or the command that installs there.
    scripts: bool | None = None  # Whether packages' own install scripts are run.
    own_image: str | None = None  # An image from the settings that replaces the usual base image.
    image_paths: dict[str, str] | None = None  # The image's environment variables that name folders.
    parts: tuple["Environment", ...] | None = None  # One for each language, where there are several.

    @property
    def per_language(self) -> tuple["Environment", ...]:
        """Return one environment for each language in this one. With a single language, that is itself."""
        return self.parts or (self,)

    def based_on(self, image: str) -> "Environment":
        """Return a copy with another base image. `{python}` in the image's name becomes the Python version needed."""
        first = self.per_language[0]
        python = first.interpreter if first.ecosystem == "python" else USUAL_PYTHON
        return self.model_copy(update={"image": image.replace("{python}", python)})

    @property
    def id(self) -> str:
        """Return the name of this environment's folder, which depends on what is installed and not on where."""
        part_ids = [part.id for part in self.parts or ()]
        optional = filter(None, (self.manifests, self.installs, self.scripts, self.own_image, part_ids))
        content = digest(self.ecosystem, self.interpreter, self.pins, self.build_pins, self.system_packages, *optional)
        return f"{self.ecosystem}{self.interpreter}-{content[:12]}"


class Suite(FrozenModel):
    """The tests of one package of a repository, which one runner runs in a process of their own."""

    root: str = "."
    runner: str = "pytest"
    settings_file: str | None = None
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = Field(default_factory=dict)
    build: tuple[str, ...] | None = None  # Commands that build what the tests import. They run at the top of the tree.


class Recipe(FrozenModel):
    """How one task's project is built and its tests are run, given an environment."""

    suites: tuple[Suite, ...] = (Suite(),)
    projects: tuple[str, ...] = ()  # The folders that are installed from the tree under test.
    import_roots: tuple[str, ...] = ()
    version: str | None = None  # For a project that reads its version from git tags, which a snapshot lacks.
    plugins: tuple[str, ...] = ()  # The runner plug-ins that the fixed project itself provides.
    variables: dict[str, str] = Field(default_factory=dict)
    prepare: str | None = None
    service: str | None = None
    limits: Limits = Field(default_factory=Limits)

    def suite_for(self, path: str) -> Suite | None:
        """Return the suite whose folder is the nearest above a file, or None if the file is outside them all."""
        owners = (suite for suite in self.suites if is_within(path, suite.root))
        return max(owners, key=lambda suite: len(suite.root.lstrip(".")), default=None)

    @property
    def opening_script(self) -> str:
        """Return a shell script that enters the work tree and runs the `prepare` and `service` commands."""
        commands = [f"sh -ec {shlex.quote(command)}" for command in (self.prepare, self.service) if command]
        return " && ".join([f"cd {REPO}", *commands])


@dataclass(frozen=True)
class TaskSetup:
    """All that it takes to run a task's tests on any work tree."""

    environment: Environment
    recipe: Recipe
    runner_settings: Tree  # The fix's copy of each suite's settings files.
