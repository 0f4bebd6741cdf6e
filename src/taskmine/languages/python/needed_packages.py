"""Selecting, from all that a repository declares, what one change's code and tests need."""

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
# If a test does import such a package, a repair adds it back.
_NOT_FOR_TESTS = re.compile(
    r"(pre-commit|prek|tox|nox|mypy|pyright|ruff|black|isort|flake8|pylint|sphinx|sphinxcontrib|mkdocs|mkdocstrings|"
    r"furo|myst|twine|types|ipython|ipdb|jupyter|jupyterlab|notebook|codecov|coveralls|towncrier|pip-tools|tbump|"
    r"bump2?version|maturin|pdoc|pyrefly|ty|bandit|contributors-txt|pytest-(randomly|sugar|codspeed))(-.*)?|.*-stubs"
)


@dataclass
class NeededPackages:
    """The third-party packages that a change's code and tests need, and the repository's own projects involved."""

    for_code: RequirementGroup = field(default_factory=RequirementGroup)
    for_tests: RequirementGroup = field(default_factory=RequirementGroup)  # a repair may loosen or drop these
    project_folders: list[str] = field(default_factory=list)


def needed_packages(layout: PythonLayout, named_groups: Sequence[str]) -> NeededPackages:
    """Return what the packages that a change touches need. `named_groups` are extras or groups that the user wants."""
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
    """Return the requirements of a package whose metadata lists none.

    They come from the nearest main requirements file, or from a project further up if that is nearer.
    """
    for declared in layout.dependencies_upwards(package):
        group = declared.extra_or_group(MAIN_GROUP)
        if group == RequirementGroup():
            group = declared.required
        if group.requirements:
            return group
    return RequirementGroup()


def _test_requirements(layout: PythonLayout, root: str) -> RequirementGroup:
    """Return the requirements for a package's tests, from the nearest folder that declares any.

    Groups for tests come first, then groups for development. Last comes a requirements.txt beside a project that has
    requirements in its metadata too, as that file is then meant for developers.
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
    """Fills a `NeededPackages`, and replaces each requirement on one of the repository's projects by what it needs."""

    def __init__(self, layout: PythonLayout) -> None:
        self._layout = layout
        self.needed = NeededPackages()

    def add(
        self, group: RequirementGroup, into: RequirementGroup, being_added: frozenset[tuple[str, str]] = frozenset()
    ) -> None:
        """Add a group's third-party requirements to `into`, and follow its requirements on local projects.

        `being_added` holds the folder and name of each extra that led here, which ends a cycle of extras.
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
