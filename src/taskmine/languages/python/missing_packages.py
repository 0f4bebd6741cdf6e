"""Working out which packages to install when a build or a test run fails for lack of a module or plug-in.

A package is only proposed if the repository declares it somewhere, a declared package depends on it, or it is a
well-known test tool. A package is never installed just because its name matches an import: on a public index, that name
may belong to a stranger.
"""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatch
from functools import cached_property

from packaging.utils import canonicalize_name

from taskmine.core.tree import File, Tree
from taskmine.languages.python import run_errors
from taskmine.languages.python.choice import PythonChoice
from taskmine.languages.python.dependencies.reading import DEPENDENCY_FILES, read_dependencies
from taskmine.languages.python.dependencies.requirements import name_of
from taskmine.languages.python.layout import PythonLayout
from taskmine.languages.python.setup_builder import PythonSetupBuilder
from taskmine.languages.search import ChangeUnderTest

# Normalized import names from which the package's name cannot be worked out.
_PACKAGE_OF_MODULE = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python",
    "mysqldb": "mysqlclient",
    "pil": "pillow",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "rest-framework": "djangorestframework",
    "grpc": "grpcio",
    "google": "protobuf",
    "crypto": "pycryptodome",
    "dns": "dnspython",
    "git": "gitpython",
}
# What a package's name often adds to its import name, as in `python-dateutil`, `pyyaml` and `psycopg2-binary`.
_AFFIXES = re.compile(r"^(python-|py-?|django-|flask-|pytest-)|(-python|-?py|-binary|-headless|s)$")


class MissingPackageFinder:
    """Works out which packages would supply the modules and pytest plug-ins that error messages say are missing.

    It only proposes well-known test tools, and packages that the repository is known to use.
    """

    def __init__(self, change: ChangeUnderTest, layout: PythonLayout, builder: PythonSetupBuilder) -> None:
        self._change = change
        self._layout = layout
        self._builder = builder
        self._indirect_dependencies: set[str] | None = None

    def requirements_for(self, errors: Sequence[str], choice: PythonChoice) -> list[str]:
        """Return requirement strings for the packages that would supply what `errors` say is missing.

        `choice` holds the options of the environment in which the errors occurred.
        """
        declared = self._layout.declared_packages()
        names = run_errors.missing_tools(errors)
        for module in run_errors.missing_modules(errors):
            if name := self._package_for(module, declared, choice):
                names.append(name)
        if not names and run_errors.lacks_a_plugin(errors):
            names = [name for name in declared if name.startswith("pytest-")]
        return [declared.get(name, name) for name in names if name not in self._layout.own_projects]

    def _package_for(self, module: str, declared: Collection[str], choice: PythonChoice) -> str | None:
        """Return the name of the package that supplies a missing module, or None if no known package fits.

        `declared` holds the package names that this commit declares, and is searched first. The search stops there if
        `module` is the repository's own code. Otherwise it goes on to the packages that other commits declare, and then
        to indirect dependencies. That last step runs uv with the options in `choice`.
        """
        if name := likeliest_package(module, declared):
            return name
        if folders_with_module(self._change.fix, module):
            return None
        if name := likeliest_package(module, self._ever_declared):
            return name
        # Tests often import a package that developers have only because something else depends on it.
        if self._indirect_dependencies is None:
            self._indirect_dependencies = self._builder.resolve_all_declared(choice)
        return likeliest_package(module, self._indirect_dependencies)

    @cached_property
    def _ever_declared(self) -> set[str]:
        """Return the names of the third-party packages that are declared anywhere in the repository's history."""
        files: list[tuple[str, File]] = []
        for path, file in self._change.start.items():
            if any(fnmatch(f"/{path}", f"*/{pattern}") for pattern in DEPENDENCY_FILES):
                files.append((path, file))
        files += self._change.past_files(DEPENDENCY_FILES)

        names: set[str] = set()
        own_names = set(self._layout.own_projects)
        for path, file in files:
            # Each file is read as a tree of its own, under a name that the readers know.
            name = "requirements.txt" if path.endswith((".txt", ".in")) else path.rpartition("/")[2]
            declared = read_dependencies({name: file}, ".")
            names.update(name_of(requirement) for requirement in declared.all_requirements())
            if declared.name:
                own_names.add(declared.name)
        return names - own_names


def likeliest_package(module: str, packages: Collection[str]) -> str | None:
    """Return the name in `packages` that most likely supplies `module`, or None if no name is close.

    For example, `yaml` matches `pyyaml`, `dateutil.parser` matches `python-dateutil`, and `bs4` matches
    `beautifulsoup4`.
    """
    top = canonicalize_name(module.partition(".")[0])
    for name in (canonicalize_name(module), top, _PACKAGE_OF_MODULE.get(top)):
        if name in packages:
            return name
    stems = {top.replace("-", ""), _stem(top)}
    return min((name for name in packages if _stem(name) in stems), default=None)


def folders_with_module(tree: Tree, module: str) -> list[str]:
    """Return the folders of `tree` that hold a module's top-level package or file, shortest path first.

    For the module `calc.core`, the file `lib/calc/core.py` gives `lib`.
    """
    top = module.partition(".")[0]
    # For `calc`, this finds `lib` in both `lib/calc.py` and `lib/calc/core.py`.
    pattern = re.compile(rf"(?:(?P<folder>.*?)/)??{top}(/.*)?\.py$")
    folders = set()
    for path in tree:
        if top not in path:
            continue
        if found := pattern.match(path):
            folders.add(found["folder"] or ".")
    return sorted(folders, key=lambda folder: (len(folder), folder))


def _stem(name: str) -> str:
    return _AFFIXES.sub("", name).replace("-", "")
