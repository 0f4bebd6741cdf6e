"""The back end that makes sandboxes with Docker.

It mounts none of the host's folders and assumes nothing about the host, so the Docker engine may run in a virtual
machine.
"""

import threading
from contextlib import suppress

from docker.errors import DockerException, NotFound
from docker.types import HostConfig, LogConfig, Mount

from taskmine.core.errors import MachineryError
from taskmine.sandbox.backends.docker_channel import DockerChannel
from taskmine.sandbox.backends.docker_engine import (
    cache_label,
    connect,
    engine_errors,
    engine_volume_name,
    remove_containers,
)
from taskmine.sandbox.backends.docker_images import DockerImages, image_digest, image_variables
from taskmine.sandbox.backends.images import ADD_PYTHON, DEFAULT_IMAGE, system_steps
from taskmine.sandbox.backends.supervisor_command import supervisor_command
from taskmine.sandbox.contract import Runtime, SandboxSpec
from taskmine.sandbox.paths import NOBODY, SCRATCH, TASK


class Docker:
    """The back end that runs each sandbox in a container, and keeps packages in Docker volumes."""

    name = "docker"
    own_user = False

    def __init__(self, image: str | None = None) -> None:
        """Connect to the Docker engine, and find out which Python versions the base image offers.

        `image` names the image that sandboxes are built on, and None means the official `python` images. Raises
        MachineryError if the engine does not answer or the image is not available.
        """
        self._client = connect()
        self._images = DockerImages(self._client, image or DEFAULT_IMAGE)
        self._labels = {"taskmine": cache_label()}
        self._lock = threading.Lock()
        self._runtimes: dict[tuple[str, ...], Runtime] = {}
        with engine_errors("describe itself"):
            info = self._client.info()
        self._platform = f"{info['OSType']}/{info['Architecture']}"
        self.enforces = {
            "time": "supervisor",
            "output": "supervisor",
            "disk": "kernel",
            "memory": "kernel" if info.get("MemoryLimit") else "polled",
            "processes": "kernel" if info.get("PidsLimit") else "polled",
        }
        self._pythons = self._images.available_pythons()

    def pythons(self) -> list[str]:
        """Return the Python versions, such as `3.12`, that a Docker sandbox can have."""
        return self._pythons

    def how_to_get(self, python: str) -> str:
        """Return advice on getting a Python version that the base image lacks."""
        return f"set `image` to one with python{python} on its PATH"

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        """Prepare a Docker image with this Python version and these apt packages, and return its `Runtime`.

        The image is built from the base image on first use. Raises MachineryError if the base image lacks the version.
        """
        key = (python, *system_packages)
        with self._lock:
            if key not in self._runtimes:
                base = self._images.get(self._images.base_name(python))
                executable = self._images.interpreters(str(base.id)).get(python)
                if not executable:
                    raise MachineryError(f"The base image lacks Python {python}; {self.how_to_get(python)}.")
                image_id = self._images.build(base, system_steps(executable, system_packages))
                self._runtimes[key] = Runtime(python, executable, image_id, self._platform, image_digest(base))
            return self._runtimes[key]

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime:
        """Build a Docker image from `image` and the apt packages in `system_packages`, and return its `Runtime`.

        Python is installed if `image` has none. The `Runtime` names the image's newest Python. The site-packages
        folders of `python3` are deleted, because they could hold a release of the project under test.
        """
        key = (image, *system_packages)
        with self._lock:
            if key not in self._runtimes:
                base = self._images.get(image)
                image_id = self._images.build(base, [*ADD_PYTHON, *system_steps("python3", system_packages)])
                newest, executable = list(self._images.interpreters(image_id).items())[-1]
                self._runtimes[key] = Runtime(
                    newest, executable, image_id, self._platform, image_digest(base), variables=image_variables(base)
                )
            return self._runtimes[key]

    def start(self, spec: SandboxSpec) -> DockerChannel:
        """Start a container as `spec` describes, and return a connection to its standard input and output.

        The container runs the supervisor, taskmine's program that writes files and runs commands on request.
        """
        api = self._client.api
        with engine_errors("start a container"):
            if spec.installer:
                for name in spec.volumes.values():
                    api.create_volume(engine_volume_name(name), labels=self._labels)
            container = self._create_container(spec)
            try:
                # Attaching comes first, so that none of the supervisor's output is missed.
                channel = DockerChannel(api, container)
                api.start(container)
            except BaseException:
                with suppress(DockerException, OSError):
                    api.remove_container(container, force=True)
                raise
        return channel

    def _create_container(self, spec: SandboxSpec) -> str:
        container = self._client.api.create_container(
            spec.runtime.identity,
            entrypoint=supervisor_command(spec.runtime.executable),
            # An installer runs as root because new volumes belong to root.
            user="0:0" if spec.installer else f"{NOBODY}:{NOBODY}",
            hostname=None if spec.installer else "localhost",
            working_dir="/",
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
            labels=self._labels,
            host_config=self._host_config(spec),
        )
        return str(container["Id"])

    def _host_config(self, spec: SandboxSpec) -> HostConfig:
        """Return Docker's settings for a sandbox's container: its isolation, its mounts and its resource limits."""
        limits = spec.limits
        # The supervisor stops a command at the limits and says which it hit. Docker's limits are a backstop.
        # The sandbox's files are held in memory and count against the container, so the disk limit is added.
        max_memory = (limits.memory_mb + limits.disk_mb) << 20
        max_processes = limits.processes * 4
        mounts = [
            Mount(mount_point, engine_volume_name(name), read_only=not spec.can_write(mount_point), no_copy=True)
            for mount_point, name in spec.volumes.items()
        ]
        return self._client.api.create_host_config(
            auto_remove=True,
            network_mode="host" if spec.installer else "none",
            read_only=True,
            init=False,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            mem_limit=max_memory,
            memswap_limit=max_memory,
            pids_limit=max_processes,
            tmpfs=dict.fromkeys((TASK, *SCRATCH), f"exec,mode=1777,size={limits.disk_mb}m"),
            mounts=mounts,
            # The streams carry private code, so the engine must not log them.
            log_config=LogConfig(type="none"),
        )

    def has_volume(self, name: str) -> bool:
        """Tell whether the Docker volume that taskmine calls `name` exists."""
        with engine_errors("look for a volume"), suppress(NotFound):
            return bool(self._client.api.inspect_volume(engine_volume_name(name)))
        return False

    def remove_volume(self, name: str) -> None:
        """Remove the Docker volume that taskmine calls `name`, if it exists, and any container that mounts it."""
        with engine_errors("remove a volume"):
            remove_containers(self._client, {"volume": engine_volume_name(name)})
            with suppress(NotFound):
                self._client.api.remove_volume(engine_volume_name(name), force=True)
