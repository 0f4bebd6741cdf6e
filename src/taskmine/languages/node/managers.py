"""The commands with which npm, pnpm and yarn lock, install and build."""

import re
import shlex
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from taskmine.core.errors import one_line
from taskmine.core.tree import Tree, join
from taskmine.languages.node import packages, registries
from taskmine.sandbox.backends import PACKAGE_CACHE, TASK
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

NODE = "/opt/node"


class Manager(NamedTuple):
    lock: str  # brings the lock file in line with the manifests, and changes as little as it can
    install: str  # exactly what is locked, with no package's scripts
    build: str  # runs those scripts


_NPM_LOCK = "npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved $BEFORE"
_PNPM = (
    f"pnpm install --ignore-scripts --ignore-pnpmfile --store-dir={PACKAGE_CACHE}/pnpm "
    "--config.package-import-method=copy --config.strict-peer-dependencies=false --config.engine-strict=false"
)
# yarn 1 fetches the very addresses in its lock file, whatever registry is set.
_YARN = (
    f'registry=$(npm config get registry --no-workspaces) && sed -Ei "s#{registries.PUBLIC}/#$registry#" yarn.lock && '
    f'yarn install --ignore-scripts --ignore-engines --non-interactive --registry "$registry" '
    f"--cache-folder {PACKAGE_CACHE}/yarn --mutex file:{PACKAGE_CACHE}/yarn.lock"
)
_BERRY = (
    f"cp {TASK}/io/yarnrc.yml ~/.yarnrc.yml && YARN_NPM_REGISTRY_SERVER=$(npm config get registry --no-workspaces) "
    f"YARN_NODE_LINKER=node-modules YARN_ENABLE_TELEMETRY=0 YARN_ENABLE_GLOBAL_CACHE=1 YARN_CHECKSUM_BEHAVIOR=update "
    f"YARN_ENABLE_IMMUTABLE_INSTALLS=0 YARN_GLOBAL_FOLDER={PACKAGE_CACHE}/berry yarn install"
)
_NPM_BUILD = "npm rebuild"
MANAGERS = {
    "npm": Manager(
        f"{_NPM_LOCK} || {_NPM_LOCK} --legacy-peer-deps",
        "npm ci --ignore-scripts || npm ci --ignore-scripts --legacy-peer-deps",
        _NPM_BUILD,
    ),
    "pnpm": Manager(
        f"{_PNPM} --lockfile-only --no-frozen-lockfile",
        f"{_PNPM} --frozen-lockfile",
        "pnpm --config.dangerously-allow-all-builds=true --recursive --include-workspace-root rebuild",
    ),
    "yarn": Manager(_YARN, f"{_YARN} --frozen-lockfile", _NPM_BUILD),
    "@yarnpkg/cli-dist": Manager(f"{_BERRY} --mode=update-lockfile", f"{_BERRY} --mode=skip-build", _NPM_BUILD),
}


def choose(tree: Tree, root: str, locked: bool) -> str:
    """The manager that wrote a lock file, as a package to install. npm comes with Node.js."""
    lock = packages.lock_of(tree, root) if locked else None
    name = packages.LOCKS[lock] if lock else "npm"
    head = tree[join(root, lock)].text()[:1000] if lock else ""
    if name == "pnpm":
        named = re.match(r"pnpm@(\d+)", str(packages.package(tree, root).get("packageManager")))
        written = re.search(r"lockfileVersion: '?(\d)", head)
        return f"pnpm@{max(7, int(named[1])) if named else {'5': 7, '6': 8}.get(written[1] if written else '', 10)}"
    if berry := re.search(r"__metadata:\s+version: (\d+)", head):
        return f"@yarnpkg/cli-dist@{3 if int(berry[1]) <= 6 else 4}"
    return "yarn@1" if name == "yarn" else name


def home(top: str, spec: str) -> str:
    return f"{top}/.managers/{spec.replace('/', '-')}"


def gist(output: str) -> str:
    """The part of a manager's output that says what went wrong."""
    errors = re.findall(r"(?m)^(?:npm (?:error|ERR!)|error|\W*ERR_PNPM\w+|\W*YN00(?!00|02|60|86)\d\d:) *(.+)", output)
    return one_line(" ".join(errors[:3]) or output[-300:], 240)


def variables(node: str) -> dict[str, str]:
    """For an installer. `node` is the toolchain's folder."""
    return {
        "PATH": f"{node}/bin:{PATH}",
        "NPM_CONFIG_USERCONFIG": f"{TASK}/io/npmrc",
        "npm_config_cache": f"{PACKAGE_CACHE}/npm",
        "npm_config_nodedir": node,
        **dict.fromkeys(("npm_config_audit", "npm_config_fund", "npm_config_update_notifier"), "false"),
        "NO_COLOR": "1",
    }


def step(action: str, installs: Mapping[str, str], top: str, declared: Sequence[str], day: date | None = None) -> Step:
    """One of a manager's commands in each folder below `top`, which also gets the managers themselves."""
    lines = []
    for folder, spec in installs.items():
        if spec != "npm" and action != "build":
            lines.append(f"npm install --global --ignore-scripts --prefix {home(top, spec)} {spec}")
        command = getattr(MANAGERS[spec.rpartition("@")[0] or spec], action)
        lines.append(f"(cd {shlex.quote(f'{top}/{folder}')} && PATH={home(top, spec)}/bin:$PATH && {{ {command}; }})")
    before = {"BEFORE": f"--before={day + timedelta(days=1)}"} if day else {}
    files = registries.settings_files(registries.options_of(declared))
    return Step(" && ".join(lines) or ":", variables(NODE) | before, files)
