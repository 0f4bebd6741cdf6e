"""Lock files for manifests that have none, or whose own are out of date."""

from dataclasses import replace
from datetime import date

from taskmine.core import cache
from taskmine.core.settings import RepositorySettings
from taskmine.languages.installs import install, run_fetch
from taskmine.languages.node import managers, packages, registries
from taskmine.languages.recipe import Environment
from taskmine.languages.runtime import Layered, manifest_files, manifest_texts
from taskmine.sandbox.backends import TASK
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import package_cache

_SCRATCH = "/tmp/lock"


def _step(environment: Environment, day: date | None) -> Step:
    """It leaves the lock files in io/manifests."""
    step = managers.step("lock", environment.installs or {}, _SCRATCH, environment.indexes, day)
    names = " -o ".join(f"-name {name}" for name in packages.LOCKS)
    found = rf"find . \( -name node_modules -o -name .managers \) -prune -o \( {names} \) -print0"
    handed = f"cd {_SCRATCH} && {found} | xargs -0r cp --parents -t {TASK}/io/manifests"
    script = f"cp -r manifests {_SCRATCH} && {step.script} && {handed}"
    return replace(step, script=script, files={**step.files, **manifest_files(environment)})


def locked(
    language: Layered, sandbox: Sandbox, environment: Environment, settings: RepositorySettings, day: date | None
) -> Environment:
    """What its lock files do not say is the newest release of the day. Raises InstallFailed."""
    access = registries.access(environment.indexes, settings)
    key = cache.digest(environment.id, day or date.today(), access.indexes)
    with cache.lock(key):
        if (locks := cache.recall("resolutions", key)) is None:
            runtime = language.runtime(sandbox, environment)
            node = install(sandbox, runtime, language.layers(environment)[:1], settings)
            written = run_fetch(sandbox, runtime, _step(environment, day), access, package_cache(runtime), node)
            locks = manifest_texts({path.removeprefix("io/manifests/"): f.text() for path, f in written.items()}) or {}
            cache.remember("resolutions", key, locks)
    manifests = {**(environment.manifests or {}), **locks}
    return environment.model_copy(update={"manifests": manifests, "resolved_as_of": day and day.isoformat()})
