"""Installing a Python environment from one set of options (a `PythonChoice`), and working out how to run its tests."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import NamedTuple

from packaging.version import Version

from taskmine.core.tree import File
from taskmine.languages.python import projects, pytest_settings, releases, run_errors
from taskmine.languages.python.choice import PythonChoice
from taskmine.languages.python.dependencies.reading import packaging_files
from taskmine.languages.python.dependencies.requirements import (
    as_constraint,
    name_of,
    parse_requirement,
    without_versions,
)
from taskmine.languages.python.installer import Installer
from taskmine.languages.python.layout import PythonLayout
from taskmine.languages.python.needed_packages import NeededPackages, needed_packages
from taskmine.languages.python.suites import detect_suite
from taskmine.languages.recipe import Environment, Recipe, Suite, TaskSetup
from taskmine.languages.search import ChangeUnderTest
from taskmine.sandbox import indexes
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

# Words in the names of the tools that take a project's version from git, such as setuptools-scm and hatch-vcs.
_VERSION_FROM_TAGS = re.compile(rb"scm|vcs|versioning|pbr")
# Maps a package that must be compiled to the precompiled package that its makers also publish.
_BINARY_BUILDS = {"psycopg2": "psycopg2-binary", "psycopg-c": "psycopg-binary"}
_PYTEST_CORE = ("pytest", "pluggy", "py")


class _BuildTools(NamedTuple):
    """Installed build tools such as setuptools: their pinned versions, and a `ProjectBuilder` that uses them."""

    pins: tuple[str, ...]
    builder: projects.ProjectBuilder


@dataclass
class _BuiltProjects:
    """The folders of the projects that were built, the pins of the build tools, and the built files."""

    folders: list[str] = field(default_factory=list)
    tool_pins: tuple[str, ...] = ()
    products: dict[str, File] = field(default_factory=dict)


class PythonSetupBuilder:
    """Installs the packages and builds the projects that are needed to run one change's tests.

    `build` can be called repeatedly with different options, such as another Python version.
    """

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest, layout: PythonLayout) -> None:
        self._sandbox = sandbox
        self._change = change
        self._settings = change.settings
        self._layout = layout

    def build(self, choice: PythonChoice) -> TaskSetup:
        """Install an environment with the options in `choice`, and return it with instructions for running the tests.

        Raises InstallFailed if third-party packages cannot be installed, and BuildFailed if a project does not build.
        """
        runtime = self._runtime(choice)
        installer = self._installer(choice)
        as_of = self._change.day if choice.use_date else None
        built = self._build_projects(installer, choice, as_of) if choice.build_projects else _BuiltProjects()
        needed = self._needed()
        suites = tuple(detect_suite(self._change, self._layout, root) for root in self._layout.suite_roots)

        resolution = installer.resolve(
            self._requirements(choice, needed, suites, as_of),
            as_of,
            self._constraints(choice, needed),
            excluded={*self._layout.own_projects, *choice.dropped},
            later_tools=choice.later_tools,
        )
        installer.install(resolution.pins, resolution.as_of)
        environment = Environment(
            interpreter=choice.python,
            pins=resolution.pins,
            build_pins=built.tool_pins,
            system_packages=self._settings.system_packages,
            indexes=self._private_indexes,
            resolved_as_of=resolution.as_of.isoformat() if resolution.as_of else None,
            platform=runtime.platform,
            image=runtime.image,
        )
        settings_files = [suite.settings_file for suite in suites if suite.settings_file]
        runner_settings = {path: self._change.fix[path] for path in settings_files}
        return TaskSetup(environment, self._recipe(choice, needed, suites, built), runner_settings)

    def resolve_all_declared(self, choice: PythonChoice) -> set[str]:
        """Return the names of the packages that the changed projects depend on, directly or indirectly.

        The names come from the lock file, and from running uv on the declared requirements. uv is not given the
        packages in `choice.dropped`. If uv fails, only the names in the lock file are returned.
        """
        names = self._layout.declared_packages().keys() - set(choice.dropped)
        pins = self._layout.lock_constraints()
        with suppress(InstallFailed):
            pins += self._installer(choice).resolve(names, self._change.day, excluded=self._layout.own_projects).pins
        return {name_of(pin) for pin in pins}

    def _needed(self) -> NeededPackages:
        # The result is not cached, because building a project can reveal further requirements.
        return needed_packages(self._layout, self._settings.groups)

    def _runtime(self, choice: PythonChoice) -> Runtime:
        return self._sandbox.runtime(choice.python, self._settings.system_packages)

    def _installer(self, choice: PythonChoice) -> Installer:
        return Installer(self._sandbox, self._runtime(choice), self._settings.index_url, self._private_indexes)

    @cached_property
    def _private_indexes(self) -> tuple[str, ...]:
        needed = self._needed()
        return indexes.private_indexes(needed.for_code.indexes + needed.for_tests.indexes)

    @cached_property
    def _project_version(self) -> str | None:
        """Return a version number for projects that normally get theirs from git, as with setuptools-scm.

        It is just past the last tag: `v3.1.0` gives `3.1.1.dev0`. Returns None if no project gets its version from git.
        """
        fix = self._change.fix
        paths = []
        for folder in self._needed().project_folders:
            paths += packaging_files(fix, folder)
        if not any(_VERSION_FROM_TAGS.search(fix[path].read()) for path in paths):
            return None
        # The number in a tag such as `v3.1.0` or `release-12`.
        number = re.search(r"\d+(\.\d+)+|\d+$", self._change.last_tag() or "")
        last = Version(number[0] if number else "0")
        return f"{last.major}.{last.minor}.{last.micro + 1}.dev0"

    def _build_projects(self, installer: Installer, choice: PythonChoice, as_of: date | None) -> _BuiltProjects:
        """Build the repository's own projects that the tests need, from the code after the fix.

        `as_of` is the date for choosing the versions of the build tools, and None means the newest versions. Each build
        also updates the project's name and requirements in `self._layout`.
        """
        built = _BuiltProjects()
        # A project's metadata can name further projects of the repository, which then have to be built as well.
        while True:
            involved = self._needed().project_folders
            folders = [folder for folder in involved if self._layout.dependencies(folder).installable]
            if folders == built.folders:
                return built
            tools = self._install_build_tools(installer, choice, folders, as_of)
            built.folders = folders
            built.tool_pins = tools.pins
            for folder in folders:
                products = tools.builder.build(self._change.fix, folder)
                built.products.update(products)
                if metadata := projects.metadata_file(products):
                    self._layout.add_metadata(folder, metadata)

    def _install_build_tools(
        self, installer: Installer, choice: PythonChoice, folders: list[str], as_of: date | None
    ) -> _BuildTools:
        """Install the packages needed to build the projects in `folders`.

        This includes any further packages that a build back end asks for. The versions suit the date `as_of`. If
        `as_of` is None, the newest versions are used.
        """
        day = releases.build_tools_date(as_of, choice.python) if as_of else None

        def install(requirements: list[str]) -> _BuildTools:
            resolution = installer.resolve(requirements, day)
            volume = installer.install(resolution.pins, resolution.as_of)
            builder = projects.ProjectBuilder(
                self._sandbox, self._runtime(choice), volume, self._project_version, self._settings.limits, trusted=True
            )
            return _BuildTools(resolution.pins, builder)

        declared = self._build_requirements(choice, folders)
        tools = install(declared)
        further = []
        for folder in folders:
            further += tools.builder.further_requirements(self._change.fix, folder)
        if set(map(name_of, further)) <= set(map(name_of, tools.pins)):
            return tools
        return install(declared + further)

    def _build_requirements(self, choice: PythonChoice, folders: list[str]) -> list[str]:
        of_fix = []
        of_start = []
        for folder in folders:
            of_fix += projects.build_requirements(self._change.fix, folder)
            of_start += projects.build_requirements(self._change.start, folder)
        # The start must build too, and the fix may have moved to another back end.
        names = set(map(name_of, of_fix))
        only_of_start = [text for text in of_start if name_of(text) not in names]
        return [text for text in (*of_fix, *only_of_start, *choice.added_for_build) if parse_requirement(text)]

    def _requirements(
        self, choice: PythonChoice, needed: NeededPackages, suites: Sequence[Suite], as_of: date | None
    ) -> list[str]:
        for_tests = needed.for_tests.requirements
        if not choice.use_test_versions:
            for_tests = [without_versions(text) for text in for_tests]
        requirements = needed.for_code.requirements + for_tests
        for suite in suites:
            if suite.runner == "pytest":
                options = pytest_settings.find(self._change.fix, suite.root).options
                requirements += ["pytest", *run_errors.tools_for_options(options)]
        if as_of and as_of < releases.release_date("3.12"):  # Until then, every virtual environment had setuptools.
            requirements.append("setuptools")
        requirements += choice.added
        return [*self._apply_overrides(requirements, choice), *self._settings.packages]

    def _constraints(self, choice: PythonChoice, needed: NeededPackages) -> list[str]:
        texts = list(needed.for_code.constraints)
        if choice.use_test_versions:
            texts += needed.for_tests.constraints
        if choice.use_lock:
            texts += self._layout.lock_constraints()
        constraints = [as_constraint(text) for text in self._apply_overrides(texts, choice)]
        return [constraint for constraint in constraints if constraint]

    def _apply_overrides(self, requirements: list[str], choice: PythonChoice) -> list[str]:
        """Return `requirements` without the packages in `choice.dropped` or in the user's `packages` setting.

        The user's packages are left out so that the user's versions win. A package in `choice.dropped` gives way to its
        precompiled form if there is one: `psycopg2` becomes `psycopg2-binary`. If `choice.later_tools` is true,
        `pytest`, `pluggy` and `py` lose their version limits.
        """
        overridden = {*choice.dropped, *map(name_of, self._settings.packages)}
        kept = []
        for text in requirements:
            name = name_of(text)
            if name in choice.dropped and name in _BINARY_BUILDS:
                kept.append(_BINARY_BUILDS[name] + text[len(name) :])
            elif name in overridden:
                continue
            elif choice.later_tools and name in _PYTEST_CORE:
                kept.append(name)
            else:
                kept.append(text)
        return kept

    def _recipe(
        self, choice: PythonChoice, needed: NeededPackages, suites: tuple[Suite, ...], built: _BuiltProjects
    ) -> Recipe:
        import_roots = [*map(self._layout.import_root, needed.project_folders), *choice.import_roots]
        commands = list(choice.commands)
        if self._settings.prepare:
            commands.append(self._settings.prepare)
        return Recipe(
            suites=suites,
            projects=tuple(built.folders),
            import_roots=tuple(dict.fromkeys(import_roots)),
            version=self._project_version if built.folders else None,
            plugins=tuple(projects.pytest_plugins(built.products)),
            variables=dict(choice.variables) | self._settings.variables,
            prepare="\n".join(commands) or None,
            service=self._settings.service,
            limits=self._settings.limits,
        )
