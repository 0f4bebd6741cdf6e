"""Lists the names that a repository's libraries define and use, by scanning them in the task's own environment."""

import json
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from taskmine.core import cache
from taskmine.core.errors import MachineryError, last_error, one_line
from taskmine.core.resources import read_resource
from taskmine.core.tree import File
from taskmine.languages.run_records import StagedTree
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import TASK

# What the scanning program found in one library: a list of names for each field of `LibraryNames`.
_LibraryScan = dict[str, list[str]]

# The objects of these libraries reach code that never imports them.
_ALWAYS_SCANNED = ("builtins", "collections", "datetime", "io", "os", "re", "types", "unittest", "pytest")
# The scan imports standard modules, and importing these does something.
_NEVER_SCANNED = {"antigravity", "this", "__main__"}
# Many libraries import these tools, but only for their own tests or packaging.
_NOT_FRAMEWORKS = {"pytest", "_pytest", "setuptools", "pkg_resources"}

# The cache holds each scan under a key made from the library's files, so that environments can share it. It also holds
# that key for each environment and library, so that a known environment needs no sandbox.
_SCANS = "vocabulary"
_SCAN_KEYS = "vocabulary-keys"


@dataclass
class LibraryNames:
    """The names that a group of libraries define, and the names that they may look for in the code that uses them."""

    globals: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)
    attributes_read: set[str] = field(default_factory=set)  # from any object, which may be the repository's
    attributes_probed: set[str] = field(default_factory=set)  # with `getattr` or `hasattr`
    strings: set[str] = field(default_factory=set)  # the string literals that could be identifiers
    parameters: set[str] = field(default_factory=set)  # each as `function:parameter`
    name_patterns: set[str] = field(default_factory=set)  # the shapes of computed names, such as `clean_{}`
    imports: set[str] = field(default_factory=set)  # top-level modules

    def takes_parameter(self, function: str, parameter: str) -> bool:
        """Return whether any library has a function or class named `function` with a parameter named `parameter`."""
        return f"{function}:{parameter}" in self.parameters

    @cached_property
    def parameter_names(self) -> set[str]:
        """Return the parameter names that the scan found in the libraries' functions."""
        return {entry.partition(":")[2] for entry in self.parameters}

    @cached_property
    def callable_names(self) -> set[str]:
        """Return the names of the libraries' functions and classes that take at least one parameter."""
        return {entry.partition(":")[0] for entry in self.parameters}


@dataclass
class Vocabulary:
    """The names in the libraries that a repository uses, including the standard library.

    A twin needs them so that it does not rename anything that a library defines or looks for.
    """

    libraries: LibraryNames  # of everything that was scanned, the standard library included
    frameworks: LibraryNames  # of the third-party packages that the source imports, directly or not
    installed: set[str]  # the top-level modules that the scan found
    importers: dict[str, str]  # for a top-level module: an installed third-party package that imports it


def is_standard_library(name: str) -> bool:
    """Return whether a top-level module is part of Python's standard library."""
    return name in sys.stdlib_module_names


def read_vocabulary(
    sandbox: Sandbox, stage: StagedTree, source_imports: set[str], test_imports: set[str], used_as_values: set[str]
) -> Vocabulary:
    """Scan the installed libraries that a repository imports, and return the names in those libraries.

    `stage` describes the sandbox where the libraries are installed. Each set holds top-level module names. The tests
    import `test_imports`, and the other code imports `source_imports`. The code passes the modules in `used_as_values`
    around as objects.

    A few common libraries, such as `os`, are always scanned. So are the third-party packages that `source_imports`
    depend on. Raises MachineryError if the scan fails.
    """
    direct = {*source_imports, *test_imports, *_ALWAYS_SCANNED} - _NEVER_SCANNED
    # `_pytest` and `_datetime` hold what `pytest` and `datetime` offer.
    private = {f"_{name}" for name in direct if not name.startswith("_")}
    scans = _scan_libraries(sandbox, stage, direct | private)

    frameworks: set[str] = set()
    reached = source_imports & direct
    while new := {name for name in reached - frameworks if not is_standard_library(name)}:
        scans |= _scan_libraries(sandbox, stage, new - scans.keys())
        frameworks |= new
        reached = _merge(scans[name] for name in new).imports - _NOT_FRAMEWORKS

    libraries = _merge(scans.values())
    # Once a module is passed around, its globals are attributes of an object whose type is not known.
    libraries.members |= _merge(scans[name] for name in used_as_values & scans.keys()).globals
    return Vocabulary(
        libraries=libraries,
        frameworks=_merge(scans[name] for name in frameworks),
        installed={name for name, scan in scans.items() if scan},
        importers=_find_importers(scans),
    )


