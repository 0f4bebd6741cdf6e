"""What a back end is given to start a sandbox, and what it must provide."""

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
    """All that a back end needs to start a sandbox: its runtime, its limits and the volumes to mount.

    Only an `installer` sandbox has a network and can write to volumes. It must be given no files of a repository
    except manifests and lock files.
    """

    runtime: Runtime
    limits: Limits = field(default_factory=Limits)
    volumes: Mapping[str, str] = field(default_factory=dict)  # This maps each mount point to a volume's name.
    installer: bool = False
    read_only: frozenset[str] = frozenset()  # Even an installer cannot write to these mount points.

    def can_write(self, mount_point: str) -> bool:
        """Tell whether the sandbox may write to the volume at a mount point."""
        return self.installer and mount_point not in self.read_only


class Channel(Protocol):
    """The standard input and output of the supervisor in a running sandbox."""

    def send(self, data: bytes) -> None:
        """Write all the bytes to the supervisor. Raises OSError if the sandbox is gone."""

    def receive(self) -> bytes:
        """Wait for some output from the supervisor and return it. An empty result means that the sandbox is gone."""

    def close(self) -> str:
        """End the sandbox, and return what it wrote to standard error. Any thread may call this, but only once."""


class Backend(Protocol):
    """A way of isolating commands, such as Docker. `tests/sandbox/test_conformance.py` checks each back end."""

    @property
    def name(self) -> str:
        """Return the name by which a user chooses the back end."""

    @property
    def enforces(self) -> dict[str, str]:
        """Map each limit, such as `memory`, to what enforces it: `kernel`, `supervisor` or `polled`."""

    @property
    def own_user(self) -> bool:
        """Tell whether the kernel counts a sandbox's processes apart from the host's, so that it can cap them."""

    def pythons(self) -> list[str]:
        """Return the Python versions that a sandbox can have, such as `3.12`."""

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Prepare a runtime with one of the available Python versions and these apt packages."""

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime | None:
        """Prepare a runtime from any image, adding Python if it has none. Return None if images are not supported."""

    def how_to_get(self, python: str) -> str:
        """Return advice on making a missing Python version available, to end an error message with."""

    def start(self, spec: SandboxSpec) -> Channel:
        """Start a sandbox whose first process is the supervisor, and return the channel to that process."""

    def has_volume(self, name: str) -> bool:
        """Tell whether the named volume exists."""

    def remove_volume(self, name: str) -> None:
        """Remove the named volume, if it exists."""


def version_key(python: str) -> tuple[int, ...]:
    """Turn a version such as `3.10` into numbers, so that it sorts after `3.9`."""
    return tuple(map(int, python.split(".")))
