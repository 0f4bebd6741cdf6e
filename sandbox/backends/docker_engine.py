"""Isolation by Docker. Nothing of the host is mounted or assumed, so the engine may be in a virtual machine."""

import io
import json
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import docker
from docker.errors import BuildError, DockerException, NotFound
from docker.types import LogConfig, Mount

from taskmine.core import cache as store
from taskmine.core.errors import MachineryError, one_line
from taskmine.sandbox.backends import NOBODY, SCRATCH, TASK, Runtime, SandboxSpec
from taskmine.sandbox.backends.docker_channel import Attachment
from taskmine.sandbox.backends.images import ADD_PYTHON, DEFAULT_IMAGE, OFFICIAL_PYTHONS, system_steps
from taskmine.sandbox.backends.supervisor_command import supervisor_command

_LIST_PYTHONS = 'for minor in $(seq 6 30); do command -v "python3.$minor"; done; true'


@contextmanager
def _engine(doing: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError) as error:
        reason = getattr(error, "explanation", None) or str(error)
        raise MachineryError(
            f"Docker could not {doing} ({one_line(reason)}); check the engine and try again."
        ) from None


def connect() -> docker.DockerClient:
    try:
        return docker.from_env(timeout=120, max_pool_size=256)
    except DockerException as error:
        if "Permission denied" in str(error):
            raise MachineryError("The Docker engine refuses this user; join the `docker` group.") from None
        raise MachineryError("No Docker engine answers; start one, or set DOCKER_HOST.") from None


def _remove_containers(api: docker.APIClient, filters: dict[str, Any]) -> None:
    for container in api.containers(all=True, filters=filters):
        with suppress(DockerException):  # it may be removing itself
            api.remove_container(container["Id"], force=True)
        with suppress(NotFound):
            api.wait(container["Id"], condition="removed")


def remove_leftovers(client: docker.DockerClient) -> None:
    """Remove the containers, volumes and images that were made for this cache folder."""
    ours: dict[str, Any] = {"label": f"taskmine={_owner()}"}
    with _engine("remove what taskmine made"):
        _remove_containers(client.api, ours)
        for volume in client.volumes.list(filters=ours):
            volume.remove(force=True)
        for image in client.images.list(filters=ours):
            image.remove(force=True)


def volume_sizes() -> Iterator[tuple[str, int, Callable[[], None]]]:
    """Each volume that was made for this cache folder, with a way to remove it."""
    api, prefix = connect().api, f"taskmine-{_owner()}-"
    with _engine("measure its volumes"):
        volumes = [volume for volume in api.df()["Volumes"] or () if volume["Name"].startswith(prefix)]
    for volume in volumes:
        remove = _engine("remove a volume")(partial(api.remove_volume, volume["Name"]))
        yield volume["Name"].removeprefix(prefix), volume["UsageData"]["Size"], remove


def _owner() -> str:
    return store.digest(str(store.root()))[:8]


def _digest(image: Any) -> str:
    return str(next(iter(image.attrs.get("RepoDigests") or ()), image.id))


