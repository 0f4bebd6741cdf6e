"""Choosing which of a repository's declared dependencies to install in order to test one change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from taskmine.languages.python.dependencies.folder import MAIN_GROUP, TOX_GROUP
from taskmine.languages.python.dependencies.requirements import (
    LocalProject,
    RequirementGroup,
    name_of,
    parse_requirement,
)
from taskmine.languages.python.layout import PythonLayout

_TEST_GROUPS = ("test", "tests", "testing", "pytest", "unittest", "unittests", "unit-tests", "test-deps", TOX_GROUP)
_DEV_GROUPS = ("dev", "develop", "development", "devel", "local", "ci")
# Tools and their plug-ins, such as `flake8-bugbear`, that tests do not need and that are often slow or hard to install.
# If a test does import such a package, the package is added back after the first failed run.
_NOT_FOR_TESTS = re.compile(
    r"(pre-commit|prek|tox|nox|mypy|pyright|ruff|black|isort|flake8|pylint|sphinx|sphinxcontrib|mkdocs|mkdocstrings|"
    r"furo|myst|twine|types|ipython|ipdb|jupyter|jupyterlab|notebook|codecov|coveralls|towncrier|pip-tools|tbump|"
    r"bump2?version|maturin|pdoc|pyrefly|ty|bandit|contributors-txt|pytest-(randomly|sugar|codspeed))(-.*)?|.*-stubs"
)


@dataclass
class NeededPackages:
    """What must be installed to test a change: third-party packages, and some of the repository's own projects."""

    for_code: RequirementGroup = field(default_factory=RequirementGroup)
    for_tests: RequirementGroup = field(default_factory=RequirementGroup)  # may be loosened or dropped on a retry
    project_folders: list[str] = field(default_factory=list)


def needed_packages(layout: PythonLayout, named_groups: Sequence[str]) -> NeededPackages:
    """Return the requirements of the projects that a change touches, split into those for the code and for the tests.

    `named_groups` are the extras or dependency groups that the user's settings ask to install as well. Linters,
    documentation tools and the like are left out of the tests' requirements.
    """
    collector = _RequirementCollector(layout)
    needed = collector.needed
    for package in layout.touched_packages:
        collector.add(RequirementGroup(projects=[LocalProject(package)]), needed.for_code)
        own = layout.dependencies(package)
        if not own.required.requirements:
            into = needed.for_tests if own.installable else needed.for_code
            collector.add(_application_requirements(layout, package), into)
        for declared in layout.dependencies_upwards(package):
            needed.for_code.indexes += declared.required.indexes + declared.extra_or_group(MAIN_GROUP).indexes

    for root in layout.suite_roots:
        collector.add(_test_requirements(layout, root), needed.for_tests)
        for declared in layout.dependencies_upwards(root):
            for name in named_groups:
                collector.add(declared.extra_or_group(name), needed.for_code)

    for_tests = needed.for_tests
    for_tests.requirements = [text for text in for_tests.requirements if not _NOT_FOR_TESTS.fullmatch(name_of(text))]
    return needed


def _application_requirements(layout: PythonLayout, package: str) -> RequirementGroup:
    """Return the requirements of a project that lists none in pyproject.toml, setup.py or setup.cfg.

    `package` is the project's folder. The nearest folder with requirements is used, starting at `package` and going up.
    Within a folder, requirements.txt or a Pipfile is preferred. The result is empty if no folder has requirements.
    """
    for declared in layout.dependencies_upwards(package):
        group = declared.extra_or_group(MAIN_GROUP)
        if group == RequirementGroup():
            group = declared.required
        if group.requirements:
            return group
    return RequirementGroup()


def _test_requirements(layout: PythonLayout, root: str) -> RequirementGroup:
    """Return the requirements for the tests in the folder `root`, from the nearest folder in or above it that has any.

    Extras and groups with names like `test` are preferred to those with names like `dev`. Failing both,
    requirements.txt is used, but only if a file such as pyproject.toml lists the project's own requirements. In that
    case requirements.txt is meant for developers.
    """
    group = RequirementGroup()
    for declared in layout.dependencies_upwards(root):
        preferences: list[Sequence[str]] = [_TEST_GROUPS, _DEV_GROUPS]
        if declared.required.requirements:
            preferences.append([MAIN_GROUP])
        for names in preferences:
            for name in names:
                group.extend(declared.extra_or_group(name))
            if group.requirements or any(project.extras for project in group.projects):
                return group
    return group


class _RequirementCollector:
    """Gathers third-party requirements into `self.needed`.

    A requirement on another project in the same repository is replaced by that project's own requirements.
    """

    def __init__(self, layout: PythonLayout) -> None:
        self._layout = layout
        self.needed = NeededPackages()

    def add(
        self, group: RequirementGroup, into: RequirementGroup, being_added: frozenset[tuple[str, str]] = frozenset()
    ) -> None:
        """Add the third-party requirements, constraints and indexes of `group` to `into`.

        `group` may also require one of the repository's own projects, such as `calc[test]`. Then the folder and the
        requirements of `calc` go to `self.needed`, and the requirements of its extra `test` go to `into`. To stop
        cycles, recursive calls pass the (folder, extra) pairs that are in progress as `being_added`.
        """
        into.constraints += group.constraints
        into.indexes += group.indexes
        projects = list(group.projects)
        for text in group.requirements:
            if project := self._as_local_project(text):
                projects.append(project)
            else:
                into.requirements.append(text)

        for folder, extras in projects:
            declared = self._layout.dependencies(folder)
            if folder not in self.needed.project_folders:
                self.needed.project_folders.append(folder)
                self.add(declared.required, self.needed.for_code)
            for extra in extras:
                if (folder, extra) not in being_added:
                    self.add(declared.extra_or_group(extra), into, being_added | {(folder, extra)})

    def _as_local_project(self, text: str) -> LocalProject | None:
        """Return the repository's own project that a requirement names, or None if it names another package."""
        folder = self._layout.own_projects.get(name_of(text))
        if not folder:
            return None
        requirement = parse_requirement(text)
        return LocalProject(folder, tuple(sorted(requirement.extras))) if requirement else None
