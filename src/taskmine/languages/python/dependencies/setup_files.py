"""Reading the files of setuptools: setup.cfg, and as much of setup.py as can be seen without running it."""

import re

from packaging.utils import canonicalize_name

from taskmine.core.configfiles import ini, table
from taskmine.core.tree import Tree, join
from taskmine.languages.python.dependencies.folder import FolderDependencies
from taskmine.languages.python.dependencies.pyproject import read_list

# An argument or a variable that names the project: `name="calc"` or `DISTNAME = "calc"`.
_NAME = re.compile(r"""(?i)\b(?:dist_?|package_)?name\s*=\s*['"]([\w.-]+)['"]""")
_PYTHON_REQUIRES = re.compile(r"""python_requires\s*=\s*['"]([^'"]+)""")


def add_setuptools(declared: FolderDependencies, tree: Tree) -> None:
    """Add the requirements and Python versions from setup.cfg and setup.py to `declared`.

    The files are read from `declared.folder`. setup.py is not run, so only its literal values are found. Extras are
    read only from setup.cfg.
    """
    folder = declared.folder
    config = ini(tree.get(join(folder, "setup.cfg")))
    options = table(config, "options")
    script = _script_text(tree, folder)
    if not declared.requires_python:
        declared.requires_python = options.get("python_requires") or _python_requires(script)
    for key, group in (("install_requires", declared.required), ("tests_require", declared.groups["test"])):
        group.extend(read_list(tree, folder, options.get(key)))
        group.extend(read_list(tree, folder, _listed_strings(script, key)))
    for extra, requirements in table(config, "options.extras_require").items():
        declared.extras[canonicalize_name(extra)].extend(read_list(tree, folder, requirements))


def setuptools_name(tree: Tree, folder: str) -> str | None:
    """Return the project's name from a folder's setup.cfg or setup.py, or None if neither gives it."""
    if name := table(ini(tree.get(join(folder, "setup.cfg"))), "metadata").get("name"):
        return str(name)
    found = _NAME.search(_script_text(tree, folder))
    return found[1] if found else None


def _script_text(tree: Tree, folder: str) -> str:
    script = tree.get(join(folder, "setup.py"))
    return script.text() if script else ""


def _python_requires(script: str) -> str:
    found = _PYTHON_REQUIRES.search(script)
    return found[1] if found else ""


def _listed_strings(script: str, key: str) -> list[str]:
    """Return the strings in a list that a setup.py writes out, such as `install_requires=["six"]`.

    `script` is the text of setup.py, and `key` is the list's name. The result is empty if no such list is found.
    """
    # The only brackets allowed inside are those of extras: `install_requires=["requests[socks]", "six"]`.
    literal = re.search(rf"(?is)\b{key}\s*=\s*\[((?:[^\[\]]|\[[\w, -]*\])*)\]", script)
    if not literal:
        return []
    without_comments = re.sub(r"(?m)^\s*#.*", "", literal[1])
    return [text for _quote, text in re.findall(r"""(['"])(.+?)\1""", without_comments)]
