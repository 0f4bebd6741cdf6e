"""The data classes that say how to run a task's tests.

An `Environment` lists the software to install, and many tasks can share it. A `Recipe` says how one task's project is
built and tested.
"""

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

    An environment never includes the project's own code. So tasks can share an environment, and an agent cannot find a
    fix in one.
    """

    ecosystem: str = "python"  # A key of `registry.LANGUAGES`, or several joined by `-`.
    interpreter: str
    pins: tuple[str, ...] = ()
    build_pins: tuple[str, ...] = ()
    system_packages: tuple[str, ...] = ()
    indexes: tuple[str, ...] = ()  # The package indexes that the repository names, without credentials.
    resolved_as_of: str | None = None  # The date to which releases were limited. None means the newest were taken.
    platform: str
    image: str | None = None
    # The text of each dependency file, such as package.json, by path. An installer sees no other repository file.
    manifests: dict[str, str] | None = None
    installs: dict[str, str] | None = None  # For each folder, the package manager or the command that installs there.
    scripts: bool | None = None  # Whether packages' own install scripts are run.
    own_image: str | None = None  # An image from the settings that replaces the usual base image.
    image_paths: dict[str, str] | None = None  # The image's environment variables that name folders.
    parts: tuple["Environment", ...] | None = None  # One for each language, where there are several.

    @property
    def per_language(self) -> tuple["Environment", ...]:
        """Return this environment split into one per language. A single-language environment gives `(self,)`."""
        return self.parts or (self,)

    def based_on(self, image: str) -> "Environment":
        """Return a copy with another base image. `{python}` in the image's name becomes the Python version needed."""
        first = self.per_language[0]
        python = first.interpreter if first.ecosystem == "python" else USUAL_PYTHON
        return self.model_copy(update={"image": image.replace("{python}", python)})

    @property
    def id(self) -> str:
        """Return an id such as `python3.12-0123456789ab`.

        The id depends on the software to install, but not on the platform. This `Environment` is saved in a folder with
        the id as its name.
        """
        part_ids = [part.id for part in self.parts or ()]
        optional = filter(None, (self.manifests, self.installs, self.scripts, self.own_image, part_ids))
        content = digest(self.ecosystem, self.interpreter, self.pins, self.build_pins, self.system_packages, *optional)
        return f"{self.ecosystem}{self.interpreter}-{content[:12]}"


class Suite(FrozenModel):
    """A group of tests that are run together: those of one package in the repository, with one test runner.

    Each suite runs in a separate process.
    """

    root: str = "."
    runner: str = "pytest"
    settings_file: str | None = None
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = Field(default_factory=dict)
    build: tuple[str, ...] | None = None  # Commands that build what the tests import. They run at the top of the tree.


class Recipe(FrozenModel):
    """How one task's project is built and its tests are run, given an environment."""

    suites: tuple[Suite, ...] = (Suite(),)
    projects: tuple[str, ...] = ()  # The folders of the repository's own packages, installed from the code under test.
    import_roots: tuple[str, ...] = ()
    version: str | None = None  # For a project that reads its version from git tags, which a snapshot lacks.
    plugins: tuple[str, ...] = ()  # The runner plug-ins that the fixed project itself provides.
    variables: dict[str, str] = Field(default_factory=dict)
    prepare: str | None = None
    service: str | None = None
    limits: Limits = Field(default_factory=Limits)

    def suite_for(self, path: str) -> Suite | None:
        """Return the test suite whose root folder contains `path`, or None. If several do, the deepest root wins."""
        owners = (suite for suite in self.suites if is_within(path, suite.root))
        return max(owners, key=lambda suite: len(suite.root.lstrip(".")), default=None)

    @property
    def opening_script(self) -> str:
        """Return a shell script that changes to the project's folder and runs the user's commands before the tests.

        The commands come from the `prepare` and `service` settings, and run in that order.
        """
        commands = [f"sh -ec {shlex.quote(command)}" for command in (self.prepare, self.service) if command]
        return " && ".join([f"cd {REPO}", *commands])


@dataclass(frozen=True)
class TaskSetup:
    """Everything needed to run a task's tests on any version of its code.

    That is the software to install, the way to build and test the project, and the test runner's settings files.
    """

    environment: Environment
    recipe: Recipe
    runner_settings: Tree  # The fix's copies of the files that configure the test runners.
