"""The Python API of `taskmine clean`, which frees the caches."""

import shutil

from taskmine.core import cache
from taskmine.core.errors import MachineryError
from taskmine.sandbox.isolation import docker_may_answer
from taskmine.sandbox.trimming import size_of


def clean() -> int:
    """Delete all of taskmine's caches, including those in Docker. Task sets are never touched.

    Return the size in bytes of the deleted cache folder. Space freed inside Docker is not counted.
    """
    if docker_may_answer():
        _clean_docker()
    root = cache.root()
    size = size_of(root)
    shutil.rmtree(root)
    return size


def _clean_docker() -> None:
    """Remove what taskmine has left in the Docker engine, if an engine answers."""
    # The Docker SDK is slow to import.
    from taskmine.sandbox.backends.docker_engine import connect, remove_leftovers

    try:
        client = connect()
    except MachineryError:
        # With no engine, nothing of taskmine's can be running there.
        return
    remove_leftovers(client)
