"""Installing third-party packages into volumes, which are named folders that outlive the sandboxes that mount them.

The sandboxes in which packages are installed are the only ones that have a network.
"""

import re
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

from taskmine.core import cache
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.settings import Limits
from taskmine.core.tree import Tree
from taskmine.sandbox.contract import Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess
from taskmine.sandbox.paths import PACKAGE_CACHE, TASK
from taskmine.sandbox.session import CommandResult
from taskmine.sandbox.steps import Step

# An install script exits with this status when it cannot set up the installer itself.
INSTALLER_MISSING = 97
_INSTALLER_LIMITS = Limits(run_seconds=3600, memory_mb=16384, disk_mb=16384)
# These messages blame the network, a login or the disk, and not the requirements. Examples are uv's `Failed to fetch`,
# npm's `ECONNREFUSED` and Go's `dial tcp`.
_MACHINERY_FAILURE = re.compile(
    r"Failed to fetch|error sending request|Request failed after|\b40[13] (Unauthorized|Forbidden)|"
    r"lack of valid authentication|invalid peer certificate|No space left|"
    r"\b(E40[13]|ENEEDAUTH|ENOSPC|ECONNRE(FUSED|SET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ERR_PNPM_FETCH_40[13]|YN0041)\b|"
    r"SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY)|dial tcp|x509: "
)
# A failing build is slow, so a command tries each volume only once. The failures are not stored on disk, because the
# next command may find that the missing compiler has been installed.
_failed_installs: WeakKeyDictionary[Sandbox, dict[str, str]] = WeakKeyDictionary()


class InstallFailed(Exception):
    """The error for requirements that cannot be resolved or built. The message is the installer's own output."""


def package_cache(runtime: Runtime) -> dict[str, str]:
    """Return `{mount point: volume name}` for the shared folder in which package managers cache their downloads.

    There is one such volume for each platform, such as `packages-linux-x86_64`.
    """
    return {PACKAGE_CACHE: f"packages-{runtime.platform.replace('/', '-')}"}


def run_installer(
    sandbox: Sandbox,
    runtime: Runtime,
    step: Step,
    access: RegistryAccess,
    written: Mapping[str, str],
    read: Mapping[str, str] | None = None,
) -> Tree:
    """Run the install script `step` in a new sandbox that has a network.

    The script runs in /task/io. Return the files that the script wrote there, with paths such as `io/NAME`.

    `access` supplies the registries' addresses and logins. `written` and `read` are both `{mount point: volume name}`,
    where a volume is a cached folder. The script can change only the volumes in `written`.

    Raises InstallFailed if the requested packages cannot be resolved or built. Raises MachineryError if the network, a
    login, a resource limit or a missing package manager is to blame.
    """
    read = read or {}
    spec = SandboxSpec(runtime, _INSTALLER_LIMITS, {**read, **written}, installer=True, read_only=frozenset(read))
    with sandbox.open(spec) as session:
        session.lay({**step.files, **access.files})
        script = f"mkdir -p {TASK}/io; cd {TASK}/io; {step.script}"
        result = session.run(script, {**step.variables, **access.variables})
        if result.status == 0:
            collected = session.collect("io")
            if collected:
                return collected.written
    raise _install_error(result, access)


def _install_error(result: CommandResult, access: RegistryAccess) -> MachineryError | InstallFailed:
    """Return the error to raise for a failed install, with credentials removed from its message.

    It is a MachineryError if the network, a login, a resource limit or a missing package manager is to blame. Otherwise
    the requested packages are at fault, and it is an InstallFailed.
    """
    output = access.scrub(result.output)
    if result.status == INSTALLER_MISSING:
        advice = "check that Python is 3.10 or later, that it has its venv module, and that its index answers"
        return MachineryError(f"The installer could not be installed ({one_line(output[-250:])}); {advice}.")
    if result.stopped:
        return MachineryError(f"Installing packages hit the {result.stopped} limit; try again.")
    if _MACHINERY_FAILURE.search(output):
        advice = "check the network, the registry's address, the login in ~/.netrc or ~/.npmrc, and SSL_CERT_FILE"
        return MachineryError(f"Packages could not be fetched ({one_line(output[-400:], 400)}); {advice}.")
    return InstallFailed(output)


def ensure_volume(sandbox: Sandbox, name: str, fill: Callable[[], object]) -> str:
    """Call `fill` to make the volume (a cached folder) `name`, unless the volume is already complete. Return `name`.

    A volume counts as complete only once `fill` has returned. A half-filled volume is deleted and made again.

    An InstallFailed from `fill` is remembered. Later calls with the same `sandbox` and `name` raise that error without
    calling `fill`.
    """
    key = sandbox.machine + name
    with cache.lock(key):
        if cache.recall("installed", key) and sandbox.backend.has_volume(name):
            return name
        failures = _failed_installs.setdefault(sandbox, {})
        if failures.get(name):
            raise InstallFailed(failures[name])
        cache.forget("installed", key)
        sandbox.backend.remove_volume(name)
        try:
            fill()
        except InstallFailed as error:
            failures[name] = str(error)
            raise
        cache.remember("installed", key, True)
    return name
