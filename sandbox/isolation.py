"""Choosing between Docker and bubblewrap, and opening sandboxes with the one that is chosen."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path

from taskmine.core.errors import InputError, MachineryError
from taskmine.sandbox.backends.images import USUAL_PYTHON
from taskmine.sandbox.contract import Backend, Runtime, SandboxSpec, version_key
from taskmine.sandbox.session import Session
from taskmine.sandbox.volume_usage import record_use

log = logging.getLogger("taskmine")


def docker_may_answer() -> bool:
    """Tell whether this machine shows any sign of a Docker engine, without connecting to one.

    Importing Docker's SDK takes a tenth of a second, which a machine with no engine need not spend.
    """
    if os.environ.get("DOCKER_HOST"):
        return True
    config_folder = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    return os.path.exists("/var/run/docker.sock") or os.path.exists(config_folder / "contexts")


def _load_docker(image: str | None, private: Sequence[Path]) -> Backend:
    if not docker_may_answer():
        raise MachineryError("No Docker engine answers; start one, or set DOCKER_HOST.")
    from taskmine.sandbox.backends.docker_backend import Docker

    return Docker(image)


def _load_bubblewrap(image: str | None, private: Sequence[Path]) -> Backend:
    from taskmine.sandbox.backends.bubblewrap import Bubblewrap

    return Bubblewrap(private)


# Each function takes the arguments of `Sandbox.choose`, and raises MachineryError if its back end cannot be used here.
# It imports its back end only when called, so that a command does not pay for libraries that it does not use.
BACKENDS: dict[str, Callable[[str | None, Sequence[Path]], Backend]] = {
    "docker": _load_docker,
    "bubblewrap": _load_bubblewrap,
}


def _default_backend(image: str | None, private: Sequence[Path]) -> Backend:
    """Return Docker if it can be used and otherwise bubblewrap. Raises MachineryError if neither can."""
    try:
        return _load_docker(image, private)
    except MachineryError as error:
        # The advice after the semicolon is dropped, because Docker is not needed if bubblewrap works.
        why_not_docker = str(error).rpartition(";")[0]
    try:
        backend = _load_bubblewrap(image, private)
    except MachineryError as error:
        raise MachineryError(f"{why_not_docker}, and {error}") from None
    log.info("%s, so bubblewrap is the sandbox.", why_not_docker)
    return backend


class Sandbox:
    """A factory that starts sandboxes with one back end, such as Docker or bubblewrap.

    Despite the name, this is not a running sandbox. Each call of `open` starts a sandbox, and `abort` ends them all.
    """

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._sessions: weakref.WeakSet[Session] = weakref.WeakSet()
        self._lock = threading.Lock()
        self._aborted = False

    @classmethod
    def choose(cls, name: str | None = None, image: str | None = None, private: Sequence[Path] = ()) -> "Sandbox":
        """Return a `Sandbox` that uses the back end called `name`: `docker` or `bubblewrap`.

        With no name, Docker is used if it works here, and otherwise bubblewrap. `image` is Docker's base image, and
        `private` lists host folders that no sandbox may see. Raises InputError for an unknown name, and MachineryError
        if the back end cannot be used on this machine.
        """
        if not name:
            return cls(_default_backend(image, private))
        if name not in BACKENDS:
            raise InputError(f"There is no sandbox called {name!r}; choose {' or '.join(BACKENDS)}.")
        return cls(BACKENDS[name](image, private))

    @property
    def machine(self) -> str:
        """Return the id of the machine that runs the sandboxes: "" for this machine, or else a cluster worker's id."""
        return ""

    @property
    def cpus(self) -> int:
        """Return the number of processors of the machine on which the sandboxes run."""
        return os.cpu_count() or 1

    def usual_python(self) -> str:
        """Return the Python version to use when a sandbox needs Python only to run taskmine's own programs.

        That is `USUAL_PYTHON` if it is available, and otherwise the newest available version.
        """
        pythons = self.backend.pythons()
        return USUAL_PYTHON if USUAL_PYTHON in pythons else max(pythons, key=version_key)

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Prepare the Python version `python` for sandboxes, and return its `Runtime`.

        `system_packages` lists apt packages to install, but only Docker installs any. Raises MachineryError if the
        Python version is not available.
        """
        if python not in self.backend.pythons():
            raise MachineryError(f"Python {python} is needed but cannot be had; {self.backend.how_to_get(python)}.")
        return self.backend.runtime(python, system_packages)

    def open(self, spec: SandboxSpec) -> Session:
        """Start a sandbox, and return the `Session` that controls it. The caller must close the session.

        The cached folders that `spec` mounts are marked as just used. If `abort` has been called, the session is
        returned already closed.
        """
        record_use(spec.volumes.values())
        session = Session(self.backend, spec)
        with self._lock:
            self._sessions.add(session)
        if self._aborted:
            session.close()
        return session

    def abort(self) -> None:
        """End every sandbox that this object has opened, and any that it opens later.

        Call this when taskmine is interrupted, so that the jobs which are using the sandboxes return at once.
        """
        with self._lock:
            self._aborted = True
            sessions = list(self._sessions)
        for session in sessions:
            session.close()
