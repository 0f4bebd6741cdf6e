"""Filling volumes with third-party packages, in the only sandboxes that have a network."""

import re
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

from taskmine.core import cache
from taskmine.core.errors import MachineryError, one_line
from taskmine.core.settings import Limits
from taskmine.core.tree import Tree
from taskmine.sandbox.backends import PACKAGE_CACHE, TASK, Runtime, SandboxSpec
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.network import RegistryAccess
from taskmine.sandbox.steps import Step

NO_TOOL = 97  # the exit status of a script that could not get its installer
_LIMITS = Limits(run_seconds=3600, memory_mb=16384, disk_mb=16384)
_UNREACHABLE = re.compile(
    r"Failed to fetch|error sending request|Request failed after|\b40[13] (Unauthorized|Forbidden)|"
    r"lack of valid authentication|invalid peer certificate|No space left|"
    r"\b(E40[13]|ENEEDAUTH|ENOSPC|ECONNRE(FUSED|SET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|ERR_PNPM_FETCH_40[13]|YN0041)\b|"
    r"SELF_SIGNED_CERT|UNABLE_TO_(GET_ISSUER|VERIFY)|dial tcp|x509: "
)
# Compiling in vain is slow, so one command does it once. The next may find the missing compiler installed.
_failures: WeakKeyDictionary[Sandbox, dict[str, str]] = WeakKeyDictionary()


class InstallFailed(Exception):
    """These requirements cannot be met. The message is the tool's own."""


def package_cache(runtime: Runtime) -> dict[str, str]:
    """The volume in which installers keep their downloads."""
    return {PACKAGE_CACHE: f"packages-{runtime.platform.replace('/', '-')}"}


def run_installer(
    sandbox: Sandbox,
    runtime: Runtime,
    step: Step,
    access: RegistryAccess,
    written: Mapping[str, str],
    read: Mapping[str, str] | None = None,
) -> Tree:
    """Run a step in /task/io, with volumes to write and to read. Gives what it wrote there."""
    spec = SandboxSpec(runtime, _LIMITS, {**(read or {}), **written}, installer=True, read_only=frozenset(read or ()))
    with sandbox.open(spec) as session:
        session.lay({**step.files, **access.files})
        done = session.run(f"mkdir -p {TASK}/io; cd {TASK}/io; {step.script}", {**step.variables, **access.variables})
        if done.status == 0 and (collected := session.collect("io")):
            return collected.written
    output = access.scrub(done.output)
    if done.status == NO_TOOL:
        cure = "check that Python is 3.10 or later, that it has its venv module, and that its index answers"
        raise MachineryError(f"The installer could not be installed ({one_line(output[-250:])}); {cure}.")
    if done.stopped:
        raise MachineryError(f"Installing packages hit the {done.stopped} limit; try again.")
    if _UNREACHABLE.search(output):
        cure = "check the network, the registry's address, the login in ~/.netrc or ~/.npmrc, and SSL_CERT_FILE"
        raise MachineryError(f"Packages could not be fetched ({one_line(output[-400:], 400)}); {cure}.")
    raise InstallFailed(output)


def filled_once(sandbox: Sandbox, name: str, fill: Callable[[], object]) -> str:
    """The name of a volume that is filled once, and recorded last. Raises InstallFailed."""
    with cache.lock(key := sandbox.machine + name):
        if cache.recall("installed", key) and sandbox.backend.has_volume(name):
            return name
        if failure := _failures.setdefault(sandbox, {}).get(name):
            raise InstallFailed(failure)
        cache.forget("installed", key)
        sandbox.backend.remove_volume(name)
        try:
            fill()
        except InstallFailed as error:
            _failures[sandbox][name] = str(error)
            raise
        cache.remember("installed", key, True)
    return name
