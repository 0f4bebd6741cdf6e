"""Installing programs from npm that are no part of any task, such as a command-line agent."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from taskmine.core.errors import MachineryError
from taskmine.core.settings import RepositorySettings
from taskmine.languages.installs import Layer, install, toolchain
from taskmine.languages.node import package_managers, registries
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed

_NODE_FOLDER = "/opt/npm-tools-node"
_PROGRAMS_FOLDER = "/opt/npm-tools"
_NODE_VERSION = "22"


class NpmPrograms(NamedTuple):
    """What a sandbox needs to run programs from npm: folders to mount, and entries for PATH."""

    volumes: dict[str, str]  # to add to those of a `SandboxSpec`
    path: str  # the folders to add to PATH: those of the packages' programs and of Node.js


def install_npm_programs(sandbox: Sandbox, packages: Sequence[str], settings: RepositorySettings) -> NpmPrograms:
    """Install npm packages such as `name@1.2.3`, and return what a sandbox needs to run their programs.

    The packages get their own copy of Node.js, and the install is cached. Their install scripts run without registry
    credentials. Raises MachineryError on failure.
    """
    variables = package_managers.installer_variables(_NODE_FOLDER)
    npm = f"npm --global --prefix {_PROGRAMS_FOLDER}"
    fetch = Step(f"{npm} install --ignore-scripts -- {shlex.join(packages)}", variables, {})
    build = Step(f"{npm} rebuild && chmod -R a+rX {_PROGRAMS_FOLDER}", variables | {"npm_config_cache": "/tmp/npm"}, {})
    layers = [
        toolchain(_NODE_FOLDER, [f"nodejs={_NODE_VERSION}"]),
        Layer(_PROGRAMS_FOLDER, fetch, partial(registries.access, ()), build),
    ]
    try:
        volumes = install(sandbox, sandbox.runtime(sandbox.usual_python()), layers, settings)
    except InstallFailed as failure:
        summary = package_managers.error_summary(str(failure))
        raise MachineryError(
            f"{', '.join(packages)} cannot be installed ({summary}); check the name and version."
        ) from None
    return NpmPrograms(volumes, f"{_PROGRAMS_FOLDER}/bin:{_NODE_FOLDER}/bin")
