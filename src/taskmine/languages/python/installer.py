"""Resolving and installing third-party Python packages with uv, inside a sandbox."""

import shlex
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from functools import cached_property
from importlib.metadata import version
from typing import NamedTuple, TypedDict

from taskmine.core import cache
from taskmine.core.resources import read_resource
from taskmine.core.tree import File, Tree
from taskmine.languages.python.dependencies.requirements import name_of
from taskmine.languages.python.installer_errors import undated_packages
from taskmine.languages.python.releases import later_dates
from taskmine.sandbox import indexes
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess, without_credentials
from taskmine.sandbox.paths import ENVIRONMENT, PACKAGE_CACHE
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import INSTALLER_MISSING, InstallFailed, ensure_volume, package_cache, run_installer

_FINISHING_PROGRAM = "languages/python/inside/finish_environment.py"
_MAX_UNDATED_PACKAGES = 30
_UV_VARIABLES = {
    "UV_CACHE_DIR": f"{PACKAGE_CACHE}/uv",
    "UV_LINK_MODE": "copy",
    "UV_PYTHON_DOWNLOADS": "never",
    "UV_NO_CONFIG": "1",
    "UV_NO_WRAP": "1",
    "NO_COLOR": "1",
}


class ResolvedPins(NamedTuple):
    """The result of resolving requirements: a pin such as `six==1.16.0` for each package, indirect ones included."""

    pins: tuple[str, ...]
    as_of: date | None  # releases after this day were left out; None if the newest releases were taken


class _CachedPins(TypedDict):
    """The exact package versions that uv chose for a set of requirements, in the form that is cached on disk."""

    pins: list[str]
    dated: bool  # whether releases after a given date were left out


def install_script(uv: str, python: str, lock: str, options: Sequence[str] = (), target: str = ENVIRONMENT) -> str:
    """Return a shell command that makes a virtual environment at `target`, with exactly the packages in a lock file.

    `uv` and `python` are the executables to use, and `lock` is the path of a file with a pinned requirement on each
    line. `options` are passed to `uv pip install`.
    """
    create = f"{uv} venv --quiet --allow-existing --python {python} {target}"
    install = shlex.join([uv, "pip", "install", "--no-deps", "--python", target, "-r", lock, *options])
    return f"{create} && {install}"


