"""Installing an agent into volumes of its own, apart from any project's environment."""

import re
from dataclasses import dataclass, field

from taskmine.core import cache
from taskmine.core.agent_settings import CommandSettings
from taskmine.core.errors import InputError
from taskmine.core.resources import read_resource
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.languages.node.tools import npm_tools
from taskmine.languages.python.diagnosis import installer_error_summary
from taskmine.languages.python.installer import Installer
from taskmine.sandbox.backends import TASK, version_key
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import InstallFailed, filled_once, run_installer

_PACKAGES, _INTERPRETER = "/opt/agent-packages", "/opt/agent-python"
_FAVOURITE = (3, 12)


@dataclass
class Installed:
    volumes: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)  # for the PATH
    pins: list[str] = field(default_factory=list)


def require_pinned(name: str, command: CommandSettings) -> None:
    loose = [wanted for wanted in command.pip if not re.fullmatch(r"[\w.\[\],-]+==[\w.!+-]+", wanted)]
    loose += [wanted for wanted in command.npm if not re.fullmatch(r"(@[\w.-]+/)?[\w.-]+@\d+\.\d+\.[\w.+-]+", wanted)]
    if loose:
        raise InputError(
            f"The harness {name} does not pin {loose[0]!r}; write name==1.2.3 for pip, name@1.2.3 for npm."
        )


def _with_pip(sandbox: Sandbox, wanted: tuple[str, ...], settings: RepositorySettings) -> Installed:
    """The interpreter is copied too, since a task's may be too old for the agent, and its image has no other."""
    offered = sorted(sandbox.backend.pythons(), key=version_key)
    runtime = sandbox.runtime(([p for p in offered if version_key(p) <= _FAVOURITE] or offered)[-1])
    installer, program = (
        Installer(sandbox, runtime, settings.index_url, ()),
        read_resource("sandbox/inside/carry_interpreter.py"),
    )
    name = cache.digest(runtime.identity, wanted, program)

    def carry() -> None:
        names = " ".join(re.split(r"[\[=]", pin)[0] for pin in wanted)
        script = f"{runtime.executable} -I {TASK}/carry.py {_INTERPRETER} {_PACKAGES} {names}"
        step = Step(script, {}, {"carry.py": File.of(program)})
        run_installer(sandbox, runtime, step, RegistryAccess((), {}, {}), {_INTERPRETER: name}, packages)

    try:
        with cache.lock(f"pins-{name}"):  # resolved once, so that every episode meets the same agent
            if not (pins := cache.recall("agents", name)):
                cache.remember("agents", name, pins := list(installer.resolve(wanted, None)[0]))
        packages = {_PACKAGES: installer.install(pins, None)}
        return Installed(packages | {_INTERPRETER: filled_once(sandbox, name, carry)}, [f"{_INTERPRETER}/bin"], pins)
    except InstallFailed as failure:
        raise InputError(
            f"{wanted[0]} cannot be installed ({installer_error_summary(str(failure))}); check `pip`."
        ) from None


def _with_npm(sandbox: Sandbox, wanted: tuple[str, ...], settings: RepositorySettings) -> Installed:
    tools = npm_tools(sandbox, wanted, settings)
    return Installed(dict(tools.volumes), [tools.path], list(wanted))


def install(sandbox: Sandbox, command: CommandSettings, settings: RepositorySettings) -> Installed:
    installed = Installed()
    for wanted, way in ((command.pip, _with_pip), (command.npm, _with_npm)):
        if wanted:
            part = way(sandbox, wanted, settings)
            installed = Installed(
                installed.volumes | part.volumes, installed.folders + part.folders, installed.pins + part.pins
            )
    return installed
