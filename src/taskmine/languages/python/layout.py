"""Finding the Python projects in a repository, and the projects that a change touches.

In this module, a "package" is the folder of one project or application. A monorepo has several packages. The
repository's top folder always counts as a package.
"""

from collections.abc import Iterable
from functools import cached_property

from taskmine.core.tree import File, ancestors, folder_of, is_within, join
from taskmine.languages.python.dependencies.folder import FolderDependencies
from taskmine.languages.python.dependencies.locks import lock_constraints
from taskmine.languages.python.dependencies.reading import PACKAGING_FILES, project_name, read_dependencies
from taskmine.languages.python.dependencies.requirements import name_of
from taskmine.languages.search import ChangeUnderTest


class PythonLayout:
    """Finds the Python projects in a repository, with their test files and declared dependencies.

    The files are read as they are after the fix. In this class, a "package" is the folder of one project or
    application, not an importable package. The top folder always counts as a package.
    """

    def __init__(self, change: ChangeUnderTest) -> None:
        self._change = change
        self._tree = change.fix
        self._tests = [path for path in self._tree if path.endswith(".py") and change.is_test(path)]
        self._dependencies: dict[str, FolderDependencies] = {}
        # Maps the name of each project in the repository to its folder. If two share a name, the shallower folder wins.
        self.own_projects: dict[str, str] = {}
        for folder in reversed(self._folders_with(*PACKAGING_FILES)):
            if name := project_name(self._tree, folder):
                self.own_projects[name] = folder

    @cached_property
    def suite_roots(self) -> list[str]:
        """Return the folders of the projects whose tests should run for this change.

        Each changed file selects the nearest project above it that has tests. If no file selects a project, the result
        is the top folder, `["."]`.
        """
        tested = {self._package_of(test) for test in self._tests}
        roots = set()
        for path in (*self._change.touched_tests, *self._change.changed_source):
            candidates = [folder for folder in ancestors(path) if folder in tested]
            if candidates:
                roots.add(candidates[0])
        return sorted(roots) or ["."]

    @cached_property
    def touched_packages(self) -> list[str]:
        """Return the folders of the projects that the fix changes, and of the projects whose tests should run."""
        return sorted({*self.suite_roots, *map(self._package_of, self._change.changed_source)})

    @cached_property
    def django_sites(self) -> list[str]:
        """Return the folders that hold a Django manage.py.

        The file must mention Django, because other frameworks have a manage.py too.
        """
        folders = self._folders_with("manage.py")
        return [folder for folder in folders if b"django" in self._tree[join(folder, "manage.py")].read().lower()]

    def tests_of(self, package: str) -> list[str]:
        """Return the test files of the project in the folder `package`, without those of projects nested inside it."""
        return [test for test in self._tests if self._package_of(test) == package]

    def packages_inside(self, package: str) -> list[str]:
        """Return the folders of the other projects that are nested inside the folder `package`."""
        return sorted(folder for folder in self._packages - {".", package} if is_within(folder, package))

    def import_root(self, package: str) -> str:
        """Return the folder to put on the import path for the project in the folder `package`.

        That is its `src` subfolder if `src` holds Python files and has no `__init__.py`. Otherwise it is `package`
        itself.
        """
        source = join(package, "src")
        has_source = any(path.endswith(".py") and is_within(path, source) for path in self._tree)
        if has_source and join(source, "__init__.py") not in self._tree:
            return source
        return package

    def dependencies(self, folder: str) -> FolderDependencies:
        """Return the dependencies declared in a folder's pyproject.toml, requirements files and the like.

        The files are read once, and later calls return the same object.
        """
        if folder not in self._dependencies:
            self._dependencies[folder] = read_dependencies(self._tree, folder)
        return self._dependencies[folder]

    def dependencies_upwards(self, folder: str) -> list[FolderDependencies]:
        """Return the dependencies declared in `folder` and in each folder above it, nearest folder first."""
        return [self.dependencies(parent) for parent in ancestors(join(folder, "_"))]

    def add_metadata(self, folder: str, metadata: File) -> None:
        """Take the name and requirements of the project in `folder` from the METADATA file that its build wrote.

        This updates both `self.dependencies(folder)` and `self.own_projects`.
        """
        declared = self.dependencies(folder)
        declared.add_metadata(metadata)
        if declared.name:
            self.own_projects[declared.name] = folder

    def declared_packages(self) -> dict[str, str]:
        """Return the third-party requirements of the changed projects by name, such as `{"six": "six>=1.2"}`.

        Extras, dependency groups and the requirements of parent folders are included. A requirement with a URL is left
        out. A conditional requirement, such as `six>=1.2; python_version < "3"`, becomes just `six`.
        """
        requirements = []
        for package in self.touched_packages:
            for declared in self.dependencies_upwards(package):
                requirements += declared.all_requirements()
        by_name = {}
        for requirement in reversed(requirements):  # The first mention of a name wins.
            name = name_of(requirement)
            if "://" not in requirement and name not in self.own_projects:
                # A requirement with a marker may be meant for another Python, and so may its version.
                by_name[name] = name if ";" in requirement else requirement
        return by_name

    def lock_constraints(self) -> list[str]:
        """Return the versions in the repository's lock file as constraints, such as `six==1.16.0`.

        The nearest lock file in or above the folder `self.suite_roots[0]` is used. The list is empty if there is none.
        """
        return lock_constraints(self._tree, self.suite_roots[0])

    @cached_property
    def _packages(self) -> set[str]:
        """Return the folders of the repository's projects and applications, always including the top folder.

        Sample projects inside test folders do not count. A requirements.txt or a Pipfile marks a folder as an
        application, unless the folder is inside a project.
        """
        # A setup.py beside an __init__.py is an ordinary module.
        scripts = [folder for folder in self._folders_with("setup.py") if join(folder, "__init__.py") not in self._tree]
        projects = self._outside_tests([*self.own_projects.values(), *scripts, *self.django_sites])
        with_requirements = self._outside_tests(self._folders_with("requirements.txt", "Pipfile"))
        applications = {folder for folder in with_requirements if projects.isdisjoint(ancestors(folder))}
        return projects | applications | {"."}

    def _package_of(self, path: str) -> str:
        return next(folder for folder in ancestors(path) if folder in self._packages)

    def _outside_tests(self, folders: Iterable[str]) -> set[str]:
        return {
            folder for folder in folders if folder == "." or not self._change.is_test(join(folder, "pyproject.toml"))
        }

    def _folders_with(self, *names: str) -> list[str]:
        """Return the folders that hold a file with any of these names, shallowest first."""
        folders = {folder_of(path) for path in self._tree if path.rpartition("/")[2] in names}
        return sorted(folders, key=lambda folder: (folder != ".", folder.count("/"), folder))
