"""What a developer does after cloning an application: set variables, copy sample settings, make data folders.

Each is only proposed when an error asks for it, and comes from the repository's own files.
"""

import re
import shlex
from collections.abc import Sequence

from taskmine.core.configfiles import ini, lines, table
from taskmine.core.tree import Tree, ancestors, folder_of, join
from taskmine.languages.python.diagnosis import missing_modules

_SAMPLE = r"(test|testing|example|sample|template|dist|default)"
_UNSET = re.compile(
    r"KeyError: '([A-Z][A-Z0-9_]+)'|Set the ([A-Z][A-Z0-9_]+) environment|\b([A-Z][A-Z0-9_]+) not found\. Declare|"
    r"The (SECRET_KEY) setting must not be empty|(?i:environment variable) ['\"`]?([A-Z][A-Z0-9_]+)|"
    r"(?m:^(?:E +)?(\w+)\n(?:E +)? +[Ff]ield required)"
)
_STAND_INS = {"DATABASE_URL": "sqlite:////tmp/test.db", "SECRET_KEY": "only-for-tests-" * 4}


def _declared_variables(tree: Tree, folders: Sequence[str]) -> dict[str, str]:
    """From tox's `setenv` and from sample `.env` files. A real `.env` is never read."""
    found = []
    for folder in folders:
        found += lines(table(ini(tree.get(join(folder, "tox.ini"))), "testenv").get("setenv"))
    samples = (path for path in tree if "env" in path and folder_of(path) in folders)
    for path in sorted(samples, key=lambda path: "test" not in path):
        if re.fullmatch(rf"\.?env[._-]{_SAMPLE}|{_SAMPLE}\.env", path.rpartition("/")[2]):
            found += tree[path].text().splitlines()
    pairs = (
        re.fullmatch(r"""(?:export )?(\w+) *= *(["']?)([^{$]*?)\2(?: +#.*)?""", line.strip()) for line in found[::-1]
    )
    return {pair[1].upper(): pair[3] for pair in pairs if pair}


def variables(tree: Tree, roots: Sequence[str], errors: Sequence[str]) -> dict[str, str]:
    """Values for the variables that the errors say are not set."""
    names = {"".join(groups).upper() for error in errors for groups in _UNSET.findall(error)}
    if not names:
        return {}
    declared = _declared_variables(tree, [folder for root in roots for folder in ancestors(join(root, "_"))])
    known = {name: value for name, value in declared.items() if value} | _STAND_INS
    wanted = {name: known.get(name, "test") for name in names & {*declared, *_STAND_INS}}
    # Errors name one variable at a time, so a sample file that has this one is taken whole.
    return (declared | wanted) if names & declared.keys() else wanted


def commands(tree: Tree, roots: Sequence[str], errors: Sequence[str]) -> list[str]:
    steps = []
    absent = {module.rpartition(".")[2] for module in missing_modules(errors)}
    absent |= {name for error in errors for name in re.findall(r"cannot import name '(\w+)'", error)}
    for path in sorted(tree) if absent else ():
        if (sample := re.fullmatch(rf"((?:.*/)?(\w+?))(\.py[._-]{_SAMPLE}|[._]{_SAMPLE}\.py)", path)) and sample[
            2
        ] in absent:
            steps.append(f"cp -n {shlex.quote(path)} {shlex.quote(sample[1])}.py")
    if any("unable to open database file" in error or "No such file or directory" in error for error in errors):
        steps += [f"mkdir -p {shlex.quote(folder)}" for folder in _ignored_folders(tree, roots)]
    return steps


def _ignored_folders(tree: Tree, roots: Sequence[str]) -> list[str]:
    """Those that git ignores, and that a settings module names."""
    settings = (path for path in tree if path.endswith(".py") and re.search(r"settings|config", path))
    text = "\n".join(tree[path].text() for path in settings)
    folders = set()
    for root in {".", *roots}:
        ignore = tree.get(join(root, ".gitignore"))
        for name in re.findall(r"(?m)^/?([\w-]+(?:/[\w-]+)*)(?:/\*?)?\s*$", ignore.text() if ignore else ""):
            if re.search(rf"""["'/]{re.escape(name)}["'/]""", text) and join(root, name) not in tree:
                folders.add(join(root, name))
    return sorted(folders)
