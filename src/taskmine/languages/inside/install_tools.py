"""A script that installs conda-forge packages into a folder: `install_tools.py FOLDER PACKAGE...`.

If the environment variable CHANNEL is set, it names a mirror to use instead of conda-forge.
"""

import asyncio
import os
import sys

from rattler import Gateway, VirtualPackage, install, solve

CACHE = "/tmp/conda/cache"


async def main(folder: str, *packages: str) -> None:
    """Install conda packages such as `nodejs=22`, with their dependencies, into `folder`."""
    channel = os.environ.get("CHANNEL", "conda-forge")
    records = await solve([channel], packages, Gateway(CACHE), virtual_packages=VirtualPackage.detect())
    await install(records, folder, cache_dir=CACHE, show_progress=False)
    # These records name the channel, perhaps with its login.
    for name in os.listdir(folder + "/conda-meta"):
        os.unlink(os.path.join(folder, "conda-meta", name))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
