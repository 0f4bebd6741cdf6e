"""From a change and its tree to the packages that it touches, and what they need."""

import re
from collections.abc import Iterable
from functools import cached_property

from taskmine.core.tree import ancestors, folder_of, is_within, join
from taskmine.languages.python import declarations, locks
from taskmine.languages.python.declarations import MAIN, TOX, Declared
from taskmine.languages.python.projects import PACKAGING_FILES
from taskmine.languages.python.requirements import Group, name_of, parse
from taskmine.languages.search import ChangeUnderTest

_TEST_GROUPS = ("test", "tests", "testing", "pytest", "unittest", "unittests", "unit-tests", "test-deps", TOX)
_DEV_GROUPS = ("dev", "develop", "development", "devel", "local", "ci")
# Never needed to run tests, and often slow or hard to install. One that a test imports is added back by repair.
_NOT_FOR_TESTS = re.compile(
    r"(pre-commit|prek|tox|nox|mypy|pyright|ruff|black|isort|flake8|pylint|sphinx|sphinxcontrib|mkdocs|mkdocstrings|"
    r"furo|myst|twine|types|ipython|ipdb|jupyter|jupyterlab|notebook|codecov|coveralls|towncrier|pip-tools|tbump|"
    r"bump2?version|maturin|pdoc|pyrefly|ty|bandit|contributors-txt|pytest-(randomly|sugar|codspeed))(-.*)?|.*-stubs"
)


class Survey:
    def __init__(self, subject: ChangeUnderTest) -> None:
        self._subject, self._tree = subject, subject.fix
        self._declared: dict[str, Declared] = {}
        marked = self._folders_with(*PACKAGING_FILES)
        self.own_names = {name: f for f in marked[::-1] if (name := declarations.project_name(self._tree, f))}
        self._tests = [path for path in self._tree if path.endswith(".py") and subject.is_test(path)]

    def _folders_with(self, *names: str) -> list[str]:
        """Shallowest first."""
        folders = {folder_of(path) for path in self._tree if path.rpartition("/")[2] in names}
        return sorted(folders, key=lambda folder: (folder != ".", folder.count("/"), folder))

    def declared(self, folder: str) -> Declared:
        if folder not in self._declared:
            self._declared[folder] = declarations.read(self._tree, folder)
        return self._declared[folder]

    @cached_property
    def django_sites(self) -> list[str]:
        """Other frameworks have a `manage.py` too."""
        return [
            f for f in self._folders_with("manage.py") if b"django" in self._tree[join(f, "manage.py")].read().lower()
        ]

    @cached_property
    def _packages(self) -> set[str]:
        """Folders that are a project or an application. Sample projects among the tests are neither."""

        def outside_tests(folders: Iterable[str]) -> set[str]:
            return {f for f in folders if f == "." or not self._subject.is_test(join(f, "pyproject.toml"))}

        scripts = (f for f in self._folders_with("setup.py") if join(f, "__init__.py") not in self._tree)
        projects = outside_tests([*self.own_names.values(), *scripts, *self.django_sites])
        applications = outside_tests(self._folders_with("requirements.txt", "Pipfile"))
        return projects | {f for f in applications if not projects.intersection(ancestors(f))} | {"."}

    def _package_of(self, path: str) -> str:
        return next(folder for folder in ancestors(path) if folder in self._packages)

    @cached_property
    def suite_roots(self) -> list[str]:
        """The packages whose tests or source the change touches, or else the nearest above them that have tests."""
        tested = set(map(self._package_of, self._tests))
        paths = [*self._subject.touched_tests, *self._subject.changed_source]
        nearest = (next((folder for folder in ancestors(path) if folder in tested), None) for path in paths)
        return sorted({folder for folder in nearest if folder}) or ["."]

    @cached_property
    def touched_packages(self) -> list[str]:
        return sorted({*self.suite_roots, *map(self._package_of, self._subject.changed_source)})

    def scope(self, root: str) -> list[Declared]:
        """A package's declarations, then those of the folders above it."""
        return [self.declared(folder) for folder in ancestors(join(root, "_"))]

    def needs(self) -> tuple[Group, Group, list[str]]:
        """Third-party requirements of the code, those of its tests, and the folders of the projects involved."""
        required, testing, folders = Group(), Group(), list[str]()
        for folder in self.touched_packages:
            self._take(Group(folders=[(folder, ())]), required, required, folders)
            own = self.declared(folder)
            if not own.own.requirements:  # an application, whose requirements are in a file here or further up
                mains = (d.named(MAIN) if d is own or d.named(MAIN) != Group() else d.own for d in self.scope(folder))
                main = next((group for group in mains if group.requirements), Group())
                self._take(main, testing if own.installable else required, required, folders)
            for declared in self.scope(folder):
                required.indexes += declared.own.indexes + declared.named(MAIN).indexes
        for root in self.suite_roots:
            self._take(self._test_group(root), testing, required, folders)
            for declared in self.scope(root):
                for name in self._subject.settings.groups:
                    self._take(declared.named(name), required, required, folders)
        testing.requirements = [text for text in testing.requirements if not _NOT_FOR_TESTS.fullmatch(name_of(text))]
        return required, testing, folders

    def _test_group(self, root: str) -> Group:
        group = Group()
        for declared in self.scope(root):
            for names in (_TEST_GROUPS, _DEV_GROUPS, (MAIN,) * bool(declared.own.requirements)):
                for name in names:
                    group.extend(declared.named(name))
                if group.requirements or any(extras for _, extras in group.folders):
                    return group
        return group

    def _take(
        self, group: Group, into: Group, required: Group, folders: list[str], seen: tuple[object, ...] = ()
    ) -> None:
        """Add a group. A requirement on one of the repository's own projects becomes that project and its needs."""
        into.constraints += group.constraints
        into.indexes += group.indexes
        local = list(group.folders)
        for text in group.requirements:
            if (folder := self.own_names.get(name_of(text))) and (requirement := parse(text)):
                local.append((folder, tuple(requirement.extras)))
            else:
                into.requirements.append(text)
        for folder, extras in local:
            if folder not in folders:
                folders.append(folder)
                self._take(self.declared(folder).own, required, required, folders)
            for extra in extras:
                if (folder, extra) not in seen:
                    self._take(self.declared(folder).named(extra), into, required, folders, (*seen, (folder, extra)))

    def locked(self) -> list[str]:
        return [text for root in self.suite_roots[:1] for text in locks.constraints(self._tree, root)]

    def declared_anywhere(self) -> dict[str, str]:
        """By name, one requirement for each third-party package that the touched packages name at all."""
        texts = [text for root in self.touched_packages for d in self.scope(root) for text in d.everything()]
        usable = (text for text in reversed(texts) if "://" not in text and name_of(text) not in self.own_names)
        # One with a marker may be meant for another Python, and so may its version.
        return {name_of(text): name_of(text) if ";" in text else text for text in usable}

    def import_roots(self, folders: Iterable[str]) -> list[str]:
        roots = []
        for folder in folders:
            source = join(folder, "src")
            has_source = any(path.endswith(".py") and is_within(path, source) for path in self._tree)
            roots.append(source if has_source and join(source, "__init__.py") not in self._tree else folder)
        return roots

    def tests_of(self, root: str) -> list[str]:
        return [test for test in self._tests if self._package_of(test) == root]

    def packages_inside(self, root: str) -> list[str]:
        return sorted(folder for folder in self._packages - {".", root} if is_within(folder, root))
