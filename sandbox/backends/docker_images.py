"""Pulling base images, finding the Python interpreters in them, and building the images that sandboxes run."""

import io
import json
import logging
from contextlib import suppress

import docker
from docker.errors import BuildError, DockerException, NotFound
from docker.models.images import Image
from docker.types import LogConfig

from taskmine.core import cache
from taskmine.core.errors import MachineryError, one_line
from taskmine.sandbox.backends.docker_engine import cache_label, engine_errors, failure_reason
from taskmine.sandbox.backends.images import OFFICIAL_PYTHONS, USUAL_PYTHON

log = logging.getLogger("taskmine")

_LIST_PYTHONS = 'for minor in $(seq 6 30); do command -v "python3.$minor"; done; true'


def image_digest(image: Image) -> str:
    """Return the digest by which a registry knows an image, or its local id if it came from no registry."""
    digests = image.attrs.get("RepoDigests")
    return str(digests[0] if digests else image.id)


def image_variables(image: Image) -> tuple[tuple[str, str], ...]:
    """Return the names and values of the environment variables that an image sets."""
    variables = []
    for assignment in image.attrs["Config"].get("Env") or ():
        name, _, value = assignment.partition("=")
        variables.append((name, value))
    return tuple(variables)


def _unavailable_error(name: str, error: Exception) -> MachineryError:
    reason = one_line(failure_reason(error), 120)
    return MachineryError(f"The base image {name} cannot be had ({reason}); set `image` to one that can.")


class DockerImages:
    """Pulls, inspects and builds the Docker images that sandboxes run.

    `template` is the name of the base image, on which the others are built. Any `{python}` in it stands for the Python
    version, as in `python:{python}`. The methods raise MachineryError if a call to Docker or to a registry fails.
    """

    def __init__(self, client: docker.DockerClient, template: str) -> None:
        self._client = client
        self._template = template

    def get(self, name: str) -> Image:
        """Return the named image, and pull it first if the engine does not have it."""
        try:
            with suppress(NotFound):
                return self._client.images.get(name)
            log.info("Pulling the base image %s; this happens once.", name)
            return self._client.images.pull(name)
        except (DockerException, OSError) as error:
            raise _unavailable_error(name, error) from None

    def base_name(self, python: str) -> str:
        """Return the base image's name for a Python version: by default, `3.12` gives `python:3.12`."""
        return self._template.replace("{python}", python)

    def available_pythons(self) -> list[str]:
        """Return the Python versions, such as `3.12`, that the base image can provide.

        For an image name with a placeholder, such as `python:{python}`, return `OFFICIAL_PYTHONS`. If the registry does
        not answer, return only the versions that Docker has already pulled.

        For a fixed name, pull the image if necessary, and return the versions on its PATH.
        """
        if "{python}" not in self._template:
            return list(self.interpreters(str(self.get(self._template).id)))
        # A registry that has one version is assumed to have them all. If it cannot be reached, only local images count.
        sample = self.base_name(USUAL_PYTHON)
        try:
            self._client.images.get_registry_data(sample)
        except (DockerException, OSError) as error:
            local = self._local_pythons()
            if not local:
                raise _unavailable_error(sample, error) from None
            return local
        return list(OFFICIAL_PYTHONS)

    def _local_pythons(self) -> list[str]:
        with engine_errors("list its images"):
            return [
                python for python in OFFICIAL_PYTHONS if self._client.api.images(self.base_name(python), quiet=True)
            ]

    def interpreters(self, image_id: str) -> dict[str, str]:
        """Find the Pythons on an image's PATH, and return `{version: path of executable}` with the oldest first.

        The search runs a container, so the answer is cached. Raises MachineryError if the image has no Python 3.6 or
        later.
        """
        key = cache.digest(image_id)
        paths = cache.recall("image-pythons", key)
        if paths is None:
            with engine_errors("look into the base image"):
                listing = self._client.containers.run(
                    image_id,
                    entrypoint=["/bin/sh", "-c", _LIST_PYTHONS],
                    network_mode="none",
                    labels={"taskmine": cache_label()},
                    log_config=LogConfig(type="json-file"),
                    remove=True,
                )
            paths = listing.decode().split()
            cache.remember("image-pythons", key, paths)
        if not paths:
            raise MachineryError(f"The image {self._template} has no Python 3.6 or later; set `image` to one that has.")
        return {path.rpartition("/python")[2]: path for path in paths}

    def build(self, base: Image, steps: list[str]) -> str:
        """Build an image by running the Dockerfile lines `steps` on top of `base`, and return its id.

        If the same image was built before, it is reused.
        """
        dockerfile = "\n".join([f"FROM {base.id}", *steps, f"LABEL taskmine={json.dumps(cache_label())}"])
        tag = f"taskmine-runtime:{cache.digest(dockerfile)}"
        with cache.lock(cache.digest(tag)), engine_errors("prepare the base image"):
            with suppress(NotFound):
                return str(self._client.images.get(tag).id)
            try:
                image, _ = self._client.images.build(
                    fileobj=io.BytesIO(dockerfile.encode()), tag=tag, network_mode="host", rm=True, forcerm=True
                )
            except BuildError as error:
                output = "".join(str(line.get("stream", "")) for line in error.build_log)
                reason = one_line(output[-300:])
                raise MachineryError(
                    f"Docker could not prepare the image ({reason}); check `system_packages`."
                ) from None
            return str(image.id)
