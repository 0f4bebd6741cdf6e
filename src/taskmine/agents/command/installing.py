"""Installing a command-line agent's pip and npm packages, separately from the packages of any task.

They go into volumes, which are cached folders that sandboxes mount.
"""

import re
from dataclasses import dataclass, field

from taskmine.core import cache
from taskmine.core.agent_settings import CommandSettings
from taskmine.core.errors import InputError
from taskmine.core.resources import read_resource
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.languages.node.npm_programs import install_npm_programs
from taskmine.languages.python.installer import Installer
from taskmine.languages.python.installer_errors import installer_error_summary
from taskmine.sandbox.contract import version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess
from taskmine.sandbox.paths import TASK
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed, ensure_volume, run_installer

_PACKAGES_FOLDER = "/opt/agent-packages"
_INTERPRETER_FOLDER = "/opt/agent-python"
_PREFERRED_PYTHON = (3, 12)
_PIP_PIN = re.compile(r"[\w.\[\],-]+==[\w.!+-]+")  # For example, "agent[extra]==1.2.3".
_NPM_PIN = re.compile(r"(@[\w.-]+/)?[\w.-]+@\d+\.\d+\.[\w.+-]+")  # For example, "@scope/agent@1.2.3".


@dataclass
class InstalledAgent:
    """An installed command-line agent: the cached folders to mount, the folders to add to PATH, and its packages."""

    volumes: dict[str, str] = field(default_factory=dict)  # It maps each mount point to the name of a cached folder.
    path_folders: list[str] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)  # Such as "agent==1.2.3" for pip, or "agent@1.2.3" for npm.


def require_pinned(name: str, command: CommandSettings) -> None:
    """Raise InputError if a package in `command` has no exact version. `name` names the harness in the message."""
    unpinned = [package for package in command.pip if not _PIP_PIN.fullmatch(package)]
    unpinned += [package for package in command.npm if not _NPM_PIN.fullmatch(package)]
    if unpinned:
        raise InputError(
            f"The harness {name} does not pin {unpinned[0]!r}; write name==1.2.3 for pip, name@1.2.3 for npm."
        )


def install_agent(sandbox: Sandbox, command: CommandSettings, settings: RepositorySettings) -> InstalledAgent:
    """Install an agent's pip and npm packages, or reuse a cached installation. Raise InputError on failure."""
    installed = InstalledAgent()
    if command.pip:
        try:
            installed = _install_with_pip(sandbox, command.pip, settings)
        except InstallFailed as failure:
            cause = installer_error_summary(str(failure))
            raise InputError(f"{command.pip[0]} cannot be installed ({cause}); check `pip`.") from None
    if command.npm:
        tools = install_npm_programs(sandbox, command.npm, settings)
        installed.volumes.update(tools.volumes)
        installed.path_folders.append(tools.path)
        installed.pins.extend(command.npm)
    return installed


def _install_with_pip(sandbox: Sandbox, packages: tuple[str, ...], settings: RepositorySettings) -> InstalledAgent:
    """Install an agent's Python packages, together with a Python interpreter to run them.

    The packages and the interpreter each go into a volume (a cached folder that sandboxes mount). The agent needs its
    own interpreter because a task's sandbox has only the task's Python, which may be too old.
    """
    runtime = sandbox.runtime(_choose_python(sandbox))
    installer = Installer(sandbox, runtime, settings.index_url, ())
    copying_program = read_resource("sandbox/inside/carry_interpreter.py")
    cache_key = cache.digest(runtime.identity, packages, copying_program)
    pins = _resolve_once(installer, packages, cache_key)
    package_volumes = {_PACKAGES_FOLDER: installer.install(pins, None)}

    def copy_interpreter() -> None:
        names = " ".join(re.split(r"[\[=]", pin)[0] for pin in packages)  # "agent[extra]==1.2.3" gives "agent".
        script = f"{runtime.executable} -I {TASK}/carry.py {_INTERPRETER_FOLDER} {_PACKAGES_FOLDER} {names}"
        step = Step(script, {}, {"carry.py": File.of(copying_program)})
        no_registry = RegistryAccess((), {}, {})
        run_installer(sandbox, runtime, step, no_registry, {_INTERPRETER_FOLDER: cache_key}, package_volumes)

    volumes = package_volumes | {_INTERPRETER_FOLDER: ensure_volume(sandbox, cache_key, copy_interpreter)}
    return InstalledAgent(volumes, [f"{_INTERPRETER_FOLDER}/bin"], pins)


def _choose_python(sandbox: Sandbox) -> str:
    """Return the newest available Python version up to 3.12. If there is no such version, return the newest of all."""
    versions = sorted(sandbox.backend.pythons(), key=version_key)
    preferred = [version for version in versions if version_key(version) <= _PREFERRED_PYTHON]
    if preferred:
        return preferred[-1]
    return versions[-1]


def _resolve_once(installer: Installer, packages: tuple[str, ...], cache_key: str) -> list[str]:
    """Return `name==version` for each of `packages` and their dependencies.

    The result is cached under `cache_key`, so that every attempt uses exactly the same versions.
    """
    with cache.lock(f"pins-{cache_key}"):
        pins: list[str] | None = cache.recall("agents", cache_key)
        if not pins:
            pins = list(installer.resolve(packages, None)[0])
            cache.remember("agents", cache_key, pins)
    return pins
