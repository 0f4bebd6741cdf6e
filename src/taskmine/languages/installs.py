"""A folder of third-party software, described once: our sandboxes make it a volume, and a Dockerfile a layer."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from taskmine.core import cache
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.resources import read_resource
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree
from taskmine.languages.registry import DockerfilePart
from taskmine.sandbox import indexes
from taskmine.sandbox.backends import PACKAGE_CACHE, TASK, Runtime
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess, proxy_access, with_login
from taskmine.sandbox.steps import PYTHON, Step
from taskmine.sandbox.volumes import NO_TOOL, InstallFailed, filled_once, package_cache, run_installer

RUN_PYTHON = f'"${{{PYTHON}:-python3}}"'  # an image made from a Dockerfile has `python3`; a sandbox names its own
# Node.js alone does not read the usual variable, which a company's base image sets.
_TRUST = 'export NODE_EXTRA_CA_CERTS="${NODE_EXTRA_CA_CERTS:-$SSL_CERT_FILE}"\n'
_RATTLER = "py-rattler==0.30.0"


@dataclass(frozen=True)
class Layer:
    folder: str
    fetch: Step  # runs in /task/io, with the layers before it in place
    access: Callable[[RepositorySettings], RegistryAccess]
    build: Step | None = None  # runs packages' own scripts, so it gets no login and no cache
    tools: Sequence[str] = ()  # for a toolchain, whose failure says nothing about a repository


def programs(*paths: str) -> dict[str, File]:
    """Return some of our own programs, named by their paths below `languages`, as files of a sandbox's `io` folder."""
    return {f"io/{path.rpartition('/')[2]}": File.of(read_resource(f"languages/{path}")) for path in paths}


def toolchain(folder: str, packages: Sequence[str]) -> Layer:
    """Programs from conda-forge, which need nothing of the system but its C library."""

    def access(settings: RepositorySettings) -> RegistryAccess:
        found = indexes.access(settings.index_url, ())
        channel = {"CHANNEL": with_login(settings.conda_channel)} if settings.conda_channel else {}
        return replace(found, variables=found.variables | channel)

    script = (
        f"{{ {RUN_PYTHON} -m venv /tmp/conda && /tmp/conda/bin/pip install -q --no-cache-dir --only-binary :all: "
        f"{_RATTLER} || exit {NO_TOOL}; }} && /tmp/conda/bin/python install_tools.py {shlex.join([folder, *packages])}"
    )
    return Layer(
        folder, Step(f"{script} && rm -rf /tmp/conda", {}, programs("inside/install_tools.py")), access, tools=packages
    )


def run_fetch(
    sandbox: Sandbox,
    runtime: Runtime,
    step: Step,
    access: RegistryAccess,
    written: dict[str, str],
    read: dict[str, str],
) -> Tree:
    step = replace(step, variables={**step.variables, PYTHON: runtime.executable})
    return run_installer(sandbox, runtime, step, access, written, read)


def install(
    sandbox: Sandbox, runtime: Runtime, layers: Sequence[Layer], settings: RepositorySettings
) -> dict[str, str]:
    """The volumes, by the folder that each belongs in. Raises InstallFailed."""
    volumes: dict[str, str] = {}
    for layer in layers:
        steps = filter(None, (layer.fetch, layer.build))
        content = [(s.script, s.variables, {path: file.oid for path, file in s.files.items()}) for s in steps]
        own = {layer.folder: cache.digest(runtime.identity, volumes, content)}

        def fill(layer: Layer = layer, own: dict[str, str] = own) -> None:
            run_fetch(sandbox, runtime, layer.fetch, layer.access(settings), own | package_cache(runtime), volumes)
            if layer.build:
                run_fetch(sandbox, runtime, layer.build, proxy_access(), own, volumes)

        try:
            volumes[layer.folder] = filled_once(sandbox, own[layer.folder], fill)
        except InstallFailed as failure:
            if not layer.tools:
                raise
            said = one_line(str(failure).strip().rpartition("\n")[2])
            cure = "name another version, or set `conda_channel`"
            raise MachineryError(f"conda-forge does not give {', '.join(layer.tools)} ({said}); {cure}.") from None
    return volumes


def image_of(layers: Sequence[Layer]) -> DockerfilePart:
    lines, files = [], {}
    for layer in layers:
        name = layer.folder.rpartition("/")[2]
        steps = [step for step in (layer.fetch, layer.build) if step]
        exports = ["".join(f"export {k}={shlex.quote(v)}; " for k, v in step.variables.items()) for step in steps]
        script = "".join(
            f"({given}{step.script}\n)\n[ $? = 0 ] || exit 1\n" for given, step in zip(exports, steps, strict=True)
        )
        files[f"{name}/install.sh"] = (_TRUST + script).encode()
        files |= {name + path.removeprefix("io"): file.read() for step in steps for path, file in step.files.items()}
        lines += [
            f"COPY {name} {TASK}/io",
            f"RUN mkdir -p {layer.folder} {PACKAGE_CACHE} && cd {TASK}/io && sh install.sh"
            f" && cd / && rm -rf {TASK}/io {PACKAGE_CACHE}",
        ]
    return DockerfilePart(lines, files)
