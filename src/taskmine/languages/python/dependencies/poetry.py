"""Reading the dependency tables of Poetry, and those of a Pipfile, which have the same shape."""

from posixpath import normpath
from typing import Any

from packaging.utils import canonicalize_name

from taskmine.core.configfiles import lines, table
from taskmine.core.tree import join
from taskmine.languages.python.dependencies.folder import MAIN_GROUP, FolderDependencies
from taskmine.languages.python.dependencies.poetry_versions import to_python_marker, to_specifier
from taskmine.languages.python.dependencies.pyproject import index_urls
from taskmine.languages.python.dependencies.requirements import (
    LocalProject,
    RequirementGroup,
    name_of,
    parse_requirement,
)


def add_poetry(declared: FolderDependencies, poetry: dict[str, Any]) -> None:
    """Add to `declared` the dependencies, extras and groups in the `[tool.poetry]` table of a pyproject.toml."""
    folder = declared.folder
    dependencies = table(poetry, "dependencies")
    if not declared.requires_python:
        declared.requires_python = to_specifier(str(dependencies.get("python", "")))
    declared.required.extend(_read_table(dependencies, folder))
    declared.required.indexes += index_urls(poetry.get("source"))

    optional = _read_table(dependencies, folder, optional=True).requirements
    for extra, members in table(poetry, "extras").items():
        names = {name_of(member) for member in lines(members)}
        declared.extras[canonicalize_name(extra)].requirements += [text for text in optional if name_of(text) in names]

    declared.groups["dev"].extend(_read_table(table(poetry, "dev-dependencies"), folder))
    for name in table(poetry, "group"):
        group = _read_table(table(poetry, "group", name, "dependencies"), folder)
        declared.groups[canonicalize_name(name)].extend(group)


def add_pipfile(declared: FolderDependencies, pipfile: dict[str, Any]) -> None:
    """Add to `declared` the packages, development packages and package indexes in a parsed Pipfile."""
    declared.groups[MAIN_GROUP].extend(_read_table(table(pipfile, "packages"), declared.folder))
    declared.groups["dev"].extend(_read_table(table(pipfile, "dev-packages"), declared.folder))
    declared.required.indexes += index_urls(pipfile.get("source"))


def _read_table(dependencies: dict[str, Any], folder: str, optional: bool = False) -> RequirementGroup:
    """Return the requirements in a Poetry or Pipfile table that maps package names to versions.

    If `optional` is true, only the entries marked as optional are read. Otherwise only the other entries are read. An
    entry with a `path` is a local project, relative to `folder`.
    """
    group = RequirementGroup()
    for name, value in dependencies.items():
        for entry in _as_entries(value):
            if name == "python" or bool(entry.get("optional")) != optional:
                continue
            if "path" in entry:
                project = normpath(join(folder, str(entry["path"])))
                group.projects.append(LocalProject(project, tuple(lines(entry.get("extras")))))
            else:
                group.requirements.append(_requirement(name, entry))
    return group


def _as_entries(value: object) -> list[dict[str, Any]]:
    """Return what a Poetry or Pipfile table says about one package, as a list of dicts.

    `value` may be a version, a dict, or a list of either. For example, `"^1.2"` gives `[{"version": "^1.2"}]`.
    """
    values = value if isinstance(value, list) else [value]
    return [entry if isinstance(entry, dict) else {"version": entry} for entry in values]


def _requirement(name: str, entry: dict[str, Any]) -> str:
    """Convert a package's entry in a Poetry or Pipfile table to a requirement string.

    The name `six` with the entry `{"version": "^1.2"}` gives `six>=1.2,<2.0`. A malformed entry gives the name alone.
    """
    text = name
    if extras := lines(entry.get("extras")):
        text += f"[{','.join(extras)}]"
    text += _version_or_url(entry)
    if markers := _markers(entry):
        text += f" ; {' and '.join(markers)}"
    return text if parse_requirement(text) else name


def _version_or_url(entry: dict[str, Any]) -> str:
    if "git" in entry:
        revision = next((f"@{entry[key]}" for key in ("rev", "tag", "branch", "ref") if key in entry), "")
        return f" @ git+{entry['git']}{revision}"
    if "url" in entry:
        return f" @ {entry['url']}"
    return to_specifier(str(entry.get("version", "")))


def _markers(entry: dict[str, Any]) -> list[str]:
    """Return the environment markers for the `python`, `markers` and `platform` keys of a Poetry or Pipfile entry.

    The package is installed only if all of the markers hold.
    """
    markers = []
    if python := to_python_marker(str(entry.get("python", ""))):
        markers.append(f"({python})")
    if "markers" in entry:
        markers.append(f"({entry['markers']})")
    if "platform" in entry:
        markers.append(f'sys_platform == "{entry["platform"]}"')
    return markers
