"""Isolation back ends. A back end only has to start the supervisor in isolation and connect us to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from taskmine.core.settings import Limits

TASK = "/task"
REPO = f"{TASK}/repo"
ENVIRONMENT = "/opt/environment"
PACKAGE_CACHE = "/opt/package-cache"
SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
NOBODY = 65534


@dataclass(frozen=True)
class Runtime:
    """The operating system and interpreter that a sandbox starts with."""

    python: str
    executable: str
    identity: str  # differs whenever what was built for this runtime might no longer work
    platform: str
    image: str | None = None  # the base image, by digest
    uv: str | None = None  # where the back end supplies uv itself
    variables: tuple[tuple[str, str], ...] = ()  # those that an image of the user's own sets


@dataclass(frozen=True)
class SandboxSpec:
    runtime: Runtime
    limits: Limits = field(default_factory=Limits)
    volumes: Mapping[str, str] = field(default_factory=dict)  # path inside: volume name
    # An installer has the network and may write to its volumes. Of a repository it only gets manifests.
    installer: bool = False
    read_only: frozenset[str] = frozenset()  # the paths of the volumes that even an installer may not write

    def writes(self, path: str) -> bool:
        return self.installer and path not in self.read_only


class Channel(Protocol):
    """The supervisor's standard input and output."""

    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Some bytes, or none once the sandbox is gone."""

    def close(self) -> str:
        """End the sandbox, from any thread. Gives what it wrote to standard error."""


class Backend(Protocol):
    name: str
    enforces: dict[str, str]  # each limit, and what enforces it
    own_user: bool  # whether the kernel counts a sandbox's processes apart from the host's

    def pythons(self) -> list[str]:
        """The interpreter versions that can be had, such as `3.12`."""

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime: ...

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime | None:
        """On any image, to which Python is added if need be. None if this back end has no images."""

    def how_to_get(self, python: str) -> str:
        """The cure for a missing interpreter."""

    def start(self, spec: SandboxSpec) -> Channel: ...

    def has_volume(self, name: str) -> bool: ...

    def remove_volume(self, name: str) -> None: ...


def version_key(python: str) -> tuple[int, ...]:
    return tuple(map(int, python.split(".")))
