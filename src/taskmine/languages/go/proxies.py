"""How this machine reaches Go modules: its proxies, its private paths, and their logins."""

import os
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import platformdirs

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.sandbox.network import RegistryAccess, host_files, proxy_access, with_login

_VARIABLE_NAMES = ("GOPROXY", "GOPRIVATE", "GONOPROXY", "GOINSECURE")


def _host_variables() -> dict[str, str]:
    """Return the user's own settings for fetching modules, from `go env -w` and then from the environment."""
    values = {}
    for file in host_files(os.environ.get("GOENV") or Path(platformdirs.user_config_dir(), "go/env")):
        for line in file.text().splitlines():
            name, _, value = line.partition("=")
            values[name] = value
    values.update(os.environ)
    return {name: values[name] for name in _VARIABLE_NAMES if values.get(name)}


def _private_hosts(variables: dict[str, str]) -> list[str]:
    """Return the hosts from which modules come directly. A pattern with a wildcard in its host names none."""
    patterns = f"{variables.get('GOPRIVATE', '')},{variables.get('GONOPROXY', '')}"
    return re.findall(r"(?:^|,)([\w.-]+)(?=[/,]|$)", patterns)


def access(settings: RepositorySettings) -> RegistryAccess:
    """Return the variables and logins for downloading modules. The `go_proxy` setting replaces all the host's ways."""
    variables = {"GOPROXY": settings.go_proxy} if settings.go_proxy else _host_variables()
    if "GOPROXY" in variables:
        variables["GOPROXY"] = re.sub(r"https://[^,|]+", lambda url: with_login(url[0]), variables["GOPROXY"])
    # Private modules come straight from their hosts by git, which reads its logins from a netrc file.
    netrc = ""
    passwords = []
    for host in _private_hosts(variables):
        address = urlsplit(with_login(f"https://{host}"))
        if address.username:
            password = unquote(address.password or "")
            netrc += f"machine {address.hostname} login {unquote(address.username)} password {password}\n"
            passwords.append(password)
    network = proxy_access()
    files = network.files | {"io/netrc": File.of(netrc.encode())}
    return replace(network, variables=network.variables | variables, files=files, secrets=tuple(passwords))
