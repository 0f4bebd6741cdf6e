"""The record of what one folder of a repository declares about its dependencies."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from email.parser import HeaderParser

from packaging.utils import canonicalize_name

from taskmine.core.tree import File
from taskmine.languages.python.dependencies.requirements import RequirementGroup

# Our names for the groups of requirements that have no name in the repository.
MAIN_GROUP = "main"  # requirements.txt and its like, and a Pipfile's [packages]
TOX_GROUP = "tox's default"
OTHER_TOX_GROUP = "tox's others"

# The part of a marker that ties a requirement to an extra: `extra == "test"`.
_EXTRA_MARKER = re.compile(r"""extra\s*==\s*['"]([^'"]+)['"]""")
_TRUE_MARKER = 'python_version >= "3"'


@dataclass
class FolderDependencies:
    """The dependencies that one folder declares in pyproject.toml, setup.py, requirements files and the like.

    The names of the project, its extras and its groups are normalized, so `Foo_Bar` is stored as `foo-bar`.
    """

    folder: str
    name: str | None = None  # of the project, if the folder holds one
    installable: bool = False  # whether it is a project to build and install, not an application that runs in place
    requires_python: str = ""
    classified_pythons: list[str] = field(default_factory=list)  # the versions that its classifiers list
    required: RequirementGroup = field(default_factory=RequirementGroup)  # what installing the project brings in
    extras: defaultdict[str, RequirementGroup] = field(default_factory=lambda: defaultdict(RequirementGroup))
    groups: defaultdict[str, RequirementGroup] = field(default_factory=lambda: defaultdict(RequirementGroup))

    def extra_or_group(self, name: str) -> RequirementGroup:
        """Return the combined requirements of the extra called `name` and of the dependency group called `name`.

        Either may be missing. The result is empty if both are.
        """
        name = canonicalize_name(name)
        joined = RequirementGroup()
        for by_name in (self.extras, self.groups):
            if name in by_name:
                joined.extend(by_name[name])
        return joined

    def all_requirements(self) -> list[str]:
        """Return the project's own requirements, followed by those of every extra and every group."""
        requirements = list(self.required.requirements)
        for group in (*self.extras.values(), *self.groups.values()):
            requirements += group.requirements
        return requirements

    def add_metadata(self, metadata: File) -> None:
        """Update this record from the METADATA file that building the project produced.

        The project's name and its own requirements are replaced, and the requirements of its extras are added. A
        `setup.py` or a dynamic field in pyproject.toml may only reveal these values when the project is built.
        """
        fields = HeaderParser().parsestr(metadata.text())
        self.name = canonicalize_name(fields.get("Name", ""))
        self.required.requirements.clear()
        for requirement in fields.get_all("Requires-Dist", []):
            if extra := _EXTRA_MARKER.search(requirement):
                # Replacing the condition by a true one keeps the rest of the marker valid.
                unconditional = requirement.replace(extra[0], _TRUE_MARKER)
                self.extras[canonicalize_name(extra[1])].requirements.append(unconditional)
            else:
                self.required.requirements.append(requirement)
