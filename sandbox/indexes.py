"""How this machine reaches package indexes: their addresses, credentials, proxies and certificates.

An index that the user or the repository names is always used. Falling back to the public one could install a
stranger's package under a private name.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from taskmine.core.configfiles import ini, lines, table, toml, words
from taskmine.sandbox.network import RegistryAccess, host_files, proxy_access, with_login, without_credentials


def private_indexes(urls: Iterable[str]) -> tuple[str, ...]:
    """Those of a repository's indexes that are not simply the public one, for which the user may have a mirror."""
    named = (without_credentials(url) for url in urls if url.startswith(("http://", "https://")))
    return tuple(dict.fromkeys(url for url in named if not re.match(r"https?://pypi(\.python)?\.org\b", url)))


def _configured() -> tuple[list[str], list[str], str | None]:
    """The default index, most binding first; further indexes; and a certificate file; by uv's and pip's settings."""
    variables, home = os.environ, Path.home()
    config = Path(variables.get("XDG_CONFIG_HOME") or home / ".config")
    default = [variables.get(name, "") for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")]
    extra = " ".join(
        variables.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
    ).split()
    certificate = None
    for uv in map(toml, host_files(variables.get("UV_CONFIG_FILE"), config / "uv/uv.toml", "/etc/uv/uv.toml")):
        for index in uv.get("index", []):
            (default if index.get("default") else extra).append(index.get("url", ""))
        for scope in (uv, table(uv, "pip")):
            default += lines(scope.get("index-url"))
            extra += lines(scope.get("extra-index-url"))
    mac = home / "Library/Application Support/pip/pip.conf"
    pip_files = (variables.get("PIP_CONFIG_FILE"), mac, config / "pip/pip.conf", home / ".pip/pip.conf")
    for pip in map(ini, host_files(*pip_files, "/etc/pip.conf", "/etc/xdg/pip/pip.conf")):
        options = {
            key.replace("_", "-"): value for key, value in (table(pip, "global") | table(pip, "install")).items()
        }
        default += lines(options.get("index-url"))
        extra += words(options.get("extra-index-url"))
        certificate = certificate or options.get("cert")
    return _addresses(default), _addresses(extra), certificate


def _addresses(values: list[str]) -> list[str]:
    """uv allows `name=URL`. An index in a folder is left out, since a sandbox cannot see it."""
    return [found[0] for value in values if (found := re.search(r"https?://\S+", value))]


def access(setting: str | None, declared: tuple[str, ...]) -> RegistryAccess:
    """`setting` is the task set's `index_url`, which replaces every other index."""
    defaults, extras, certificate = _configured()
    known = (*defaults, *extras)
    default = [with_login(url, known) for url in ([setting] if setting else defaults[:1])]
    extra = [] if setting else [with_login(url, known) for url in (*declared, *extras)]
    network = proxy_access(certificate)
    variables = dict(network.variables)
    if default:
        variables |= dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), default[0])
    if extra:
        variables |= dict.fromkeys(("UV_INDEX", "PIP_EXTRA_INDEX_URL"), " ".join(extra))
    return RegistryAccess(tuple(map(without_credentials, extra + default)), variables, network.files)
