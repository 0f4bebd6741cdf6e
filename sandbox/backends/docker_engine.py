"""Connecting to the Docker engine, and naming, measuring and removing what taskmine has made there.

Every container, volume and image is labelled with the cache folder that it was made for, so several users or caches
can share one engine without removing each other's work.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.errors import DockerException, NotFound

from taskmine.core import cache
from taskmine.core.errors import MachineryError, one_line


def connect() -> docker.DockerClient:
    """Connect to the engine that the user's Docker settings name. Raises MachineryError if it does not answer."""
    try:
        return docker.from_env(timeout=120, max_pool_size=256)
    except DockerException as error:
        if "Permission denied" in str(error):
            raise MachineryError("The Docker engine refuses this user; join the `docker` group.") from None
        raise MachineryError("No Docker engine answers; start one, or set DOCKER_HOST.") from None


def failure_reason(error: Exception) -> str:
    """Return the Docker engine's explanation of a failed call, or `str(error)` if the error carries none."""
    return getattr(error, "explanation", None) or str(error)


@contextmanager
def engine_errors(action: str) -> Iterator[None]:
    """Turn a failed Docker call in the block into a MachineryError that begins "Docker could not ACTION"."""
    try:
        yield
    except (DockerException, OSError) as error:
        reason = one_line(failure_reason(error))
        raise MachineryError(f"Docker could not {action} ({reason}); check the engine and try again.") from None


def cache_label() -> str:
    """Return a short hash that identifies taskmine's cache folder by its path.

    taskmine labels its Docker containers, volumes and images `taskmine=HASH`, to record which cache they belong to.
    """
    return cache.digest(str(cache.root()))[:8]


def engine_volume_name(name: str) -> str:
    """Return Docker's name for the volume that taskmine calls `name`: `taskmine-HASH-NAME`.

    HASH identifies the cache folder, so that several caches can share one Docker engine.
    """
    return f"taskmine-{cache_label()}-{name}"


def remove_containers(client: docker.DockerClient, filters: dict[str, Any]) -> None:
    """Remove the containers that match Docker's filters, even running ones, and wait until they are gone."""
    for container in client.api.containers(all=True, filters=filters):
        # The container may be removing itself already.
        with suppress(DockerException):
            client.api.remove_container(container["Id"], force=True)
        with suppress(NotFound):
            client.api.wait(container["Id"], condition="removed")


def remove_leftovers(client: docker.DockerClient) -> None:
    """Remove every Docker container, volume and image that taskmine made while using the current cache folder."""
    filters: dict[str, Any] = {"label": f"taskmine={cache_label()}"}
    with engine_errors("remove what taskmine made"):
        remove_containers(client, filters)
        for volume in client.volumes.list(filters=filters):
            volume.remove(force=True)
        for image in client.images.list(filters=filters):
            image.remove(force=True)


def volume_sizes(client: docker.DockerClient) -> dict[str, int]:
    """Return a dict that maps the name of each of taskmine's Docker volumes to its size in bytes.

    Only volumes made for the current cache folder are included. The names lack Docker's `taskmine-HASH-` prefix.
    """
    with engine_errors("measure its volumes"):
        volumes = client.api.df()["Volumes"] or ()
    prefix = engine_volume_name("")
    sizes = {}
    for volume in volumes:
        if volume["Name"].startswith(prefix):
            sizes[volume["Name"].removeprefix(prefix)] = volume["UsageData"]["Size"]
    return sizes


def remove_unused_volume(client: docker.DockerClient, name: str) -> None:
    """Remove the Docker volume that taskmine calls `name`. Raises MachineryError if a container is using it."""
    with engine_errors("remove a volume"):
        client.api.remove_volume(engine_volume_name(name))
