"""How this machine reaches npm registries: their addresses and logins.

A registry that the user or the repository names is always used. Falling back to the public one could install a
stranger's package under a private name.
"""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, ancestors, join
from taskmine.languages.node.packages import table, yaml
from taskmine.sandbox.network import RegistryAccess, host_files, proxy_access, with_login, without_credentials

PUBLIC = r"https?://registry\.(yarnpkg\.com|npmjs\.org)"
_REGISTRY = re.compile(r"(@[\w.-]+:)?registry")
_LOGIN = re.compile(r"//.*:(_auth|_authToken|_password|username)")


def _pairs(file: File | None) -> Iterator[tuple[str, str]]:
    """Of an .npmrc, or of a .yarnrc, which has a space for the `=`."""
    for line in file.text().splitlines() if file else ():
        if found := re.fullmatch(r"""\s*"?([^\s#;="]+)"?(?:\s*=\s*|\s+)["']?(.*?)["']?\s*""", line):
            yield found[1], found[2]


def declared(tree: Tree, root: str) -> list[str]:
    """The private registries that a repository names, as lines of an .npmrc. Its logins are never used."""
    found: dict[str, str] = {}
    for folder in ancestors(join(root, "_"))[::-1]:
        berry = yaml(tree.get(join(folder, ".yarnrc.yml")))
        scopes = {f"@{name}:registry": table(scope) for name, scope in table(berry.get("npmScopes")).items()}
        found |= {
            key: str(own.get("npmRegistryServer"))
            for key, own in ({"registry": berry} | scopes).items()
            if "npmRegistryServer" in own
        }
        found.update(pair for name in (".yarnrc", ".npmrc") for pair in _pairs(tree.get(join(folder, name))))
    named = (
        (key, url) for key, url in found.items() if _REGISTRY.fullmatch(key) and re.fullmatch(r"https?://[^$]+", url)
    )
    return [f"{key}={without_credentials(url)}" for key, url in named if not re.match(PUBLIC, url)]


def settings_files(options: Mapping[str, str]) -> dict[str, File]:
    """The same options for npm, pnpm and yarn 1, and for later yarns."""
    scopes = {key[1:].partition(":")[0]: url for key, url in options.items() if key[0] == "@"}
    logins: dict[str, dict[str, object]] = {}
    for key, value in options.items():
        address, _, kind = key.rpartition(":")
        if kind in ("_auth", "_authToken"):
            field = "npmAuthToken" if kind == "_authToken" else "npmAuthIdent"
            logins[address.rstrip("/")] = {field: value, "npmAlwaysAuth": True}
    berry = {
        "npmScopes": {name: {"npmRegistryServer": url} for name, url in scopes.items()},
        "npmRegistries": logins,
        "unsafeHttpWhitelist": [urlsplit(url).hostname for url in options.values() if url.startswith("http://")],
    }
    lines = [f"{key}={value}\n" for key, value in options.items()] + ["always-auth=true\n"] * bool(logins)
    return {"io/npmrc": File.of("".join(lines).encode()), "io/yarnrc.yml": File.of(json.dumps(berry).encode())}


def options_of(lines: Sequence[str]) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in lines)


def _configured() -> dict[str, str]:
    variables = {
        name[11:].lower(): value for name, value in os.environ.items() if name.lower().startswith("npm_config_")
    }
    paths = (variables.get("globalconfig"), "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc")
    files = host_files(*paths, variables.get("userconfig") or Path.home() / ".npmrc")
    saved = {key: value for file in files for key, value in _pairs(file)}
    return {k: re.sub(r"\$\{(\w+)\??\}", lambda n: os.environ.get(n[1], ""), v) for k, v in saved.items()} | variables


def access(repository: Sequence[str], settings: RepositorySettings) -> RegistryAccess:
    """`repository` is what `declared` gave. The setting `npm_registry` replaces every other registry."""
    own = _configured()
    registries = {key: url for key, url in own.items() if _REGISTRY.fullmatch(key) and url}
    known = tuple(registries.values())
    registries = {"registry": settings.npm_registry} if settings.npm_registry else registries | options_of(repository)
    logins = {key: value for key, value in own.items() if _LOGIN.fullmatch(key)}
    for url in registries.values():
        parts = urlsplit(with_login(url, known))
        address = f"//{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"
        if parts.username and not any(address.startswith(key.rpartition(":")[0]) for key in logins):
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            logins[f"{address}:_auth"] = base64.b64encode(login.encode()).decode()
    addresses = {key: without_credentials(url).rstrip("/") + "/" for key, url in registries.items()}
    proxies = {key: own[key] for key in ("proxy", "https-proxy", "noproxy") if key in own}
    network = proxy_access(own.get("cafile"))
    files = network.files | settings_files(addresses | logins | proxies)
    return RegistryAccess(tuple(addresses.values()), network.variables, files, tuple(logins.values()))
