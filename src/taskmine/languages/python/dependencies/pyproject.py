"""Reading dependencies from a pyproject.toml: its standard tables, and its tables for uv, PDM and hatch."""

from typing import Any

import dependency_groups
from packaging.utils import canonicalize_name

from taskmine.core.configfiles import lines, table, toml
from taskmine.core.tree import Tree, join
from taskmine.languages.python.dependencies import pip_files
from taskmine.languages.python.dependencies.folder import FolderDependencies
from taskmine.languages.python.dependencies.requirements import LocalProject, RequirementGroup

_GROUP_OF_HATCH_ENVIRONMENT = {"default": "dev", "hatch-test": "test"}


def add_pyproject(declared: FolderDependencies, tree: Tree, pyproject: dict[str, Any]) -> None:
    """Add to `declared` the dependencies in a parsed pyproject.toml, except those in its tables for Poetry and tox."""
    _add_project_table(declared, tree, table(pyproject, "project"))
    _add_dependency_groups(declared, tree, table(pyproject, "dependency-groups"))
    _add_uv_and_pdm(declared, tree, table(pyproject, "tool", "uv"), table(pyproject, "tool", "pdm"))
    _add_hatch(declared, tree, pyproject)


def read_list(tree: Tree, folder: str, value: object) -> RequirementGroup:
    """Return the requirements in a setting such as `dependencies` or `install_requires`.

    `value` is a list of strings, or one string with a requirement on each line. Any paths in it are looked up from
    `folder`, the folder of the file that holds the setting.
    """
    return pip_files.read_lines(tree, lines(value), folder, folder)


def index_urls(sources: object) -> list[str]:
    """Return the addresses in a TOML list of package indexes, such as `[[tool.uv.index]]`."""
    if not isinstance(sources, list):
        return []
    return [str(source["url"]) for source in sources if "url" in table(source)]


def _add_project_table(declared: FolderDependencies, tree: Tree, project: dict[str, Any]) -> None:
    declared.requires_python = str(project.get("requires-python", ""))
    declared.required.extend(read_list(tree, declared.folder, project.get("dependencies")))
    for extra, requirements in table(project, "optional-dependencies").items():
        declared.extras[canonicalize_name(extra)].extend(read_list(tree, declared.folder, requirements))


def _add_dependency_groups(declared: FolderDependencies, tree: Tree, written: dict[str, Any]) -> None:
    """Add to `declared` each group in `written`, the `[dependency-groups]` table of a pyproject.toml (PEP 735).

    A group also gets the requirements of the groups that it includes.
    """
    groups: dict[str, object] = {canonicalize_name(name): entries for name, entries in written.items()}
    for name in groups:
        for member in _with_included_groups(name, groups):
            declared.groups[name].extend(read_list(tree, declared.folder, groups[member]))


def _with_included_groups(name: str, groups: dict[str, object]) -> list[str]:
    """Return `name`, followed by the names of all the dependency groups that it includes, directly or indirectly.

    `groups` maps each group's name to its entries in the `[dependency-groups]` table.
    """
    # The library refuses a whole group for one line that is not standard, such as PDM's `-e ./plugin`. So it is given
    # only the includes, with each group's name standing in for that group's own lines.
    includes: dict[str, list[str | dict[str, str]]] = {}
    for group in groups:
        includes[group] = [group, *({"include-group": other} for other in _direct_includes(group, groups))]
    try:
        names = dependency_groups.resolve(includes, name)
    except (ValueError, RecursionError):  # The includes form a cycle, or a name is malformed.
        names = (name, *_direct_includes(name, groups))
    return list(dict.fromkeys(names))


def _direct_includes(name: str, groups: dict[str, object]) -> list[str]:
    """Return the names of the groups that the dependency group `name` lists under `include-group`.

    `groups` maps each group's name to its entries. An included name that is not in `groups` is left out.
    """
    entries = groups[name]
    if not isinstance(entries, list):
        return []
    included = [canonicalize_name(str(table(entry).get("include-group", ""))) for entry in entries]
    return [other for other in included if other in groups]


def _add_uv_and_pdm(declared: FolderDependencies, tree: Tree, uv: dict[str, Any], pdm: dict[str, Any]) -> None:
    declared.required.constraints += lines(uv.get("constraint-dependencies"))
    declared.required.indexes += index_urls(uv.get("index")) + index_urls(pdm.get("source"))
    declared.required.indexes += lines(uv.get("index-url")) + lines(uv.get("extra-index-url"))
    groups = {"dev": uv.get("dev-dependencies"), **table(pdm, "dev-dependencies")}
    for name, requirements in groups.items():
        declared.groups[canonicalize_name(name)].extend(read_list(tree, declared.folder, requirements))


def _add_hatch(declared: FolderDependencies, tree: Tree, pyproject: dict[str, Any]) -> None:
    """Add to `declared` a group of requirements for each hatch environment in pyproject.toml, or else in hatch.toml.

    The environment `default` becomes the group `dev`, and `hatch-test` becomes `test`.
    """
    folder = declared.folder
    environments = table(pyproject, "tool", "hatch", "envs")
    if not environments:
        environments = table(toml(tree.get(join(folder, "hatch.toml"))), "envs")
    for name in environments:
        environment = table(environments, name)
        group = declared.groups[_GROUP_OF_HATCH_ENVIRONMENT.get(name, canonicalize_name(name))]
        group.extend(read_list(tree, folder, environment.get("dependencies")))
        group.extend(read_list(tree, folder, environment.get("extra-dependencies")))
        group.projects += [LocalProject(folder, (extra,)) for extra in lines(environment.get("features"))]
