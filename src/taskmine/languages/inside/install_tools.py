"""Installs programs from conda-forge, or from the mirror in CHANNEL. Its arguments are the folder and the packages."""

import asyncio
import os
import sys

from rattler import Gateway, VirtualPackage, install, solve

CACHE = "/tmp/conda/cache"


async def main(folder: str, *packages: str) -> None:
    """Solve for the packages, and install them and their dependencies into the folder."""
    channel = os.environ.get("CHANNEL", "conda-forge")
    records = await solve([channel], packages, Gateway(CACHE), virtual_packages=VirtualPackage.detect())
    await install(records, folder, cache_dir=CACHE, show_progress=False)
    # These records name the channel, perhaps with its login.
    for name in os.listdir(folder + "/conda-meta"):
        os.unlink(os.path.join(folder, "conda-meta", name))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
