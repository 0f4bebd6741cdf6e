"""Choosing the Python versions on which a change's tests may run."""

import re
from dataclasses import dataclass
from datetime import date

from taskmine.core.tree import join
from taskmine.languages.python import releases
from taskmine.languages.python.layout import PythonLayout
from taskmine.languages.search import ChangeUnderTest, NoEnvironment
from taskmine.sandbox.isolation import Sandbox

_CONCEIVABLE_PYTHONS = [f"3.{minor}" for minor in range(6, 40)]


@dataclass(frozen=True)
class UsablePythons:
    """The Python versions that a project allows and the sandbox can supply."""

    versions: list[str]  # oldest first
    preferred: str  # the version to try first

    def older_than(self, python: str) -> list[str]:
        """Return the usable versions before a given version, nearest first."""
        return self.versions[: self.versions.index(python)][::-1]

    def newer_than(self, python: str) -> list[str]:
        """Return the usable versions after a given version, nearest first."""
        return self.versions[self.versions.index(python) + 1 :]


def usable_pythons(
    sandbox: Sandbox, change: ChangeUnderTest, layout: PythonLayout, project_folders: list[str]
) -> UsablePythons:
    """Return the Python versions that the sandbox can supply and that every project in `project_folders` allows.

    The preferred version comes from `.python-version` if possible, and otherwise from the commit's date. The user's
    `python` setting overrides all of this. Raises NoEnvironment if no version is usable.
    """
    if change.settings.python:
        return UsablePythons([change.settings.python], change.settings.python)

    requires_python = []
    classified = []
    for folder in project_folders:
        declared = layout.dependencies(folder)
        classified += declared.classified_pythons
        if declared.requires_python:
            requires_python.append(declared.requires_python)
    versions = releases.allowed_pythons(sandbox.backend.pythons(), requires_python)
    if not versions:
        wanted = releases.allowed_pythons(_CONCEIVABLE_PYTHONS, requires_python)
        cure = sandbox.backend.how_to_get(wanted[0]) if wanted else "only Python 3.6 and later is supported"
        raise NoEnvironment(f"The project needs Python {', '.join(requires_python)}, which cannot be had; {cure}.")

    for folder in (*layout.suite_roots, "."):
        file = change.fix.get(join(folder, ".python-version"))
        pinned = re.search(r"3\.\d+", file.text()) if file else None
        if pinned and pinned[0] in versions:
            return UsablePythons(versions, pinned[0])
    return UsablePythons(versions, releases.python_of_the_day(versions, change.day or date.today(), classified))
