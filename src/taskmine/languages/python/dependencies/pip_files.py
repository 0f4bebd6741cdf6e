"""Reading pip's format for requirements, as in requirements.txt."""

import re
from posixpath import normpath

from taskmine.core.tree import Tree, folder_of, join
from taskmine.languages.python.dependencies.requirements import LocalProject, RequirementGroup, parse_requirement

# A comment, or options for one requirement: all that follows `six` in `six --hash=sha256:ab12  # why`.
_IGNORED_TAIL = re.compile(r"(^|\s)#.*|\s--(hash|config-settings|global-option)[= ].*")
# An option and its value, such as `-r base.txt` or `--index-url=https://example.org/simple`.
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[= ]*(.*)")
# What may stand before a local path: `file:`, or PDM's `calc @ file:///${PROJECT_ROOT}/`.
_FILE_PREFIX = re.compile(r"^(\S+\s*@\s*)?file:/*(\$\{PROJECT_ROOT\}/)?")
# The older way to name the package behind a URL: `git+https://example.org/calc.git#egg=calc`.
_URL_WITH_EGG = re.compile(r"(?P<url>\S+://\S+)#egg=(?P<name>[\w.-]+)\S*")


def read_file(tree: Tree, path: str, project: str, being_read: frozenset[str] = frozenset()) -> RequirementGroup:
    """Return the requirements in the requirements file at `path`, and in the files that it includes.

    `project` is the folder of the project that the file belongs to. `being_read` holds the files whose includes led
    here. The result is empty if `path` is missing or is in `being_read`, which stops a cycle of includes.
    """
    if path not in tree or path in being_read:
        return RequirementGroup()
    text = re.sub(r"\\\r?\n", " ", tree[path].text())  # A final backslash continues the line.
    return read_lines(tree, text.splitlines(), folder_of(path), project, being_read | {path})


def read_lines(
    tree: Tree, lines: list[str], folder: str, project: str, being_read: frozenset[str] = frozenset()
) -> RequirementGroup:
    """Return the requirements, constraints and indexes in lines of a requirements file, skipping malformed lines.

    Files included by `-r` or `-c` are looked for in `folder`. A local path, as in `-e ./plugin`, is tried relative to
    the folder `project`, then to the top of the tree, then to `folder`. `being_read` holds the files whose includes led
    here, so that a cycle of includes stops.
    """
    group = RequirementGroup()
    for line in lines:
        option, value = _split_option(line)
        if option in ("-r", "--requirement"):
            group.extend(read_file(tree, normpath(join(folder, value)), project, being_read))
        elif option in ("-c", "--constraint"):
            included = read_file(tree, normpath(join(folder, value)), project, being_read)
            group.constraints += included.requirements + included.constraints
        elif option in ("-i", "--index-url", "--extra-index-url"):
            group.indexes.append(value)
        elif option in ("", "-e", "--editable") and value:
            group.extend(_read_requirement(tree, value, (project, ".", folder)))
    return group


def _split_option(line: str) -> tuple[str, str]:
    """Split a line of a requirements file into its option and its value, dropping any comment or hashes.

    `-r base.txt` gives `("-r", "base.txt")`, and the plain requirement `six` gives `("", "six")`.
    """
    text = _IGNORED_TAIL.sub("", line).strip()
    found = _OPTION.fullmatch(text)
    return (found[1], found[2]) if found else ("", text)


def _read_requirement(tree: Tree, text: str, bases: tuple[str, ...]) -> RequirementGroup:
    """Return a group that holds the one requirement in `text`.

    `text` may be a third-party package, or a project's path relative to one of the folders `bases`. The group is empty
    if `text` is malformed or names an archive file, such as a wheel.
    """
    path, _, listed_extras = _FILE_PREFIX.sub("", text).rstrip("]").partition("[")
    for base in bases:
        folder = normpath(join(base, path))
        if join(folder, "pyproject.toml") in tree or join(folder, "setup.py") in tree:
            extras = tuple(extra for extra in listed_extras.replace(" ", "").split(",") if extra)
            return RequirementGroup(projects=[LocalProject(folder, extras)])
    if egg := _URL_WITH_EGG.fullmatch(text):
        text = f"{egg['name']} @ {egg['url']}"
    requirement = parse_requirement(text)
    if not requirement or requirement.name.endswith((".whl", ".tar.gz", ".zip")):
        return RequirementGroup()
    return RequirementGroup([text])
