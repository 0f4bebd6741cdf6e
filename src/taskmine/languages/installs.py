"""Installing third-party software, one folder at a time.

A layer is one folder of software, such as a toolchain or a project's dependencies. taskmine caches each layer as a
volume, which is a folder that sandboxes can mount. In an exported Dockerfile, each layer becomes a `RUN` step.
"""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from taskmine.core import cache
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.resources import read_resource
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.sandbox import indexes
from taskmine.sandbox.contract import Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess, proxy_access, with_login
from taskmine.sandbox.steps import PYTHON_VARIABLE, Step
from taskmine.sandbox.volumes import INSTALLER_MISSING, InstallFailed, ensure_volume, package_cache, run_installer

# A sandbox names its own Python in a variable. An image made from a Dockerfile has `python3`.
RUN_PYTHON = f'"${{{PYTHON_VARIABLE}:-python3}}"'
_CONDA_INSTALLER = "py-rattler==0.30.0"


def _proxy_only(settings: RepositorySettings) -> RegistryAccess:
    return proxy_access()


@dataclass(frozen=True)
class Layer:
    """A folder of third-party software, such as a toolchain, and the shell steps that install the software there."""

    folder: str
    fetch: Step  # Downloads the software. It runs in /task/io, with the earlier layers mounted.
    access: Callable[[RepositorySettings], RegistryAccess] = _proxy_only  # The addresses and logins that `fetch` gets.
    build: Step | None = None  # Runs the packages' own install scripts, so it gets no login and no download cache.
    # The conda-forge packages, if this is a toolchain. A failure to install them is not the repository's fault.
    tools: Sequence[str] = ()

    @property
    def steps(self) -> list[Step]:
        """Return the shell steps that install this software: `fetch`, then `build` if there is one."""
        return [self.fetch, self.build] if self.build else [self.fetch]


def program_files(*paths: str) -> dict[str, File]:
    """Read taskmine's own helper scripts, and return them as files to copy into a sandbox's `io` folder.

    `paths` are relative to the `languages` package. `inside/driving.py` is returned under the key `io/driving.py`.
    """
    return {f"io/{path.rpartition('/')[2]}": File.of(read_resource(f"languages/{path}")) for path in paths}


def _conda_access(settings: RepositorySettings) -> RegistryAccess:
    """Return the addresses and logins for installing packages from conda-forge.

    The result includes the mirror in the `conda_channel` setting, if any. It also includes the Python package index,
    because the conda installer is a Python package.
    """
    access = indexes.python_index_access(settings.index_url, ())
    if not settings.conda_channel:
        return access
    return replace(access, variables=access.variables | {"CHANNEL": with_login(settings.conda_channel)})


def toolchain(folder: str, packages: Sequence[str]) -> Layer:
    """Return a `Layer` that describes how to install conda-forge packages, such as `nodejs=22`, into `folder`.

    Programs from conda-forge need nothing from the system except its C library.
    """
    get_installer = (
        f"{RUN_PYTHON} -m venv /tmp/conda && "
        f"/tmp/conda/bin/pip install -q --no-cache-dir --only-binary :all: {_CONDA_INSTALLER}"
    )
    get_packages = f"/tmp/conda/bin/python install_tools.py {shlex.join([folder, *packages])}"
    script = f"{{ {get_installer} || exit {INSTALLER_MISSING}; }} && {get_packages} && rm -rf /tmp/conda"
    return Layer(folder, Step(script, {}, program_files("inside/install_tools.py")), _conda_access, tools=packages)


def run_fetch(
    sandbox: Sandbox,
    runtime: Runtime,
    step: Step,
    access: RegistryAccess,
    written: dict[str, str],
    read: dict[str, str],
) -> Tree:
    """Run an install script in a sandbox with network access, and return the files that the script wrote in `/task/io`.

    `access` holds the package registry's addresses and logins. `written` and `read` map mount points to the names of
    cached folders. The script can change only those in `written`.
    """
    step = replace(step, variables={**step.variables, PYTHON_VARIABLE: runtime.executable})
    return run_installer(sandbox, runtime, step, access, written, read)


def _volume_name(runtime: Runtime, layer: Layer, earlier: dict[str, str]) -> str:
    """Return the name under which the software that `layer` installs is cached.

    The name is a hash of the install steps, the base system `runtime`, and the previous layers' names in `earlier`. A
    change to any of the three causes a new install.
    """
    content = []
    for step in layer.steps:
        content.append((step.script, step.variables, {path: file.oid for path, file in step.files.items()}))
    return cache.digest(runtime.identity, earlier, content)


def _fill(
    sandbox: Sandbox, runtime: Runtime, layer: Layer, volume: str, earlier: dict[str, str], settings: RepositorySettings
) -> None:
    """Run the install steps of `layer`, so that its software ends up in the cached folder named `volume`.

    `earlier` maps mount points to the cached folders that were installed before. Those are mounted read-only.
    """
    writable = {layer.folder: volume}
    run_fetch(sandbox, runtime, layer.fetch, layer.access(settings), writable | package_cache(runtime), earlier)
    if layer.build:
        run_fetch(sandbox, runtime, layer.build, proxy_access(), writable, earlier)


def install(
    sandbox: Sandbox, runtime: Runtime, layers: Sequence[Layer], settings: RepositorySettings
) -> dict[str, str]:
    """Install each of `layers` (folders of third-party software) in order, skipping those that are already cached.

    Return a dict that maps each layer's folder to the name of the cached volume to mount there. Raises InstallFailed if
    a project's packages cannot be installed, and MachineryError if a toolchain cannot.
    """
    volumes: dict[str, str] = {}
    for layer in layers:
        volume = _volume_name(runtime, layer, volumes)
        fill = partial(_fill, sandbox, runtime, layer, volume, volumes, settings)
        try:
            volumes[layer.folder] = ensure_volume(sandbox, volume, fill)
        except InstallFailed as failure:
            if not layer.tools:
                raise
            cause = one_line(str(failure).strip().rpartition("\n")[2])
            cure = "name another version, or set `conda_channel`"
            raise MachineryError(f"conda-forge does not give {', '.join(layer.tools)} ({cause}); {cure}.") from None
    return volumes
