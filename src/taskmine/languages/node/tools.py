"""Programs from npm that are no part of any task, such as a command-line agent."""

import shlex
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from taskmine.core.errors import MachineryError
from taskmine.core.settings import RepositorySettings
from taskmine.languages.installs import Layer, install, toolchain
from taskmine.languages.node import managers, registries
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed

_NODE, _TOOLS = "/opt/npm-tools-node", "/opt/npm-tools"


class Tools(NamedTuple):
    volumes: dict[str, str]  # to add to a Spec's, on any runtime
    path: str  # the folders to add to a PATH: the packages' programs, and Node.js


def npm_tools(sandbox: Sandbox, packages: Sequence[str], settings: RepositorySettings, node: str = "22") -> Tools:
    """Install packages such as `name@1.2.3` once, with a Node.js of their own. Their scripts get no login."""
    variables, npm = managers.variables(_NODE), f"npm --global --prefix {_TOOLS}"
    fetch = Step(f"{npm} install --ignore-scripts -- {shlex.join(packages)}", variables, {})
    build = Step(f"{npm} rebuild && chmod -R a+rX {_TOOLS}", variables | {"npm_config_cache": "/tmp/npm"}, {})
    layers = [toolchain(_NODE, [f"nodejs={node}"]), Layer(_TOOLS, fetch, partial(registries.access, ()), build)]
    try:
        volumes = install(sandbox, sandbox.runtime(sandbox.usual_python()), layers, settings)
    except InstallFailed as failure:
        said = managers.gist(str(failure))
        raise MachineryError(
            f"{', '.join(packages)} cannot be installed ({said}); check the name and version."
        ) from None
    return Tools(volumes, f"{_TOOLS}/bin:{_NODE}/bin")
