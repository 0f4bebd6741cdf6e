"""The npm, pnpm and yarn commands that update lock files, install dependencies and run install scripts."""

import re
import shlex
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from taskmine.core.errors import one_line
from taskmine.core.tree import Tree, join
from taskmine.languages.node import packages, registries
from taskmine.sandbox.paths import PACKAGE_CACHE, TASK
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

NODE = "/opt/node"  # where Node.js lies in a sandbox


class _PackageManagerCommands(NamedTuple):
    """The shell commands of one package manager."""

    lock: str  # brings the lock file in line with the manifests, and changes as little as it can
    install: str  # installs exactly what is locked, and runs no package's install scripts
    build: str  # runs the packages' install scripts


_NPM_LOCK = "npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved $BEFORE"
_PNPM = (
    f"pnpm install --ignore-scripts --ignore-pnpmfile --store-dir={PACKAGE_CACHE}/pnpm "
    "--config.package-import-method=copy --config.strict-peer-dependencies=false --config.engine-strict=false"
)
# yarn 1 fetches the very addresses in its lock file, whatever registry is set.
_YARN = (
    "registry=$(npm config get registry --no-workspaces) && "
    f'sed -Ei "s#{registries.PUBLIC_REGISTRY}/#$registry#" yarn.lock && '
    f'yarn install --ignore-scripts --ignore-engines --non-interactive --registry "$registry" '
    f"--cache-folder {PACKAGE_CACHE}/yarn --mutex file:{PACKAGE_CACHE}/yarn.lock"
)
# "Berry" is the name of yarn 2 and later.
_BERRY = (
    f"cp {TASK}/io/yarnrc.yml ~/.yarnrc.yml && YARN_NPM_REGISTRY_SERVER=$(npm config get registry --no-workspaces) "
    f"YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_GLOBAL_CACHE=1 YARN_CHECKSUM_BEHAVIOR=update "
    f"YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_GLOBAL_FOLDER={PACKAGE_CACHE}/berry yarn install"
)
_NPM_BUILD = "npm rebuild"
# By the name of the npm package that holds each package manager.
_COMMANDS = {
    "npm": _PackageManagerCommands(
        f"{_NPM_LOCK} || {_NPM_LOCK} --legacy-peer-deps",
        "npm ci --ignore-scripts || npm ci --ignore-scripts --legacy-peer-deps",
        _NPM_BUILD,
    ),
    "pnpm": _PackageManagerCommands(
        f"{_PNPM} --lockfile-only --no-frozen-lockfile",
        f"{_PNPM} --frozen-lockfile",
        "pnpm --config.dangerously-allow-all-builds=true --recursive --include-workspace-root rebuild",
    ),
    "yarn": _PackageManagerCommands(_YARN, f"{_YARN} --frozen-lockfile", _NPM_BUILD),
    "@yarnpkg/cli-dist": _PackageManagerCommands(
        f"{_BERRY} --mode=update-lockfile", f"{_BERRY} --mode=skip-build", _NPM_BUILD
    ),
}

_OLDEST_PNPM = 7
_NEWEST_PNPM = 10
_PNPM_OF_LOCK_FORMAT = {"5": 7, "6": 8}
# An error line of npm (`npm error`), yarn 1 (`error`), pnpm (`ERR_PNPM_...`) or a later yarn (`YN0035:`). The four
# excluded codes of yarn are notes and warnings.
_ERROR_LINE = re.compile(r"(?m)^(?:npm (?:error|ERR!)|error|\W*ERR_PNPM\w+|\W*YN00(?!00|02|60|86)\d\d:) *(.+)")


def package_manager_for(tree: Tree, root: str, keep_lock: bool) -> str:
    """Return the package manager that wrote the lock file in the folder `root`, such as `pnpm@9` or `yarn@1`.

    If there is no lock file, or `keep_lock` is false, the result is `npm`, which comes with Node.js. Any other result
    is a package that `npm install` can install.
    """
    lock = packages.lock_file_name(tree, root) if keep_lock else None
    if not lock:
        return "npm"
    name = packages.LOCK_FILES[lock]
    lock_header = tree[join(root, lock)].text()[:1000]
    if name == "pnpm":
        return f"pnpm@{_pnpm_major(tree, root, lock_header)}"
    if name == "npm":
        return "npm"
    berry_format = re.search(r"__metadata:\s+version: (\d+)", lock_header)
    if not berry_format:
        return "yarn@1"
    return "@yarnpkg/cli-dist@3" if int(berry_format[1]) <= 6 else "@yarnpkg/cli-dist@4"


def home(top: str, package_manager: str) -> str:
    """Return the folder below `top` into which a package manager such as `pnpm@9` is installed."""
    return f"{top}/.managers/{package_manager.replace('/', '-')}"


def error_summary(output: str) -> str:
    """Return, as one line, the part of a package manager's output that says what went wrong."""
    errors = _ERROR_LINE.findall(output)
    return one_line(" ".join(errors[:3]) or output[-300:], 240)


def installer_variables(node: str) -> dict[str, str]:
    """Return the environment variables for running a package manager with the Node.js in the folder `node`."""
    return {
        "PATH": f"{node}/bin:{PATH}",
        "NPM_CONFIG_USERCONFIG": f"{TASK}/io/npmrc",
        "npm_config_cache": f"{PACKAGE_CACHE}/npm",
        "npm_config_nodedir": node,
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        "NO_COLOR": "1",
    }


def step(
    action: str, installs: Mapping[str, str], top: str, declared_registries: Sequence[str], day: date | None = None
) -> Step:
    """Return a shell step that runs a package manager in one or more folders.

    `installs` maps each folder to its package manager. The folders are relative to the folder `top`, where pnpm or yarn
    is also installed if needed. `declared_registries` are .npmrc lines that name private registries.

    `action` is `lock` (update the lock file), `install` (install the locked versions) or `build` (run the dependencies'
    install scripts). With `lock`, npm ignores releases made after `day`.
    """
    commands = []
    for folder, package_manager in installs.items():
        prefix = home(top, package_manager)
        if package_manager != "npm" and action != "build":
            commands.append(f"npm install --global --ignore-scripts --prefix {prefix} {package_manager}")
        name = package_manager.rsplit("@", 1)[0]
        command = getattr(_COMMANDS[name], action)
        commands.append(f"(cd {shlex.quote(f'{top}/{folder}')} && PATH={prefix}/bin:$PATH && {{ {command}; }})")
    variables = installer_variables(NODE)
    if day:
        variables["BEFORE"] = f"--before={day + timedelta(days=1)}"
    files = registries.configuration_files(registries.parse_options(declared_registries))
    return Step(" && ".join(commands) or ":", variables, files)


def _pnpm_major(tree: Tree, root: str, lock_header: str) -> int:
    """Return the major version of pnpm to use for the package in the folder `root`. The result is at least 7.

    The version comes from `packageManager` in package.json, or else from the lock file's `lockfileVersion`.
    `lock_header` holds the first lines of the lock file.
    """
    if named := re.match(r"pnpm@(\d+)", str(packages.read_package(tree, root).get("packageManager"))):
        return max(_OLDEST_PNPM, int(named[1]))
    if lock_format := re.search(r"lockfileVersion: '?(\d)", lock_header):
        return _PNPM_OF_LOCK_FORMAT.get(lock_format[1], _NEWEST_PNPM)
    return _NEWEST_PNPM
