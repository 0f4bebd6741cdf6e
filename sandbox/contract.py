"""The interface that each sandbox back end (Docker, bubblewrap or a cluster) implements, and the types that it uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from taskmine.core.settings import Limits


@dataclass(frozen=True)
class Runtime:
    """The operating system and the Python interpreter that a sandbox starts with."""

    python: str  # This is a minor version, such as `3.12`.
    executable: str
    identity: str  # This changes whenever packages that were built for the runtime might no longer work.
    platform: str
    image: str | None = None  # This is the digest of the base image, if the back end uses images.
    uv: str | None = None  # This is the path of uv in the sandbox, if the back end supplies uv.
    variables: tuple[tuple[str, str], ...] = ()  # These are the environment variables that a user's own image sets.


@dataclass(frozen=True)
class SandboxSpec:
    """A description of a sandbox to start: its runtime, its resource limits, and the volumes to mount.

    A volume is a cached folder that outlives the sandbox.

    Set `installer` for a sandbox that installs packages. Only an installer has a network and can write to volumes. Give
    an installer no repository files except dependency lists, such as `package.json` and lock files.
    """

    runtime: Runtime
    limits: Limits = field(default_factory=Limits)
    volumes: Mapping[str, str] = field(default_factory=dict)  # This maps each mount point to a volume's name.
    installer: bool = False
    read_only: frozenset[str] = frozenset()  # Even an installer cannot write to these mount points.

    def can_write(self, mount_point: str) -> bool:
        """Tell whether the sandbox may write to the folder that is mounted at `mount_point`.

        Writing is allowed only if the sandbox is for installing packages, and `mount_point` is not in `read_only`.
        """
        return self.installer and mount_point not in self.read_only


class Channel(Protocol):
    """A connection to the standard input and output of a running sandbox's first process."""

    def send(self, data: bytes) -> None:
        """Write all of `data` to the sandbox's standard input. Raises OSError if the sandbox is gone."""

    def receive(self) -> bytes:
        """Wait for the next bytes on the sandbox's standard output, and return them, or b"" if the sandbox is gone."""

    def close(self) -> str:
        """End the sandbox, and return what it wrote to standard error. Any thread may call this, but only once."""


class Backend(Protocol):
    """The interface of a tool that makes sandboxes, such as Docker or bubblewrap.

    `tests/sandbox/test_conformance.py` checks that each implementation behaves as it should.
    """

    @property
    def name(self) -> str:
        """Return the name by which a user chooses the back end."""

    @property
    def enforces(self) -> dict[str, str]:
        """Return a dict that says how each resource limit is enforced, as in `{"disk": "kernel"}`.

        `kernel` means that Linux enforces the limit. `supervisor` means that taskmine's own process in the sandbox
        does. `polled` means that the same process only checks the usage at intervals.
        """

    @property
    def own_user(self) -> bool:
        """Tell whether the kernel counts a sandbox's processes separately from the host user's other processes.

        If it does, `RLIMIT_NPROC` can be used to cap the number of processes in the sandbox.
        """

    def pythons(self) -> list[str]:
        """Return the Python versions that a sandbox can have, such as `3.12`."""

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Prepare the Python version `python` for sandboxes, and return its `Runtime`.

        The version must be one that `pythons` returns. `system_packages` lists apt packages to install, but only Docker
        installs any.
        """

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime | None:
        """Prepare the Docker image `image` for sandboxes, and return its `Runtime`.

        The apt packages in `system_packages` are added, and so is Python if the image has none. Return None if this
        back end cannot run Docker images.
        """

    def how_to_get(self, python: str) -> str:
        """Return advice on how to get a missing Python version, worded as the last clause of an error message."""

    def start(self, spec: SandboxSpec) -> Channel:
        """Start a sandbox as `spec` describes, and return a connection to its standard input and output.

        The sandbox must run the supervisor (`inside/supervisor.py`) as its first process.
        """

    def has_volume(self, name: str) -> bool:
        """Tell whether the volume (a cached folder that sandboxes mount) with this name exists."""

    def remove_volume(self, name: str) -> None:
        """Delete the volume (a cached folder that sandboxes mount) with this name, if it exists."""


def version_key(python: str) -> tuple[int, ...]:
    """Turn a version such as `3.10` into numbers, so that it sorts after `3.9`."""
    return tuple(map(int, python.split(".")))
