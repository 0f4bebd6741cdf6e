"""Generating lock files for Node.js projects whose lock files are missing or out of date."""

from dataclasses import replace
from datetime import date

from taskmine.core import cache
from taskmine.core.settings import RepositorySettings
from taskmine.languages.installs import install, run_fetch
from taskmine.languages.node import package_managers, packages, registries
from taskmine.languages.recipe import Environment
from taskmine.languages.runtime import LanguageRuntime, manifest_files, manifest_texts
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.paths import TASK
from taskmine.sandbox.steps import Step
from taskmine.sandbox.volumes import package_cache

_SCRATCH = "/tmp/lock"


def with_fresh_locks(
    language: LanguageRuntime,
    sandbox: Sandbox,
    environment: Environment,
    settings: RepositorySettings,
    day: date | None,
) -> Environment:
    """Return a copy of `environment` whose lock files are created or updated to agree with its package.json files.

    The package manager is run in a sandbox, and the result is cached. A package that the old lock files do not pin gets
    its newest release. With npm, releases made after `day` are ignored. Raises InstallFailed.
    """
    access = registries.access(environment.indexes, settings)
    key = cache.digest(environment.id, day or date.today(), access.indexes)
    with cache.lock(key):
        locks = cache.recall("resolutions", key)
        if locks is None:
            runtime = language.sandbox_runtime(sandbox, environment)
            toolchain_layer = language.layers(environment)[0]
            toolchain = install(sandbox, runtime, [toolchain_layer], settings)
            step = _locking_step(environment, day)
            written = run_fetch(sandbox, runtime, step, access, package_cache(runtime), toolchain)
            texts = {path.removeprefix("io/manifests/"): file.text() for path, file in written.items()}
            locks = manifest_texts(texts) or {}
            cache.remember("resolutions", key, locks)
    manifests = {**(environment.manifests or {}), **locks}
    return environment.model_copy(update={"manifests": manifests, "resolved_as_of": day.isoformat() if day else None})


def _locking_step(environment: Environment, day: date | None) -> Step:
    """Return a shell step that creates or updates the lock files for the package.json files in `environment`.

    It works in a temporary folder, and copies only the lock files back to `io/manifests`. If `day` is given, npm
    ignores releases made after it.
    """
    step = package_managers.step("lock", environment.installs or {}, _SCRATCH, environment.indexes, day)
    names = " -o ".join(f"-name {name}" for name in packages.LOCK_FILES)
    find_locks = rf"find . \( -name node_modules -o -name .managers \) -prune -o \( {names} \) -print0"
    copy_back = f"cd {_SCRATCH} && {find_locks} | xargs -0r cp --parents -t {TASK}/io/manifests"
    script = f"cp -r manifests {_SCRATCH} && {step.script} && {copy_back}"
    return replace(step, script=script, files={**step.files, **manifest_files(environment)})