def _find_importers(scans: dict[str, _LibraryScan]) -> dict[str, str]:
    """Return a dict that maps a module's name to a third-party package that imports it, such as `idna` to `requests`.

    `scans` holds the names found in each library. If several packages import a module, the last in alphabetical order
    is given.
    """
    importers = {}
    for name in sorted(scans):
        if not is_standard_library(name):
            for imported in scans[name].get("imports", ()):
                importers[imported] = name
    return importers


def _merge(scans: Iterable[_LibraryScan]) -> LibraryNames:
    """Combine the names that were found in several libraries into one LibraryNames."""
    merged = LibraryNames()
    for scan in scans:
        for kind in fields(LibraryNames):
            getattr(merged, kind.name).update(scan.get(kind.name, ()))
    return merged


def _scan_libraries(sandbox: Sandbox, stage: StagedTree, names: Collection[str]) -> dict[str, _LibraryScan]:
    """Return the names found in each library. `names` lists the libraries' top-level modules.

    Results are cached. A library that is not yet cached is scanned in the sandbox that `stage` describes. A library
    that is not installed maps to an empty dict.
    """
    program = read_resource("perturb/inside/scan.py")
    version = cache.digest(program)
    entries = {name: cache.digest(version, stage.spec.runtime.identity, stage.spec.volumes, name) for name in names}
    scans = {name: _recall_scan(entries[name]) for name in names}
    missing = sorted(name for name in names if scans[name] is None)
    if not missing:
        return scans

    job = {
        "names": missing,
        "standard": [name for name in missing if is_standard_library(name)],
        "known": [path.name for path in (cache.root() / _SCANS).glob("*")],
        "salt": version,
    }
    for name, answer in _run_scanner(sandbox, stage, program, job).items():
        if "found" in answer:
            cache.remember(_SCANS, answer["key"], answer["found"])
        cache.remember(_SCAN_KEYS, entries[name], answer["key"])
        scans[name] = cache.recall(_SCANS, answer["key"])
    return scans


def _recall_scan(entry: str) -> Any:
    """Return the cached names of one library, or None if they are not cached.

    `entry` is a digest that identifies the library, its environment and the version of the scanning program.
    """
    key = cache.recall(_SCAN_KEYS, entry)
    return cache.recall(_SCANS, key) if key else None


def _run_scanner(sandbox: Sandbox, stage: StagedTree, program: bytes, job: object) -> Any:
    """Run `program`, the source of `scan.py`, in the sandbox that `stage` describes, and return its parsed JSON output.

    `job` is the program's input, which lists the libraries to scan. Raises MachineryError if the program fails.
    """
    with sandbox.open(stage.spec) as session:
        session.lay({"io/scan.py": File.of(program), "io/job.json": File.of(json.dumps(job).encode())})
        result = session.run(f"python {TASK}/io/scan.py {TASK}/io/job.json {TASK}/io/answer.json")
        collected = session.collect("io")
    if result.status != 0 or not collected:
        raise MachineryError(f"The environment's names cannot be listed ({one_line(last_error(result.output))}).")
    return json.loads(collected.written["io/answer.json"].read())
