"""Resolving and installing third-party packages with uv."""

import re
import shlex
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from functools import cached_property
from importlib.metadata import version

from taskmine.core import cache
from taskmine.core.resources import read_resource
from taskmine.core.tree import File, Tree
from taskmine.languages.python.releases import exceptions
from taskmine.languages.python.requirements import name_of
from taskmine.sandbox import indexes
from taskmine.sandbox.backends import ENVIRONMENT, PACKAGE_CACHE, Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess, without_credentials
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import NO_TOOL, InstallFailed, filled_once, package_cache, run_installer

_NO_DATE = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")
_MAX_UNDATED = 30


def _file(lines: Sequence[str]) -> File:
    return File.of("".join(f"{line}\n" for line in lines).encode())


def date_options(as_of: date | None, python: str, later_tools: bool = False) -> list[str]:
    if not as_of:
        return []
    options = [f"--exclude-newer={as_of + timedelta(days=1)}T00:00:00Z"]
    later = exceptions(as_of, python, later_tools)
    return options + [f"--exclude-newer-package={name}={day}T23:59:59Z" for name, day in later.items()]


def install_script(uv: str, python: str, lock: str, options: Sequence[str] = (), target: str = ENVIRONMENT) -> str:
    return (
        f"{uv} venv --quiet --allow-existing --python {python} {target} && "
        f"{shlex.join([uv, 'pip', 'install', '--no-deps', '--python', target, '-r', lock, *options])}"
    )


class Installer:
    def __init__(self, sandbox: Sandbox, runtime: Runtime, index_url: str | None, declared: tuple[str, ...]) -> None:
        self._sandbox, self._runtime = sandbox, runtime
        self._index_url, self._declared = index_url, declared
        self._uv = runtime.uv or f"{PACKAGE_CACHE}/uv-{version('uv')}/bin/uv"

    @cached_property
    def _access(self) -> RegistryAccess:
        return indexes.access(self._index_url, self._declared)

    def resolve(
        self,
        requirements: Collection[str],
        as_of: date | None,
        constraints: Collection[str] = (),
        own_names: Collection[str] = (),
        later_tools: bool = False,
        fresh: bool = False,
    ) -> tuple[tuple[str, ...], date | None]:
        """Exact pins, and the date that they really follow. Nothing called `own_names` is ever looked up."""
        if not requirements:
            return (), as_of
        files = {
            "io/requirements.in": _file(sorted(set(requirements))),
            "io/constraints.txt": _file(sorted(set(constraints))),
            "io/overrides.txt": _file([f"{name} ; sys_platform == 'never'" for name in sorted(own_names)]),
        }
        options = date_options(as_of, self._runtime.python, later_tools)
        inputs = [file.oid for file in files.values()]
        key = cache.digest(self._runtime.identity, inputs, options or date.today(), self._access.indexes)
        with cache.lock(key):
            if fresh or not (known := cache.recall("resolutions", key)):
                known = self._compile_dated(files, options, ["--refresh"] * fresh)
                cache.remember("resolutions", key, known)
        return tuple(known["pins"]), as_of if known["dated"] else None

    def _compile_dated(self, files: Tree, dates: list[str], options: list[str]) -> dict[str, object]:
        """A private index may have no upload dates. Only its packages go without, unless it serves everything."""
        undated: set[str] = set()
        while True:
            exempt = [f"--exclude-newer-package={name}=false" for name in sorted(undated)]
            try:
                return {"pins": self._compile(files, [*dates, *exempt, *options]), "dated": bool(dates)}
            except InstallFailed as failure:
                names = set(map(name_of, _NO_DATE.findall(str(failure))))
                if not dates or not names:
                    raise
            if names <= undated or names & {"pytest", "setuptools"} or len(undated) > _MAX_UNDATED:
                dates, undated = [], set()
            else:
                undated |= names

    def _compile(self, files: Tree, options: list[str]) -> list[str]:
        command = [
            self._uv,
            "pip",
            "compile",
            "requirements.in",
            "-c",
            "constraints.txt",
            "--overrides",
            "overrides.txt",
        ]
        command += ["--python", self._runtime.executable, "--no-header", "--no-annotate", "-o", "pins.txt", *options]
        written = self._run(shlex.join(command), files, {})
        return [without_credentials(line) for line in written["io/pins.txt"].text().splitlines() if line]

    def install(self, pins: Sequence[str], as_of: date | None) -> str:
        """The name of a volume that holds exactly these packages. It is built once, and recorded last."""
        name = cache.digest(
            self._runtime.identity, pins, read_resource("languages/python/inside/finish_environment.py")
        )

        def fill() -> None:
            # The date only picks the build tools of packages that have no wheel; the pins themselves are exempt.
            dated = date_options(as_of, self._runtime.python)
            exempt = [f"--exclude-newer-package={name_of(pin)}=false" for pin in pins] if dated else []
            try:
                self._install(name, pins, dated + exempt)
            except InstallFailed as error:
                if not dated or "Failed to build" not in str(error):
                    raise
                self._sandbox.backend.remove_volume(name)
                self._install(name, pins, [])

        return filled_once(self._sandbox, name, fill)

    def _install(self, name: str, pins: Sequence[str], options: list[str]) -> None:
        files = {
            "io/pins.txt": _file(pins),
            "io/finish.py": File.of(read_resource("languages/python/inside/finish_environment.py")),
        }
        script = install_script(self._uv, self._runtime.executable, "pins.txt", options)
        self._run(
            f"{script} && {ENVIRONMENT}/bin/python finish.py {PACKAGE_CACHE}/bytecode", files, {ENVIRONMENT: name}
        )

    def _get_uv(self) -> str:
        """An image has no uv, and the host's may be for another platform, so it comes from the index, once."""
        if self._runtime.uv:
            return ""
        folder = self._uv.removesuffix("/bin/uv")
        return (
            f"if [ ! -x {self._uv} ]; then new=$(mktemp -d -p {PACKAGE_CACHE}) && "
            f"{self._runtime.executable} -m venv /tmp/pip && /tmp/pip/bin/pip install -q --no-cache-dir "
            f"--ignore-requires-python --only-binary :all: --target $new uv=={version('uv')} || exit {NO_TOOL}; "
            f"mv -T $new {folder} || rm -rf $new; fi; "
        )

    def _run(self, script: str, files: Tree, volumes: dict[str, str]) -> Tree:
        variables = {"UV_CACHE_DIR": f"{PACKAGE_CACHE}/uv", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
        variables |= {"UV_NO_CONFIG": "1", "UV_NO_WRAP": "1", "NO_COLOR": "1"}
        step = Step(self._get_uv() + script, variables, files)
        return run_installer(self._sandbox, self._runtime, step, self._access, volumes | package_cache(self._runtime))
