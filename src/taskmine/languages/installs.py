"""Installing third-party software in layers. Our sandboxes keep each layer as a volume, and a Dockerfile as a step."""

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
    """One folder of third-party software, and the steps that fill it."""

    folder: str
    fetch: Step  # Runs in /task/io, with the layers before it in place.
    access: Callable[[RepositorySettings], RegistryAccess] = _proxy_only  # The addresses and logins that `fetch` gets.
    build: Step | None = None  # Runs packages' own scripts, so it gets no login and no cache.
    tools: Sequence[str] = ()  # The packages of a toolchain. A failure to get them says nothing about a repository.

    @property
    def steps(self) -> list[Step]:
        """Return the steps that fill the folder, in order."""
        return [self.fetch, self.build] if self.build else [self.fetch]


def program_files(*paths: str) -> dict[str, File]:
    """Return some of our own programs, named by their paths below `languages`, as files of a sandbox's `io` folder."""
    return {f"io/{path.rpartition('/')[2]}": File.of(read_resource(f"languages/{path}")) for path in paths}


def _conda_access(settings: RepositorySettings) -> RegistryAccess:
    """Return the way to conda-forge or its mirror, and to the Python index from which the conda installer comes."""
    access = indexes.python_index_access(settings.index_url, ())
    if not settings.conda_channel:
        return access
    return replace(access, variables=access.variables | {"CHANNEL": with_login(settings.conda_channel)})


def toolchain(folder: str, packages: Sequence[str]) -> Layer:
    """Return a layer that installs programs from conda-forge, which need nothing of the system but its C library."""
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
    """Run an installer's step with access to its registry, and return the files that it left in `io`.

    `written` and `read` map folders to the volumes that are mounted there, writable and read-only.
    """
    step = replace(step, variables={**step.variables, PYTHON_VARIABLE: runtime.executable})
    return run_installer(sandbox, runtime, step, access, written, read)


def _volume_name(runtime: Runtime, layer: Layer, earlier: dict[str, str]) -> str:
    """Return a name for a layer's volume that changes whenever its steps, or anything that they run on, change."""
    content = []
    for step in layer.steps:
        content.append((step.script, step.variables, {path: file.oid for path, file in step.files.items()}))
    return cache.digest(runtime.identity, earlier, content)


def _fill(
    sandbox: Sandbox, runtime: Runtime, layer: Layer, volume: str, earlier: dict[str, str], settings: RepositorySettings
) -> None:
    """Run a layer's steps with its volume writable and the earlier layers read-only."""
    writable = {layer.folder: volume}
    run_fetch(sandbox, runtime, layer.fetch, layer.access(settings), writable | package_cache(runtime), earlier)
    if layer.build:
        run_fetch(sandbox, runtime, layer.build, proxy_access(), writable, earlier)


def install(
    sandbox: Sandbox, runtime: Runtime, layers: Sequence[Layer], settings: RepositorySettings
) -> dict[str, str]:
    """Install the layers that are not yet in the cache, and return each one's volume by the folder that it belongs in.

    Raises InstallFailed if a project's packages cannot be installed, and MachineryError if a toolchain cannot.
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
