"""Finding the user's settings for downloading Go modules: proxies, private module paths and logins."""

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
    """Return the user's values of GOPROXY, GOPRIVATE, GONOPROXY and GOINSECURE, leaving out any that are not set.

    An environment variable overrides the value that was saved with `go env -w`.
    """
    values = {}
    for file in host_files(os.environ.get("GOENV") or Path(platformdirs.user_config_dir(), "go/env")):
        for line in file.text().splitlines():
            name, _, value = line.partition("=")
            values[name] = value
    values.update(os.environ)
    return {name: values[name] for name in _VARIABLE_NAMES if values.get(name)}


def _private_hosts(variables: dict[str, str]) -> list[str]:
    """Return the host names in GOPRIVATE and GONOPROXY, whose modules are downloaded without a proxy.

    The pattern `git.example.com/team/*` gives `git.example.com`. A pattern with a wildcard in the host name is skipped.
    """
    patterns = f"{variables.get('GOPRIVATE', '')},{variables.get('GONOPROXY', '')}"
    return re.findall(r"(?:^|,)([\w.-]+)(?=[/,]|$)", patterns)


def access(settings: RepositorySettings) -> RegistryAccess:
    """Return the environment variables, files and logins that a sandbox needs to download Go modules.

    If the `go_proxy` setting is given, it is used instead of the user's own GOPROXY, GOPRIVATE and related variables.
    """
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
