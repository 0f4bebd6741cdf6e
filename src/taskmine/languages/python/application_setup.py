"""Working out the steps that a freshly cloned application needs before its tests can run.

The steps are setting environment variables, copying sample settings files and making data folders. A step is proposed
only when a test error calls for it, and its details come from the repository's own files.
"""

import re
import shlex
from collections.abc import Sequence

from taskmine.core.configfiles import ini, lines, table
from taskmine.core.tree import Tree, ancestors, folder_of, join
from taskmine.languages.python.run_errors import missing_modules

_SAMPLE = r"(test|testing|example|sample|template|dist|default)"
# Examples are `.env.example` and `test.env`.
_SAMPLE_ENV_FILE = re.compile(rf"\.?env[._-]{_SAMPLE}|{_SAMPLE}\.env")
# Examples are `shop/local.py.example` and `shop/local_sample.py`, which both stand for `shop/local.py`.
_SAMPLE_MODULE = re.compile(rf"(?P<stem>(?:.*/)?(?P<module>\w+?))(\.py[._-]{_SAMPLE}|[._]{_SAMPLE}\.py)")
# An example is `export MODE = "dev"  # why`. A value that refers to others, by `$` or `{`, does not match.
_ASSIGNMENT = re.compile(r"""(?:export )?(?P<name>\w+) *= *(?P<quote>["']?)(?P<value>[^{$]*?)(?P=quote)(?: +#.*)?""")
# A line of .gitignore that has no wildcard in its name, such as `/data` or `var/log/*`.
_IGNORED_NAME = re.compile(r"(?m)^/?([\w-]+(?:/[\w-]+)*)(?:/\*?)?\s*$")
# The ways in which an error names a variable that is not set.
_UNSET_VARIABLE = re.compile(
    r"KeyError: '([A-Z][A-Z0-9_]+)'|"  # os.environ
    r"Set the ([A-Z][A-Z0-9_]+) environment|"  # django-environ
    r"\b([A-Z][A-Z0-9_]+) not found\. Declare|"  # python-decouple
    r"The (SECRET_KEY) setting must not be empty|"  # Django
    r"(?i:environment variable) ['\"`]?([A-Z][A-Z0-9_]+)|"
    r"(?m:^(?:E +)?(\w+)\n(?:E +)? +[Ff]ield required)"  # pydantic's settings
)
_STAND_IN_VALUES = {"DATABASE_URL": "sqlite:////tmp/test.db", "SECRET_KEY": "only-for-tests-" * 4}


def variables_for(tree: Tree, roots: Sequence[str], errors: Sequence[str]) -> dict[str, str]:
    """Return environment variables to set, if `errors` say that some are missing.

    The values come from tox.ini and from sample files such as `.env.example`, in or above the folders `roots`. If those
    files define any missing variable, everything that they define is returned. A missing DATABASE_URL or SECRET_KEY
    gets a dummy value. A variable with no known value is left out.
    """
    unset = set()
    for error in errors:
        for groups in _UNSET_VARIABLE.findall(error):
            unset.add("".join(groups).upper())
    if not unset:
        return {}

    samples = _sample_variables(tree, roots)
    values = {}
    if not unset.isdisjoint(samples):
        # An error names only the first missing variable. So if the samples define that variable, take all of theirs.
        values.update(samples)
    for name in unset:
        if name in _STAND_IN_VALUES:
            values[name] = _STAND_IN_VALUES[name]
        elif name in samples:
            values[name] = samples[name] or "test"
    return values


def commands_for(tree: Tree, roots: Sequence[str], errors: Sequence[str]) -> list[str]:
    """Return shell commands that create the settings modules and data folders that a fresh clone lacks.

    A module is copied from a sample file if `errors` say that the module is missing. All the data folders are created
    if `errors` report any missing file. `roots` are the folders of the projects under test.
    """
    commands = _copy_commands(tree, errors)
    if any("unable to open database file" in error or "No such file or directory" in error for error in errors):
        commands += [f"mkdir -p {shlex.quote(folder)}" for folder in _ignored_data_folders(tree, roots)]
    return commands


def _sample_variables(tree: Tree, roots: Sequence[str]) -> dict[str, str]:
    """Return the environment variables that tox's `setenv` and sample files such as `.env.example` define.

    The files are looked for in the folders `roots` and the folders above them. A real `.env` file is never read. If a
    variable is defined more than once, tox's value wins, and then the value from a sample with `test` in its path.
    """
    folders = []
    for root in roots:
        folders += ancestors(join(root, "_"))
    assignments = []
    for folder in folders:
        assignments += lines(table(ini(tree.get(join(folder, "tox.ini"))), "testenv").get("setenv"))
    candidates = [path for path in tree if "env" in path and folder_of(path) in folders]
    for path in sorted(candidates, key=lambda path: "test" not in path):
        if _SAMPLE_ENV_FILE.fullmatch(path.rpartition("/")[2]):
            assignments += tree[path].text().splitlines()

    variables: dict[str, str] = {}
    for line in assignments:
        if found := _ASSIGNMENT.fullmatch(line.strip()):
            variables.setdefault(found["name"].upper(), found["value"])
    return variables


def _copy_commands(tree: Tree, errors: Sequence[str]) -> list[str]:
    """Return shell commands that create missing modules by copying the repository's sample files.

    For example, if the errors say that `local` cannot be imported, `shop/local.py.example` is copied to
    `shop/local.py`.
    """
    missing = {module.rpartition(".")[2] for module in missing_modules(errors)}
    for error in errors:
        missing.update(re.findall(r"cannot import name '(\w+)'", error))
    if not missing:
        return []
    commands = []
    for path in sorted(tree):
        sample = _SAMPLE_MODULE.fullmatch(path)
        if sample and sample["module"] in missing:
            commands.append(f"cp -n {shlex.quote(path)} {shlex.quote(sample['stem'])}.py")
    return commands


def _ignored_data_folders(tree: Tree, roots: Sequence[str]) -> list[str]:
    """Return the data folders that an application expects but a fresh clone lacks, such as `var/log`.

    A folder counts if a .gitignore lists it, and a Python file with `settings` or `config` in its path mentions it. The
    .gitignore files are read at the top of the tree and in the folders `roots`.
    """
    modules = [path for path in tree if path.endswith(".py") and re.search(r"settings|config", path)]
    settings = "\n".join(tree[path].text() for path in modules)
    folders = set()
    for root in {".", *roots}:
        gitignore = tree.get(join(root, ".gitignore"))
        if not gitignore:
            continue
        for name in _IGNORED_NAME.findall(gitignore.text()):
            is_in_a_path = re.search(rf"""["'/]{re.escape(name)}["'/]""", settings)
            if is_in_a_path and join(root, name) not in tree:
                folders.add(join(root, name))
    return sorted(folders)
