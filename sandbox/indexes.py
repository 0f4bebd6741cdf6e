"""Choosing the Python package indexes that uv and pip use when they install packages in a sandbox.

If the task set has an `index_url` setting, that is the only index. Otherwise the indexes come from the repository's
files and from this machine's settings for uv and pip. A private index is never replaced by PyPI, because PyPI could
hold a stranger's package under a private name.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from taskmine.core.configfiles import ini, lines, table, toml, words
from taskmine.sandbox.network import RegistryAccess, host_files, proxy_access, with_login, without_credentials

# This matches the address of the public Python package index, in its present and its old form.
_PUBLIC_INDEX = re.compile(r"https?://pypi(\.python)?\.org\b")


@dataclass
class _HostIndexSettings:
    """The package indexes that uv and pip are set up to use on this machine.

    Several settings can name the main index, so `defaults` lists all their values, highest priority first. `extras`
    lists the additional indexes. `certificate` is the path in pip's `cert` setting.
    """

    defaults: list[str] = field(default_factory=list)
    extras: list[str] = field(default_factory=list)
    certificate: str | None = None


def private_indexes(urls: Iterable[str]) -> tuple[str, ...]:
    """Return the HTTP and HTTPS addresses in `urls` other than PyPI's, with credentials and repeats removed.

    `urls` are the package indexes that a repository declares. PyPI is left out because the user may have to reach it
    through a mirror.
    """
    addresses = (without_credentials(url) for url in urls if url.startswith(("http://", "https://")))
    return tuple(dict.fromkeys(url for url in addresses if not _PUBLIC_INDEX.match(url)))


def python_index_access(setting: str | None, declared: tuple[str, ...]) -> RegistryAccess:
    """Return the variables and files that uv and pip need to reach the package indexes from a sandbox.

    `setting` is the task set's `index_url`, and replaces every other index. Without `setting`, the sandbox uses this
    machine's indexes and the repository's indexes (`declared`). The result includes this machine's logins, proxies and
    certificates.
    """
    host = _read_host_settings()
    host_defaults = _http_addresses(host.defaults)
    host_extras = _http_addresses(host.extras)
    if setting:
        defaults = [setting]
        extras = []
    else:
        defaults = host_defaults[:1]
        extras = [*declared, *host_extras]
    known = (*host_defaults, *host_extras)
    defaults = [with_login(url, known) for url in defaults]
    extras = [with_login(url, known) for url in extras]

    network = proxy_access(host.certificate)
    variables = dict(network.variables)
    if defaults:
        variables |= dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), defaults[0])
    if extras:
        variables |= dict.fromkeys(("UV_INDEX", "PIP_EXTRA_INDEX_URL"), " ".join(extras))
    return RegistryAccess(tuple(map(without_credentials, extras + defaults)), variables, network.files)


def _read_host_settings() -> _HostIndexSettings:
    """Collect the addresses of the Python package indexes that this machine is set up to use.

    The lists hold the addresses from the environment variables first, then from uv's files, and last from pip's.
    """
    settings = _HostIndexSettings()
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        settings.defaults.append(os.environ.get(name, ""))
    for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        settings.extras += os.environ.get(name, "").split()
    config_folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    _add_uv_files(settings, config_folder)
    _add_pip_files(settings, config_folder)
    return settings


def _add_uv_files(settings: _HostIndexSettings, config_folder: Path) -> None:
    for file in host_files(os.environ.get("UV_CONFIG_FILE"), config_folder / "uv/uv.toml", "/etc/uv/uv.toml"):
        config = toml(file)
        for index in config.get("index", []):
            if index.get("default"):
                settings.defaults.append(index.get("url", ""))
            else:
                settings.extras.append(index.get("url", ""))
        for section in (config, table(config, "pip")):
            settings.defaults += lines(section.get("index-url"))
            settings.extras += lines(section.get("extra-index-url"))


def _add_pip_files(settings: _HostIndexSettings, config_folder: Path) -> None:
    files = host_files(
        os.environ.get("PIP_CONFIG_FILE"),
        Path.home() / "Library/Application Support/pip/pip.conf",
        config_folder / "pip/pip.conf",
        Path.home() / ".pip/pip.conf",
        "/etc/pip.conf",
        "/etc/xdg/pip/pip.conf",
    )
    for file in files:
        config = ini(file)
        merged = table(config, "global") | table(config, "install")
        options = {key.replace("_", "-"): value for key, value in merged.items()}
        settings.defaults += lines(options.get("index-url"))
        settings.extras += words(options.get("extra-index-url"))
        if not settings.certificate:
            settings.certificate = options.get("cert")


def _http_addresses(values: list[str]) -> list[str]:
    """Return the HTTP or HTTPS address in each value: uv's form `corp=https://a/simple` gives `https://a/simple`.

    A value with no such address, such as a local folder, is left out, because a sandbox cannot see it.
    """
    matches = (re.search(r"https?://\S+", value) for value in values)
    return [match[0] for match in matches if match]
