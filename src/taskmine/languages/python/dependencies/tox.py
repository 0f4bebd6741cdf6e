"""Reading what tox would install, from tox.ini, tox.toml or pyproject.toml."""

import re
from typing import Any

from taskmine.core.configfiles import ini, lines, table, toml, words
from taskmine.core.tree import Tree, join
from taskmine.languages.python.dependencies.folder import OTHER_TOX_GROUP, TOX_GROUP, FolderDependencies
from taskmine.languages.python.dependencies.pyproject import read_list
from taskmine.languages.python.dependencies.requirements import LocalProject, RequirementGroup

# The prefix that limits a line to certain tox environments: all but `mock` in `py{27,36},!lint: mock`.
_CONDITION = re.compile(r"[\w!{},. -]+:\s+")
_ROOT_VARIABLE = re.compile(r"\{(toxinidir|tox_root)\}/?")


def add_tox(declared: FolderDependencies, tree: Tree, pyproject: dict[str, Any]) -> None:
    """Add to `declared` the requirements that tox would install for the folder `declared.folder`.

    The requirements in `[testenv]` go into the group "tox's default". Those in other sections, and conditional lines
    such as `py27: mock`, go into the group "tox's others".
    """
    for section, options in _sections(tree, declared.folder, pyproject).items():
        section_group = declared.groups[TOX_GROUP if section == "testenv" else OTHER_TOX_GROUP]
        for key in ("deps", "extras", "dependency_groups"):
            for line in lines(options.get(key)):
                if condition := _CONDITION.match(line):
                    optional = _read_line(tree, declared.folder, key, line[condition.end() :])
                    declared.groups[OTHER_TOX_GROUP].extend(optional)
                else:
                    section_group.extend(_read_line(tree, declared.folder, key, line))


def _sections(tree: Tree, folder: str, pyproject: dict[str, Any]) -> dict[str, Any]:
    """Return a dict that maps each section name in a folder's tox.ini to that section's options.

    If there is no `testenv` section, it is filled in from tox's `env_run_base` table in pyproject.toml or tox.toml.
    """
    sections = ini(tree.get(join(folder, "tox.ini")))
    if table(sections, "testenv"):
        return sections
    settings = table(pyproject, "tool", "tox") or toml(tree.get(join(folder, "tox.toml")))
    return {**sections, "testenv": table(settings, "env_run_base")}


def _read_line(tree: Tree, folder: str, key: str, line: str) -> RequirementGroup:
    """Return the requirements in one line of a tox option.

    `key` is the option's name. A line of `deps` is read as in a requirements file, but is skipped if it holds a URL. A
    line of `extras` or `dependency_groups` refers to the project in `folder`.
    """
    text = _ROOT_VARIABLE.sub("./", line)
    if key != "deps":
        return RequirementGroup(projects=[LocalProject(folder, (name,)) for name in words(text)])
    if "://" in text:
        return RequirementGroup()
    return read_list(tree, folder, [text])
