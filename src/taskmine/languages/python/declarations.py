"""What one folder of a repository declares about its dependencies, wherever it does so."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from email.parser import HeaderParser
from typing import Any

from packaging.utils import canonicalize_name

from taskmine.core.configfiles import ini, lines, table, toml, words
from taskmine.core.tree import File, Tree, is_within, join
from taskmine.languages.python.requirements import Group, name_of, poetry_specifier, read_file, read_lines, read_table

FILE_PATTERNS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "Pipfile", "*require*.txt", "requirements/*")
MAIN, TOX = "main", "tox's default"
_REQUIREMENTS_FILE = re.compile(
    r"((tests?|ci|\.ci|dev|config|deploy)/)?([^/]*requirements[^/]*|requirements/[^/]+|reqs?/[^/]+)\.(txt|in|pip)"
)
_MAIN_FILES = ("", "base", "common", "main", "default", "core")


@dataclass
class Declared:
    folder: str
    name: str | None = None
    installable: bool = False
    requires_python: str = ""
    classified_pythons: list[str] = field(default_factory=list)
    own: Group = field(default_factory=Group)
    extras: defaultdict[str, Group] = field(default_factory=lambda: defaultdict(Group))
    groups: defaultdict[str, Group] = field(default_factory=lambda: defaultdict(Group))

    def named(self, name: str) -> Group:
        """The extra and the group of that name, together."""
        name = canonicalize_name(name)
        return Group().extend(self.extras.get(name, Group())).extend(self.groups.get(name, Group()))

    def everything(self) -> list[str]:
        groups = (self.own, *self.extras.values(), *self.groups.values())
        return [text for group in groups for text in group.requirements]

    def add_metadata(self, metadata: File) -> None:
        """A built project's metadata settles what `setup.py` and dynamic fields leave open."""
        fields = HeaderParser().parsestr(metadata.text())
        self.name = canonicalize_name(fields.get("Name", ""))
        self.own.requirements.clear()
        for text in fields.get_all("Requires-Dist", []):
            if extra := re.search(r"""extra\s*==\s*['"]([^'"]+)['"]""", text):
                always = text.replace(extra[0], 'python_version >= "3"')
                self.extras[canonicalize_name(extra[1])].requirements.append(always)
            else:
                self.own.requirements.append(text)


def project_name(tree: Tree, folder: str) -> str | None:
    pyproject, script = toml(tree.get(join(folder, "pyproject.toml"))), tree.get(join(folder, "setup.py"))
    in_script = re.search(
        r"""(?i)\b(?:dist_?|package_)?name\s*=\s*['"]([\w.-]+)['"]""", script.text() if script else ""
    )
    name = (
        table(pyproject, "project").get("name")
        or table(pyproject, "tool", "poetry").get("name")
        or table(pyproject, "tool", "flit", "metadata").get("module")
        or table(ini(tree.get(join(folder, "setup.cfg"))), "metadata").get("name")
        or (in_script and in_script[1])
    )
    return canonicalize_name(str(name)) if name else None