class Docker:
    name = "docker"
    own_user = False

    def __init__(self, image: str | None = None) -> None:
        self._client = connect()
        self._template = image or DEFAULT_IMAGE
        self._labels = {"taskmine": _owner()}
        self._lock = threading.RLock()
        self._runtimes: dict[tuple[str, ...], Runtime] = {}
        with _engine("describe itself"):
            info = self._client.info()
        self._platform = f"{info['OSType']}/{info['Architecture']}"
        self.enforces = {"time": "supervisor", "output": "supervisor", "disk": "kernel"}
        self.enforces["memory"] = "kernel" if info.get("MemoryLimit") else "polled"
        self.enforces["processes"] = "kernel" if info.get("PidsLimit") else "polled"
        self._pythons = self._offered()

    def _image(self, name: str) -> Any:
        try:
            with suppress(NotFound):
                return self._client.images.get(name)
            logging.getLogger("taskmine").info("Pulling the base image %s; this happens once.", name)
            return self._client.images.pull(name)
        except (DockerException, OSError) as error:
            raise self._unavailable(name, error) from None

    def _unavailable(self, name: str, error: Exception) -> MachineryError:
        reason = one_line(getattr(error, "explanation", None) or str(error), 120)
        return MachineryError(f"The base image {name} cannot be had ({reason}); set `image` to one that can.")

    def _offered(self) -> list[str]:
        if "{python}" not in self._template:
            return list(self._executables(self._image(self._template).id))
        names = {python: self._template.replace("{python}", python) for python in OFFICIAL_PYTHONS}
        try:
            self._client.images.get_registry_data(names["3.12"])
        except (DockerException, OSError) as error:
            with _engine("list its images"):
                local = [python for python, name in names.items() if self._client.api.images(name, quiet=True)]
            if not local:
                raise self._unavailable(names["3.12"], error) from None
            return local
        return list(names)

    def _executables(self, image: str) -> dict[str, str]:
        key = store.digest(image)
        if (paths := store.recall("image-pythons", key)) is None:
            with _engine("look into the base image"):
                listing = self._client.containers.run(
                    image,
                    entrypoint=["/bin/sh", "-c", _LIST_PYTHONS],
                    network_mode="none",
                    labels=self._labels,
                    log_config=LogConfig(type="json-file"),
                    remove=True,
                )
            store.remember("image-pythons", key, paths := listing.decode().split())
        if not paths:
            raise MachineryError(f"The image {self._template} has no Python 3.6 or later; set `image` to one that has.")
        return {path.rpartition("/python")[2]: path for path in paths}

    def pythons(self) -> list[str]:
        return self._pythons

    def how_to_get(self, python: str) -> str:
        return f"set `image` to one with python{python} on its PATH"

    def runtime(self, python: str, system_packages: tuple[str, ...] = ()) -> Runtime:
        with self._lock:
            if (key := (python, *system_packages)) not in self._runtimes:
                base = self._image(self._template.replace("{python}", python))
                if not (executable := self._executables(base.id).get(python)):
                    raise MachineryError(f"The base image lacks Python {python}; {self.how_to_get(python)}.")
                image = self._prepared(base.id, system_steps(executable, system_packages))
                self._runtimes[key] = Runtime(python, executable, image, self._platform, _digest(base))
            return self._runtimes[key]

    def runtime_on(self, image: str, system_packages: tuple[str, ...]) -> Runtime:
        with self._lock:
            if (key := (image, *system_packages)) not in self._runtimes:
                base = self._image(image)
                ready = self._prepared(base.id, [*ADD_PYTHON, *system_steps("python3", system_packages)])
                python, executable = list(self._executables(ready).items())[-1]
                pairs = (text.partition("=")[::2] for text in base.attrs["Config"].get("Env") or ())
                self._runtimes[key] = Runtime(
                    python, executable, ready, self._platform, _digest(base), variables=tuple(pairs)
                )
            return self._runtimes[key]

    def _prepared(self, base: str, steps: list[str]) -> str:
        recipe = "\n".join([f"FROM {base}", *steps, f"LABEL taskmine={json.dumps(_owner())}"])
        tag = f"taskmine-runtime:{store.digest(recipe)}"
        with store.lock(store.digest(tag)), _engine("prepare the base image"):
            with suppress(NotFound):
                return str(self._client.images.get(tag).id)
            try:
                image, _ = self._client.images.build(
                    fileobj=io.BytesIO(recipe.encode()), tag=tag, network_mode="host", rm=True, forcerm=True
                )
            except BuildError as error:
                last = one_line("".join(str(line.get("stream", "")) for line in error.build_log)[-300:])
                raise MachineryError(f"Docker could not prepare the image ({last}); check `system_packages`.") from None
            return str(image.id)

    def _volume(self, name: str) -> str:
        return f"taskmine-{_owner()}-{name}"

    def start(self, spec: SandboxSpec) -> Attachment:
        api, limits = self._client.api, spec.limits
        # The supervisor stops a command at the limits and says which it hit. These are the hard ceilings behind it;
        # files in memory count against the container, so they get room of their own.
        memory = (limits.memory_mb + limits.disk_mb) << 20
        with _engine("start a container"):
            for name in spec.volumes.values() if spec.installer else ():
                api.create_volume(self._volume(name), labels=self._labels)
            host = api.create_host_config(
                auto_remove=True,
                network_mode="host" if spec.installer else "none",
                read_only=True,
                init=False,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit=memory,
                memswap_limit=memory,
                pids_limit=limits.processes * 4,
                tmpfs=dict.fromkeys((TASK, *SCRATCH), f"exec,mode=1777,size={limits.disk_mb}m"),
                mounts=[
                    Mount(path, self._volume(name), read_only=not spec.writes(path), no_copy=True)
                    for path, name in spec.volumes.items()
                ],
                log_config=LogConfig(type="none"),  # the streams carry private code
            )
            container = api.create_container(
                spec.runtime.identity,
                entrypoint=supervisor_command(spec.runtime.executable),
                user="0:0" if spec.installer else f"{NOBODY}:{NOBODY}",  # new volumes belong to root
                hostname=None if spec.installer else "localhost",
                working_dir="/",
                stdin_open=True,
                healthcheck={"test": ["NONE"]},
                use_config_proxy=False,
                labels=self._labels,
                host_config=host,
            )["Id"]
            try:
                channel = Attachment(api, container)
                api.start(container)
            except BaseException:
                with suppress(DockerException, OSError):
                    api.remove_container(container, force=True)
                raise
        return channel

    def has_volume(self, name: str) -> bool:
        with _engine("look for a volume"), suppress(NotFound):
            return bool(self._client.api.inspect_volume(self._volume(name)))
        return False

    def remove_volume(self, name: str) -> None:
        with _engine("remove a volume"):
            _remove_containers(self._client.api, {"volume": self._volume(name)})
            with suppress(NotFound):
                self._client.api.remove_volume(self._volume(name), force=True)
