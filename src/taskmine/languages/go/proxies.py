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

_NAMES = ("GOPROXY", "GOPRIVATE", "GONOPROXY", "GOINSECURE")


def access(settings: RepositorySettings) -> RegistryAccess:
    """`go_proxy` replaces every other way to a module."""
    saved = host_files(os.environ.get("GOENV") or Path(platformdirs.user_config_dir(), "go/env"))
    known = dict(line.partition("=")[::2] for file in saved for line in file.text().splitlines()) | os.environ
    own = {"GOPROXY": settings.go_proxy} if settings.go_proxy else {n: known[n] for n in _NAMES if known.get(n)}
    if "GOPROXY" in own:
        own["GOPROXY"] = re.sub(r"https://[^,|]+", lambda url: with_login(url[0]), own["GOPROXY"])
    # Private modules come straight from their hosts, by git, which reads a netrc file.
    hosts = re.findall(r"(?:^|,)([\w.-]+)(?=[/,]|$)", f"{own.get('GOPRIVATE', '')},{own.get('GONOPROXY', '')}")
    logins = [parts for host in hosts if (parts := urlsplit(with_login(f"https://{host}"))).username]
    secrets = tuple(unquote(parts.password or "") for parts in logins)
    lines = (
        f"machine {parts.hostname} login {unquote(parts.username or '')} password {secret}\n"
        for parts, secret in zip(logins, secrets, strict=True)
    )
    network = proxy_access()
    files = network.files | {"io/netrc": File.of("".join(lines).encode())}
    return replace(network, variables=network.variables | own, files=files, secrets=secrets)
