"""Requirement strings, and the pip files and Poetry tables that hold them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from posixpath import normpath

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from taskmine.core.tree import Tree, folder_of, join


@lru_cache(maxsize=4096)
def parse(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def name_of(text: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", text.strip(), maxsplit=1)[0])


def without_versions(text: str) -> str:
    requirement = parse(text)
    if not requirement or requirement.url:
        return text
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    return requirement.name + extras + (f" ; {requirement.marker}" if requirement.marker else "")


@dataclass
class Group:
    """Requirements that belong together: a project's own, an extra, a dependency group or a file."""

    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    folders: list[tuple[str, tuple[str, ...]]] = field(default_factory=list)  # projects in the tree, with extras
    indexes: list[str] = field(default_factory=list)

    def extend(self, other: "Group") -> "Group":
        self.requirements += other.requirements
        self.constraints += other.constraints
        self.folders += other.folders
        self.indexes += other.indexes
        return self


def read_lines(tree: Tree, lines: list[str], folder: str, project: str, seen: frozenset[str] = frozenset()) -> Group:
    """Lines in pip's format. Included files are relative to `folder`; paths of projects, to `project` or the top."""
    group = Group()
    for raw in lines:
        line = re.sub(r"(^|\s)#.*|\s--(hash|config-settings|global-option)[= ].*", "", raw).strip()
        option = re.fullmatch(r"(--[a-z-]+|-[a-z])[= ]*(.*)", line)
        flag, value = option.groups() if option else ("", line)
        if flag in ("-r", "--requirement"):
            group.extend(read_file(tree, normpath(join(folder, value)), project, seen))
        elif flag in ("-c", "--constraint"):
            included = read_file(tree, normpath(join(folder, value)), project, seen)
            group.constraints += included.requirements + included.constraints
        elif flag in ("-i", "--index-url", "--extra-index-url"):
            group.indexes.append(value)
        elif flag in ("", "-e", "--editable") and value:
            _read_requirement(tree, value, (project, ".", folder), group)
    return group


def _read_requirement(tree: Tree, text: str, bases: tuple[str, ...], group: Group) -> None:
    path, _, extras = re.sub(r"^(\S+\s*@\s*)?file:/*(\$\{PROJECT_ROOT\}/)?", "", text).rstrip("]").partition("[")
    for folder in (normpath(join(base, path)) for base in bases):
        if join(folder, "pyproject.toml") in tree or join(folder, "setup.py") in tree:
            group.folders.append((folder, tuple(filter(None, extras.replace(" ", "").split(",")))))
            return
    if egg := re.fullmatch(r"(\S+://\S+)#egg=([\w.-]+)\S*", text):
        text = f"{egg[2]} @ {egg[1]}"
    if (requirement := parse(text)) and not requirement.name.endswith((".whl", ".tar.gz", ".zip")):
        group.requirements.append(text)


def read_file(tree: Tree, path: str, project: str, seen: frozenset[str] = frozenset()) -> Group:
    if path not in tree or path in seen:
        return Group()
    lines = re.sub(r"\\\r?\n", " ", tree[path].text()).splitlines()
    return read_lines(tree, lines, folder_of(path), project, seen | {path})


def poetry_specifier(text: str) -> str:
    """Poetry's `^1.2`, `~1.2` and bare `1.2` in PEP 440's words. Of alternatives, only the lowest bound is kept."""
    if "|" in text:
        lowest = re.match(r"[\^~>=\s]*(\d+(\.\d+)*)", text)
        return f">={lowest[1]}" if lowest else ""
    clauses = []
    for operator, version in re.findall(r"(\^|~=|~|[<>!=]=?)?\s*(\d[\w.*+!-]*)", text):
        numbers = [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        if operator in ("^", "~"):
            first_not_zero = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            at = first_not_zero if operator == "^" else min(1, len(numbers) - 1)
            ceiling = ".".join(map(str, [*numbers[:at], numbers[at] + 1]))
            clauses += [f">={version.removesuffix('.*')}", f"<{ceiling}"]
        else:
            clauses.append(("==" if operator in ("", "=") else operator) + version)
    return ",".join(clauses)


def read_table(entries: dict[str, object], folder: str, optional: bool = False) -> Group:
    """A Poetry or Pipfile table of names."""
    group = Group()
    for name, entry in _entries(entries):
        extras = tuple(map(str, entry.get("extras", ())))  # type: ignore[call-overload]
        text = name + (f"[{','.join(extras)}]" if extras else "")
        if name == "python" or bool(entry.get("optional")) != optional:
            continue
        if "path" in entry:
            group.folders.append((normpath(join(folder, str(entry["path"]))), extras))
            continue
        if "git" in entry:
            revision = next((f"@{entry[key]}" for key in ("rev", "tag", "branch", "ref") if key in entry), "")
            text += f" @ git+{entry['git']}{revision}"
        else:
            text += f" @ {entry['url']}" if "url" in entry else poetry_specifier(str(entry.get("version", "")))
        pythons = re.findall(r"([<>=!~]+)([^,]+)", poetry_specifier(str(entry.get("python", ""))))
        markers = [f'python_version {operator} "{version}"' for operator, version in pythons]
        markers += [f"({entry['markers']})"] if "markers" in entry else []
        markers += [f'sys_platform == "{entry["platform"]}"'] if "platform" in entry else []
        text += f" ; {' and '.join(markers)}" if markers else ""
        group.requirements.append(text if parse(text) else name)
    return group


def _entries(entries: dict[str, object]) -> Iterator[tuple[str, dict[str, object]]]:
    for name, value in entries.items():
        for entry in value if isinstance(value, list) else [value]:
            yield name, entry if isinstance(entry, dict) else {"version": entry}
