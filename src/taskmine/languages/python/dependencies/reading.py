"""Collecting one folder's dependencies from all its files: pyproject.toml, setup.py, requirements.txt and others."""

import re
from typing import Any

from packaging.utils import canonicalize_name

from taskmine.core.configfiles import table, toml
from taskmine.core.tree import Tree, is_within, join
from taskmine.languages.python.dependencies import pip_files
from taskmine.languages.python.dependencies.folder import MAIN_GROUP, FolderDependencies
from taskmine.languages.python.dependencies.poetry import add_pipfile, add_poetry
from taskmine.languages.python.dependencies.pyproject import add_pyproject
from taskmine.languages.python.dependencies.setup_files import add_setuptools, setuptools_name
from taskmine.languages.python.dependencies.tox import add_tox

PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Glob patterns for all the files that may declare dependencies.
DEPENDENCY_FILES = (*PACKAGING_FILES, "tox.ini", "Pipfile", "*require*.txt", "requirements/*")

# Examples are `dev-requirements.txt`, `requirements/test.in` and `ci/reqs/base.pip`.
_REQUIREMENTS_FILE = re.compile(
    r"((tests?|ci|\.ci|dev|config|deploy)/)?([^/]*requirements[^/]*|requirements/[^/]+|reqs?/[^/]+)\.(txt|in|pip)"
)
_NAMES_OF_MAIN_FILES = ("", "base", "common", "main", "default", "core")


def read_dependencies(tree: Tree, folder: str) -> FolderDependencies:
    """Return the dependencies that the packaging, requirements and tox files in `folder` declare.

    Malformed files and entries are skipped.
    """
    declared = FolderDependencies(folder, project_name(tree, folder))
    pyproject = toml(tree.get(join(folder, "pyproject.toml")))
    add_pyproject(declared, tree, pyproject)
    add_poetry(declared, table(pyproject, "tool", "poetry"))
    add_setuptools(declared, tree)
    add_pipfile(declared, toml(tree.get(join(folder, "Pipfile"))))
    _add_requirements_files(declared, tree)
    add_tox(declared, tree, pyproject)

    text = "\n".join(tree[path].text() for path in packaging_files(tree, folder))
    declared.classified_pythons = re.findall(r"Programming Language :: Python :: (3\.\d+)", text)
    declared.installable = _is_installable(declared, tree, pyproject, text)
    return declared


def packaging_files(tree: Tree, folder: str) -> list[str]:
    """Return the paths of a folder's pyproject.toml, setup.py and setup.cfg, as far as they exist."""
    paths = [join(folder, name) for name in PACKAGING_FILES]
    return [path for path in paths if path in tree]


def project_name(tree: Tree, folder: str) -> str | None:
    """Return the normalized name of the project in a folder, or None if no packaging file there gives a name."""
    pyproject = toml(tree.get(join(folder, "pyproject.toml")))
    name = (
        table(pyproject, "project").get("name")
        or table(pyproject, "tool", "poetry").get("name")
        or table(pyproject, "tool", "flit", "metadata").get("module")
        or setuptools_name(tree, folder)
    )
    return canonicalize_name(str(name)) if name else None


def _is_installable(declared: FolderDependencies, tree: Tree, pyproject: dict[str, Any], packaging_text: str) -> bool:
    """Return whether a folder holds a project to build and install, rather than an application that runs in place.

    `declared` is what has been read from the folder so far. `packaging_text` is the joined text of its pyproject.toml,
    setup.py and setup.cfg.
    """
    packaging_switches = (
        table(pyproject, "tool", "uv").get("package"),
        table(pyproject, "tool", "poetry").get("package-mode"),
        table(pyproject, "tool", "pdm").get("distribution"),
    )
    if False in packaging_switches:
        return False
    if join(declared.folder, "setup.py") in tree and "setup(" in packaging_text:
        return True
    if not declared.name:
        return False
    if "build-system" in pyproject or "project" in pyproject:
        return True
    return "tool.setuptools" in packaging_text or "[project.scripts]" in packaging_text


def _add_requirements_files(declared: FolderDependencies, tree: Tree) -> None:
    """Add to `declared` a group of requirements for each requirements file of its folder.

    For example, `dev-requirements.txt` becomes the group `dev`. A `.in` file is skipped if its compiled `.txt` file
    exists.
    """
    for path in sorted(path for path in tree if "req" in path and is_within(path, declared.folder)):
        relative = path.removeprefix(f"{declared.folder}/")
        has_compiled_copy = path.endswith(".in") and path.removesuffix(".in") + ".txt" in tree
        if _REQUIREMENTS_FILE.fullmatch(relative) and not has_compiled_copy:
            declared.groups[_group_name(relative)].extend(pip_files.read_file(tree, path, declared.folder))


def _group_name(path: str) -> str:
    """Return the group name for a requirements file: `requirements/test.txt` gives `test`.

    A main file, such as `requirements.txt` or `requirements/base.txt`, gives `main`.
    """
    *words, _suffix = re.split(r"[/_.-]", path)
    name = "-".join(dict.fromkeys(word for word in words if word not in ("", "requirements", "req", "reqs")))
    return MAIN_GROUP if name in _NAMES_OF_MAIN_FILES else name