def read(tree: Tree, folder: str) -> Declared:
    declared = Declared(folder, project_name(tree, folder))
    pyproject = toml(tree.get(join(folder, "pyproject.toml")))
    _read_standard(declared, tree, pyproject)
    _read_poetry(declared, table(pyproject, "tool", "poetry"))
    _read_setuptools(declared, tree)
    _read_pipfile(declared, toml(tree.get(join(folder, "Pipfile"))))
    _read_requirements_files(declared, tree)
    _read_tox(declared, tree, pyproject)
    packaging = (tree.get(join(folder, name)) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    text = "\n".join(file.text() for file in packaging if file)
    declared.classified_pythons = re.findall(r"Programming Language :: Python :: (3\.\d+)", text)
    opted_out = False in (
        table(pyproject, "tool", "uv").get("package"),
        table(pyproject, "tool", "poetry").get("package-mode"),
        table(pyproject, "tool", "pdm").get("distribution"),
    )
    has_backend = "build-system" in pyproject or "tool.setuptools" in text or "[project.scripts]" in text
    has_script = join(folder, "setup.py") in tree and "setup(" in text
    declared.installable = not opted_out and (
        has_script or bool(declared.name and (has_backend or "project" in pyproject))
    )
    return declared


def _listed(declared: Declared, tree: Tree, value: object) -> Group:
    return read_lines(tree, lines(value), declared.folder, declared.folder)


def _read_standard(declared: Declared, tree: Tree, pyproject: dict[str, Any]) -> None:
    project, uv = table(pyproject, "project"), table(pyproject, "tool", "uv")
    declared.requires_python = str(project.get("requires-python", ""))
    declared.own.extend(_listed(declared, tree, project.get("dependencies")))
    declared.own.constraints += lines(uv.get("constraint-dependencies"))
    for sources in (uv.get("index"), table(pyproject, "tool", "pdm").get("source")):
        declared.own.indexes += _urls(sources)
    declared.own.indexes += lines(uv.get("index-url")) + lines(uv.get("extra-index-url"))
    for name, value in table(project, "optional-dependencies").items():
        declared.extras[canonicalize_name(name)].extend(_listed(declared, tree, value))
    groups = {str(canonicalize_name(name)): value for name, value in table(pyproject, "dependency-groups").items()}
    for name in groups:
        included = [name]
        for member in included:
            entries = groups.get(member) or []
            declared.groups[name].extend(_listed(declared, tree, entries))
            more = (canonicalize_name(entry.get("include-group", "")) for entry in entries if isinstance(entry, dict))
            included += [other for other in more if other not in included]
    for name, value in {
        "dev": uv.get("dev-dependencies"),
        **table(pyproject, "tool", "pdm", "dev-dependencies"),
    }.items():
        declared.groups[canonicalize_name(name)].extend(_listed(declared, tree, value))
    environments = table(pyproject, "tool", "hatch", "envs") or table(
        toml(tree.get(join(declared.folder, "hatch.toml"))), "envs"
    )
    for name in environments:
        environment = table(environments, name)
        group = declared.groups[{"default": "dev", "hatch-test": "test"}.get(name, canonicalize_name(name))]
        group.extend(
            _listed(
                declared, tree, lines(environment.get("dependencies")) + lines(environment.get("extra-dependencies"))
            )
        )
        group.folders += [(declared.folder, (feature,)) for feature in lines(environment.get("features"))]


def _urls(sources: object) -> list[str]:
    return [str(source["url"]) for source in sources if "url" in source] if isinstance(sources, list) else []


def _read_poetry(declared: Declared, poetry: dict[str, Any]) -> None:
    dependencies = table(poetry, "dependencies")
    declared.requires_python = declared.requires_python or poetry_specifier(str(dependencies.get("python", "")))
    declared.own.extend(read_table(dependencies, declared.folder))
    declared.own.indexes += _urls(poetry.get("source"))
    optional = read_table(dependencies, declared.folder, optional=True).requirements
    for name, members in table(poetry, "extras").items():
        wanted = set(map(name_of, lines(members)))
        declared.extras[canonicalize_name(name)].requirements += [text for text in optional if name_of(text) in wanted]
    declared.groups["dev"].extend(read_table(table(poetry, "dev-dependencies"), declared.folder))
    for name in table(poetry, "group"):
        group = read_table(table(poetry, "group", name, "dependencies"), declared.folder)
        declared.groups[canonicalize_name(name)].extend(group)


def _read_setuptools(declared: Declared, tree: Tree) -> None:
    config = ini(tree.get(join(declared.folder, "setup.cfg")))
    options = table(config, "options")
    script = file.text() if (file := tree.get(join(declared.folder, "setup.py"))) else ""
    pythons = re.search(r"""python_requires\s*=\s*['"]([^'"]+)""", script)
    declared.requires_python = (
        declared.requires_python or options.get("python_requires") or (pythons[1] if pythons else "")
    )
    for key, group in (("install_requires", declared.own), ("tests_require", declared.groups["test"])):
        literal = re.search(rf"(?is)\b{key}\s*=\s*\[((?:[^\[\]]|\[[\w, -]*\])*)\]", script)
        quoted = (
            [text for _, text in re.findall(r"""(['"])(.+?)\1""", re.sub(r"(?m)^\s*#.*", "", literal[1]))]
            if literal
            else []
        )
        group.extend(_listed(declared, tree, lines(options.get(key)) + quoted))
    for name, value in table(config, "options.extras_require").items():
        declared.extras[canonicalize_name(name)].extend(_listed(declared, tree, value))


def _read_pipfile(declared: Declared, pipfile: dict[str, Any]) -> None:
    declared.groups[MAIN].extend(read_table(table(pipfile, "packages"), declared.folder))
    declared.groups["dev"].extend(read_table(table(pipfile, "dev-packages"), declared.folder))
    declared.own.indexes += _urls(pipfile.get("source"))


def _read_requirements_files(declared: Declared, tree: Tree) -> None:
    """Each file is a group, named by what its path says besides `requirements`."""
    for path in sorted(path for path in tree if "req" in path and is_within(path, declared.folder)):
        relative = path.removeprefix(f"{declared.folder}/")
        if not _REQUIREMENTS_FILE.fullmatch(relative) or (path.endswith(".in") and f"{path[:-3]}.txt" in tree):
            continue
        parts = re.split(r"[/_.-]", relative)[:-1]
        name = "-".join(dict.fromkeys(part for part in parts if part not in ("", "requirements", "req", "reqs")))
        declared.groups[MAIN if name in _MAIN_FILES else name].extend(read_file(tree, path, declared.folder))


def _read_tox(declared: Declared, tree: Tree, pyproject: dict[str, Any]) -> None:
    """What tox's default environment always installs. Lines under a condition, and other environments, are optional."""
    config = ini(tree.get(join(declared.folder, "tox.ini")))
    in_toml = table(pyproject, "tool", "tox") or toml(tree.get(join(declared.folder, "tox.toml")))
    for section, options in {**config, "testenv": table(config, "testenv") or table(in_toml, "env_run_base")}.items():
        always = declared.groups[canonicalize_name(TOX) if section == "testenv" else "tox's others"]
        for key in ("deps", "extras", "dependency_groups"):
            for line in lines(options.get(key)):
                condition = re.match(r"[\w!{},. -]+:\s+", line)
                group = declared.groups["tox's others"] if condition else always
                text = re.sub(r"\{(toxinidir|tox_root)\}/?", "./", line[condition.end() if condition else 0 :])
                if key == "deps" and "://" not in text:
                    group.extend(_listed(declared, tree, [text]))
                elif key != "deps":
                    group.folders += [(declared.folder, (name,)) for name in words(text)]