class Installer:
    """Chooses versions of Python packages and installs them, for one interpreter. Both steps are cached.

    `index_url` is the package index that the user's settings name, if any. `declared_indexes` are the private indexes
    that the repository names.
    """

    def __init__(
        self, sandbox: Sandbox, runtime: Runtime, index_url: str | None, declared_indexes: tuple[str, ...]
    ) -> None:
        self._sandbox = sandbox
        self._runtime = runtime
        self._index_url = index_url
        self._declared_indexes = declared_indexes
        self._uv = runtime.uv or f"{PACKAGE_CACHE}/uv-{version('uv')}/bin/uv"

    def resolve(
        self,
        requirements: Collection[str],
        as_of: date | None,
        constraints: Collection[str] = (),
        excluded: Collection[str] = (),
        later_tools: bool = False,
        fresh: bool = False,
    ) -> ResolvedPins:
        """Choose an exact version for each requirement and each of its dependencies.

        Releases made after `as_of` are ignored, unless `as_of` is None or the package index gives no upload dates.
        `later_tools` allows a pytest that is two years newer. Packages in `excluded` are left out, even as dependencies
        of other packages.

        Results are cached. `fresh` bypasses both this cache and uv's cache. Raises InstallFailed.
        """
        if not requirements:
            return ResolvedPins((), as_of)
        files = {
            "io/requirements.in": _file_of_lines(sorted(set(requirements))),
            "io/constraints.txt": _file_of_lines(sorted(set(constraints))),
            "io/overrides.txt": _file_of_lines([f"{name} ; sys_platform == 'never'" for name in sorted(excluded)]),
        }
        date_options = _date_options(as_of, self._runtime.python, later_tools)
        inputs = [file.oid for file in files.values()]
        # Versions that were chosen without a date limit are reused for today only.
        key = cache.digest(self._runtime.identity, inputs, date_options or date.today(), self._access.indexes)
        with cache.lock(key):
            resolved: _CachedPins | None = None if fresh else cache.recall("resolutions", key)
            if not resolved:
                resolved = self._compile_by_date(files, date_options, ["--refresh"] if fresh else [])
                cache.remember("resolutions", key, resolved)
        return ResolvedPins(tuple(resolved["pins"]), as_of if resolved["dated"] else None)

    def install(self, pins: Sequence[str], as_of: date | None) -> str:
        """Install exactly the packages in `pins`, and return the name of their volume.

        A volume is a cached folder that sandboxes mount, and an existing volume is reused. A package with no wheel is
        built with the build tools of the date `as_of`, or failing that with today's tools. Raises InstallFailed.
        """
        volume = cache.digest(self._runtime.identity, pins, read_resource(_FINISHING_PROGRAM))

        def fill() -> None:
            options = _date_options(as_of, self._runtime.python)
            if options:
                options += [_exempt_from_date(name_of(pin)) for pin in pins]
            try:
                self._install_into(volume, pins, options)
            except InstallFailed as failure:
                if not options or "Failed to build" not in str(failure):
                    raise
                # Today's build tools may succeed where those of the date failed.
                self._sandbox.backend.remove_volume(volume)
                self._install_into(volume, pins, [])

        return ensure_volume(self._sandbox, volume, fill)

    @cached_property
    def _access(self) -> RegistryAccess:
        return indexes.python_index_access(self._index_url, self._declared_indexes)

    def _compile_by_date(self, files: Tree, date_options: list[str], other_options: list[str]) -> _CachedPins:
        """Run `uv pip compile` on `files`, leaving out releases made after a cut-off date wherever possible.

        `date_options` are the uv options that set the date. A private index may give no upload dates, so packages
        without dates are exempt. If the whole index seems to lack dates, no cut-off applies and the result's `dated` is
        False.
        """
        exempt: set[str] = set()
        while date_options:
            options = [*date_options, *map(_exempt_from_date, sorted(exempt)), *other_options]
            try:
                return _CachedPins(pins=self._compile(files, options), dated=True)
            except InstallFailed as failure:
                undated = undated_packages(str(failure))
                if not undated:
                    raise
            if undated <= exempt or undated & {"pytest", "setuptools"} or len(exempt) > _MAX_UNDATED_PACKAGES:
                break
            exempt |= undated
        return _CachedPins(pins=self._compile(files, other_options), dated=False)

    def _compile(self, files: Tree, options: list[str]) -> list[str]:
        """Run `uv pip compile`, and return the pinned requirements that it prints, with any credentials removed.

        `files` holds its input: requirements.in, constraints.txt and overrides.txt, all in `io/`.
        """
        command = [self._uv, "pip", "compile", "requirements.in"]
        command += ["-c", "constraints.txt", "--overrides", "overrides.txt", "--python", self._runtime.executable]
        command += ["--no-header", "--no-annotate", "-o", "pins.txt", *options]
        written = self._run(shlex.join(command), files, {})
        return [without_credentials(line) for line in written["io/pins.txt"].text().splitlines() if line]

    def _install_into(self, volume: str, pins: Sequence[str], options: list[str]) -> None:
        files = {"io/pins.txt": _file_of_lines(pins), "io/finish.py": File.of(read_resource(_FINISHING_PROGRAM))}
        install = install_script(self._uv, self._runtime.executable, "pins.txt", options)
        finish = f"{ENVIRONMENT}/bin/python finish.py {PACKAGE_CACHE}/bytecode"
        self._run(f"{install} && {finish}", files, {ENVIRONMENT: volume})

    def _run(self, script: str, files: Tree, volumes: dict[str, str]) -> Tree:
        """Run a shell script in a sandbox that has uv and can reach the package indexes, and return the files it wrote.

        `files` are copied in first. `volumes` maps each mount path to the name of a cached folder to mount there.
        Raises InstallFailed if the script fails.
        """
        step = Step(self._script_to_fetch_uv() + script, _UV_VARIABLES, files)
        return run_installer(self._sandbox, self._runtime, step, self._access, volumes | package_cache(self._runtime))

    def _script_to_fetch_uv(self) -> str:
        """Return shell commands that download uv into the package cache, unless it is there already.

        The result is "" if the sandbox has uv of its own. A container image has none, and the host's uv may be built
        for another platform, so uv is downloaded from the package index.
        """
        if self._runtime.uv:
            return ""
        folder = self._uv.removesuffix("/bin/uv")
        return (
            f"if [ ! -x {self._uv} ]; then new=$(mktemp -d -p {PACKAGE_CACHE}) && "
            f"{self._runtime.executable} -m venv /tmp/pip && /tmp/pip/bin/pip install -q --no-cache-dir "
            f"--ignore-requires-python --only-binary :all: --target $new uv=={version('uv')} "
            f"|| exit {INSTALLER_MISSING}; "
            f"mv -T $new {folder} || rm -rf $new; fi; "
        )


def _date_options(as_of: date | None, python: str, later_tools: bool = False) -> list[str]:
    """Return the uv options that leave out releases made after `as_of`, or an empty list if `as_of` is None.

    Tools such as pytest and setuptools may get a later cut-off date. `later_dates` decides that from the Python version
    `python` and from `later_tools`.
    """
    if not as_of:
        return []
    options = [f"--exclude-newer={as_of + timedelta(days=1)}T00:00:00Z"]
    for name, day in later_dates(as_of, python, later_tools).items():
        options.append(f"--exclude-newer-package={name}={day}T23:59:59Z")
    return options


def _exempt_from_date(package: str) -> str:
    return f"--exclude-newer-package={package}=false"


def _file_of_lines(lines: Sequence[str]) -> File:
    return File.of("".join(f"{line}\n" for line in lines).encode())
