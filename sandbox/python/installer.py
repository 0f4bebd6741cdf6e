"""Resolving and installing third-party packages with uv: the only sandboxes that have a network."""

import re
import shlex
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from functools import cached_property
from importlib.metadata import version
from weakref import WeakKeyDictionary

from sandbox.backends import ENVIRONMENT, PACKAGE_CACHE, TASK, Runtime, Spec
from sandbox.inside import source
from sandbox.isolation import Sandbox
from sandbox.python import indexes
from sandbox.python.releases import exceptions
from sandbox.python.requirements import name_of
from sandbox.tree import File, Tree
from workspace import cache
from workspace.errors import MachineryError, one_line
from workspace.settings import Limits

_LIMITS = Limits(run_seconds=3600, memory_mb=16384, disk_mb=16384)
_UNREACHABLE = re.compile(
    r"Failed to fetch|error sending request|Request failed after|\b40[13] (Unauthorized|Forbidden)|"
    r"lack of valid authentication|invalid peer certificate|No space left"
)
_NO_DATE = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")
_MAX_UNDATED = 30
# Compiling in vain is slow, so one command does it once. The next may find the missing compiler installed.
_failures: WeakKeyDictionary[Sandbox, dict[str, str]] = WeakKeyDictionary()


class InstallFailed(Exception):
    """These requirements cannot be met. The message is the tool's own."""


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
    def _access(self) -> indexes.Access:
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
        return [indexes.without_credentials(line) for line in written["io/pins.txt"].text().splitlines() if line]

    def install(self, pins: Sequence[str], as_of: date | None) -> str:
        """The name of a volume that holds exactly these packages. It is built once, and recorded last."""
        backend = self._sandbox.backend
        name = cache.digest(self._runtime.identity, pins, source("finish_environment.py"))
        with cache.lock(name):
            if cache.recall("installed", name) and backend.has_volume(name):
                return name
            if failure := _failures.setdefault(self._sandbox, {}).get(name):
                raise InstallFailed(failure)
            cache.forget("installed", name)
            # The date only picks the build tools of packages that have no wheel; the pins themselves are exempt.
            dated = date_options(as_of, self._runtime.python)
            exempt = [f"--exclude-newer-package={name_of(pin)}=false" for pin in pins] if dated else []
            try:
                self._install(name, pins, dated + exempt)
            except InstallFailed as error:
                _failures[self._sandbox][name] = str(error)
                if not dated or "Failed to build" not in str(error):
                    raise
                self._install(name, pins, [])
            cache.remember("installed", name, True)
        return name

    def _install(self, name: str, pins: Sequence[str], options: list[str]) -> None:
        self._sandbox.backend.remove_volume(name)
        files = {"io/pins.txt": _file(pins), "io/finish.py": File.of(source("finish_environment.py"))}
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
            f"--ignore-requires-python --only-binary :all: --target $new uv=={version('uv')} || exit 97; "
            f"mv -T $new {folder} || rm -rf $new; fi; "
        )

    def _run(self, script: str, files: Tree, volumes: dict[str, str]) -> Tree:
        volumes = {**volumes, PACKAGE_CACHE: f"packages-{self._runtime.platform.replace('/', '-')}"}
        variables = {"UV_CACHE_DIR": f"{PACKAGE_CACHE}/uv", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
        variables |= {"UV_NO_CONFIG": "1", "UV_NO_WRAP": "1", "NO_COLOR": "1", **self._access.variables}
        with self._sandbox.open(Spec(self._runtime, _LIMITS, volumes, installer=True)) as session:
            session.lay({**files, **self._access.files})
            done = session.run(f"cd {TASK}/io; {self._get_uv()}{script}", variables)
            if done.status == 0 and (collected := session.collect("io")):
                return collected.written
        output = self._access.scrub(done.output)
        if done.status == 97:
            cure = "check that the image has Python's venv module and that the index has uv"
            raise MachineryError(f"uv could not be installed in the image ({one_line(output[-250:])}); {cure}.")
        if done.stopped:
            raise MachineryError(f"Installing packages hit the {done.stopped} limit; try again.")
        if _UNREACHABLE.search(output):
            cure = "check the network, `index_url`, the login in ~/.netrc and SSL_CERT_FILE"
            raise MachineryError(f"Packages could not be fetched ({one_line(output[-400:], 400)}); {cure}.")
        raise InstallFailed(output)
