"""The Python API for checking this machine and freeing its caches."""

import shutil

from taskmine.core import cache
from taskmine.core.errors import MachineryError
from taskmine.sandbox.isolation import docker_may_answer
from taskmine.sandbox.trimming import size_of


def clean() -> int:
    """Remove every cache, in Docker too, and give the bytes freed on this disk. Task sets are never touched."""
    if docker_may_answer():
        from taskmine.sandbox.backends.docker_engine import connect, remove_leftovers

        try:
            client = connect()
        except MachineryError:  # no engine, so nothing of ours is running there
            pass
        else:
            remove_leftovers(client)
    root = cache.root()
    size = size_of(root)
    shutil.rmtree(root)
    return size
