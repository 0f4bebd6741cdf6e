"""Finding the addresses of npm registries, and the user's logins for those registries.

If a private registry fails, taskmine does not fall back to the public registry. A stranger could have published a
package there under the same name.
"""

import base64
import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from taskmine.core.configfiles import table
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File, Tree, ancestors, join
from taskmine.languages.node.packages import read_yaml
from taskmine.sandbox.network import RegistryAccess, host_files, proxy_access, with_login, without_credentials

PUBLIC_REGISTRY = r"https?://registry\.(yarnpkg\.com|npmjs\.org)"  # a pattern, for Python and for `sed -E`
# Examples are `registry` and `@acme:registry`.
_REGISTRY_KEY = re.compile(r"(@[\w.-]+:)?registry")
# An example is `//npm.example.org/:_authToken`.
_LOGIN_KEY = re.compile(r"//.*:(_auth|_authToken|_password|username)")
# `key=value` in an .npmrc, or `"key" "value"` in a .yarnrc.
_OPTION = re.compile(r"""\s*"?(?P<key>[^\s#;="]+)"?(?:\s*=\s*|\s+)["']?(?P<value>.*?)["']?\s*""")
# An environment variable in an option's value: `${NPM_TOKEN}` or `${NPM_TOKEN?}`.
_VARIABLE = re.compile(r"\$\{(\w+)\??\}")
_YARN_LOGIN_FIELDS = {"_auth": "npmAuthIdent", "_authToken": "npmAuthToken"}


def declared_registries(tree: Tree, root: str) -> list[str]:
    """Return the private npm registries that the repository configures in `root` or a parent folder.

    Each is an .npmrc line without credentials, such as `@acme:registry=https://npm.example.org`. An address that
    contains a variable is left out.
    """
    options: dict[str, str] = {}
    for folder in reversed(ancestors(join(root, "_"))):
        options |= _yarn_yaml_registries(tree, folder)
        for name in (".yarnrc", ".npmrc"):
            options |= _read_options(tree.get(join(folder, name)))
    declared = []
    for key, url in options.items():
        # An address that holds a variable is passed over, as only the repository's developers know its value.
        is_registry = _REGISTRY_KEY.fullmatch(key) and re.fullmatch(r"https?://[^$]+", url)
        if is_registry and not re.match(PUBLIC_REGISTRY, url):
            declared.append(f"{key}={without_credentials(url)}")
    return declared


def parse_options(lines: Sequence[str]) -> dict[str, str]:
    """Return lines of the form `key=value` as a dictionary."""
    options = {}
    for line in lines:
        key, _, value = line.partition("=")
        options[key] = value
    return options


def configuration_files(options: Mapping[str, str]) -> dict[str, File]:
    """Turn npm options, such as registries and logins, into configuration files to copy into a sandbox.

    The result holds `io/npmrc` for npm, pnpm and yarn 1, and `io/yarnrc.yml` for yarn 2 and later.
    """
    scopes = {}
    logins = {}
    for key, value in options.items():
        address, _, kind = key.rpartition(":")
        if key.startswith("@"):
            scopes[key[1:].partition(":")[0]] = {"npmRegistryServer": value}
        if kind in _YARN_LOGIN_FIELDS:
            logins[address.rstrip("/")] = {_YARN_LOGIN_FIELDS[kind]: value, "npmAlwaysAuth": True}
    yarnrc = {
        "npmScopes": scopes,
        "npmRegistries": logins,
        "unsafeHttpWhitelist": [urlsplit(url).hostname for url in options.values() if url.startswith("http://")],
    }
    npmrc = "".join(f"{key}={value}\n" for key, value in options.items())
    if logins:
        npmrc += "always-auth=true\n"
    return {"io/npmrc": File.of(npmrc.encode()), "io/yarnrc.yml": File.of(json.dumps(yarnrc).encode())}


def access(declared: Sequence[str], settings: RepositorySettings) -> RegistryAccess:
    """Return the addresses, logins and proxies that an installer needs to reach npm registries.

    `declared` holds the registry lines of the repository's .npmrc. These lines override the addresses in the user's own
    npm configuration. If taskmine's `npm_registry` setting is given, only that registry is used.
    """
    user_options = _user_options()
    user_registries = {key: url for key, url in user_options.items() if _REGISTRY_KEY.fullmatch(key) and url}
    registries = user_registries | parse_options(declared)
    if settings.npm_registry:
        registries = {"registry": settings.npm_registry}

    logins = {key: value for key, value in user_options.items() if _LOGIN_KEY.fullmatch(key)}
    for url in registries.values():
        logins |= _login_from_url(with_login(url, tuple(user_registries.values())), logins)
    addresses = {key: without_credentials(url).rstrip("/") + "/" for key, url in registries.items()}
    proxies = {key: user_options[key] for key in ("proxy", "https-proxy", "noproxy") if key in user_options}
    network = proxy_access(user_options.get("cafile"))
    files = network.files | configuration_files(addresses | logins | proxies)
    return RegistryAccess(tuple(addresses.values()), network.variables, files, tuple(logins.values()))


def _login_from_url(url: str, logins: Mapping[str, str]) -> dict[str, str]:
    """Turn the user name and password in a registry's URL into npm's `_auth` option, as a dict with one entry.

    `logins` holds npm's existing login options. The result is empty if `logins` has a login for `url`, or if `url` has
    no user name.
    """
    parts = urlsplit(url)
    address = f"//{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"
    if not parts.username or any(address.startswith(key.rpartition(":")[0]) for key in logins):
        return {}
    login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return {f"{address}:_auth": base64.b64encode(login.encode()).decode()}


def _user_options() -> dict[str, str]:
    """Return the user's npm options, read from the host's npmrc files and `npm_config_*` environment variables.

    A variable overrides the same option in a file.
    """
    from_variables = {}
    for name, value in os.environ.items():
        if name.lower().startswith("npm_config_"):
            from_variables[name.lower().removeprefix("npm_config_")] = value
    global_paths = (from_variables.get("globalconfig"), "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc")
    user_path = from_variables.get("userconfig") or Path.home() / ".npmrc"
    from_files = {}
    for file in host_files(*global_paths, user_path):
        for key, value in _read_options(file).items():
            from_files[key] = _VARIABLE.sub(lambda found: os.environ.get(found[1], ""), value)
    return from_files | from_variables


def _read_options(file: File | None) -> dict[str, str]:
    """Return the options in an .npmrc or a .yarnrc. The dict is empty if `file` is None."""
    if not file:
        return {}
    matches = [_OPTION.fullmatch(line) for line in file.text().splitlines()]
    return {found["key"]: found["value"] for found in matches if found}


def _yarn_yaml_registries(tree: Tree, folder: str) -> dict[str, str]:
    """Return the registry URLs in a folder's .yarnrc.yml, keyed as in an .npmrc: `registry` or `@scope:registry`."""
    yarnrc = read_yaml(tree, join(folder, ".yarnrc.yml"))
    sections = {"registry": yarnrc}
    for scope, section in table(yarnrc, "npmScopes").items():
        sections[f"@{scope}:registry"] = table(section)
    return {
        key: str(section["npmRegistryServer"]) for key, section in sections.items() if "npmRegistryServer" in section
    }
