"""Choosing a back end, and keeping track of the sandboxes that it has open."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from taskmine.core import cache
from taskmine.core.errors import InputError, MachineryError
from taskmine.sandbox.backends import Backend, Runtime, SandboxSpec, version_key
from taskmine.sandbox.backends.images import USUAL_PYTHON
from taskmine.sandbox.session import Session

log = logging.getLogger("taskmine")


def docker_may_answer() -> bool:
    """Importing the SDK takes a tenth of a second, which a machine with no sign of an engine need not pay."""
    signs = (Path("/var/run/docker.sock"), Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "contexts"))
    return bool(os.environ.get("DOCKER_HOST")) or any(map(os.path.exists, signs))


def _docker(image: str | None, private: Sequence[Path]) -> Backend:
    if not docker_may_answer():
        raise MachineryError("No Docker engine answers; start one, or set DOCKER_HOST.")
    from taskmine.sandbox.backends.docker_engine import Docker

    return Docker(image)


def _bubblewrap(image: str | None, private: Sequence[Path]) -> Backend:
    from taskmine.sandbox.backends.bubblewrap import Bubblewrap

    return Bubblewrap(private)


BACKENDS: dict[str, Callable[[str | None, Sequence[Path]], Backend]] = {"docker": _docker, "bubblewrap": _bubblewrap}


def note_use(spec: SandboxSpec) -> None:
    """A full cache lets go of the volumes that were used longest ago."""
    for name in spec.volumes.values():
        cache.remember("used", name, True)


class Sandbox:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._sessions: weakref.WeakSet[Session] = weakref.WeakSet()
        self._lock = threading.Lock()
        self._aborted = False

    @property
    def machine(self) -> str:
        """Whose volumes the back end has, if not this machine's."""
        return ""

    @property
    def cpus(self) -> int:
        return os.cpu_count() or 1

    @classmethod
    def choose(cls, name: str | None = None, image: str | None = None, private: Sequence[Path] = ()) -> "Sandbox":
        """The named back end; with no name, Docker if it can be used and otherwise bubblewrap."""
        if name:
            if name not in BACKENDS:
                raise InputError(f"There is no sandbox called {name!r}; choose {' or '.join(BACKENDS)}.")
            return cls(BACKENDS[name](image, private))
        try:
            return cls(_docker(image, private))
        except MachineryError as no_docker:
            why = str(no_docker).rpartition(";")[0]
            try:
                backend = _bubblewrap(image, private)
            except MachineryError as no_bubblewrap:
                raise MachineryError(f"{why}, and {no_bubblewrap}") from None
            log.info("%s, so bubblewrap is the sandbox.", why)
            return cls(backend)

    def usual_python(self) -> str:
        pythons = self.backend.pythons()
        return USUAL_PYTHON if USUAL_PYTHON in pythons else max(pythons, key=version_key)

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        if python not in self.backend.pythons():
            raise MachineryError(f"Python {python} is needed but cannot be had; {self.backend.how_to_get(python)}.")
        return self.backend.runtime(python, system_packages)

    def open(self, spec: SandboxSpec) -> Session:
        note_use(spec)
        session = Session(self.backend, spec)
        with self._lock:
            self._sessions.add(session)
        if self._aborted:
            session.close()
        return session

    def abort(self) -> None:
        """End every open session and refuse new ones, so that interrupted workers return at once."""
        with self._lock:
            self._aborted = True
            sessions = list(self._sessions)
        for session in sessions:
            session.close()
