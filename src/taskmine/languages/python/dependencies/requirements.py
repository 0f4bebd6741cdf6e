"""Parsing and rewriting requirement strings such as `requests[socks]>=2`, and collecting them in groups."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name


class LocalProject(NamedTuple):
    """A requirement on a project that lies in the repository itself."""

    folder: str
    extras: tuple[str, ...] = ()


@dataclass
class RequirementGroup:
    """A list of requirements that are declared together, such as one extra or one requirements file.

    The group also holds the constraints and package indexes that were declared in the same place.
    """

    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)  # these limit versions, and install nothing
    projects: list[LocalProject] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)  # the addresses of package indexes

    def extend(self, other: "RequirementGroup") -> None:
        """Add everything in another group to this group."""
        self.requirements += other.requirements
        self.constraints += other.constraints
        self.projects += other.projects
        self.indexes += other.indexes


@lru_cache(maxsize=4096)
def parse_requirement(text: str) -> Requirement | None:
    """Parse a requirement string, or return None if it is malformed."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def name_of(requirement: str) -> str:
    """Return the normalized package name with which a requirement starts: `Foo_Bar>=1` gives `foo-bar`."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0])


def without_versions(text: str) -> str:
    """Return a requirement without its version limits: `requests[socks]>=2` gives `requests[socks]`.

    An environment marker is kept. A requirement that is malformed or names a URL is returned unchanged.
    """
    requirement = parse_requirement(text)
    if not requirement or requirement.url:
        return text
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return requirement.name + extras + _marker_suffix(requirement)


def as_constraint(text: str) -> str | None:
    """Return a requirement as a line of a constraints file, which can hold neither extras nor URLs.

    Returns None if the requirement is malformed or names a URL.
    """
    requirement = parse_requirement(text)
    if not requirement or requirement.url:
        return None
    return f"{requirement.name}{requirement.specifier}{_marker_suffix(requirement)}"


def _marker_suffix(requirement: Requirement) -> str:
    return f" ; {requirement.marker}" if requirement.marker else ""
