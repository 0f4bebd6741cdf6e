"""Gathering this machine's proxies, certificates and logins, so that a sandbox can reach package registries."""

import netrc
import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from taskmine.core.errors import InputError
from taskmine.core.tree import File
from taskmine.sandbox.paths import TASK

_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATE_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_CERTIFICATE_FILE = "io/certificates.pem"
# This matches the `user:password@` of `https://user:password@host/`. The `git@` of an SSH address is no secret.
_USER_INFO = re.compile(r"""(?<=://)(?!git@)[^/\s"]*@""")


def without_credentials(text: str) -> str:
    """Remove the user name and password from every URL in a text."""
    return _USER_INFO.sub("", text)


@dataclass(frozen=True)
class RegistryAccess:
    """The environment variables and files that a package manager in a sandbox needs to reach its registries.

    They can hold credentials, so they go only into that sandbox's memory and are never written to disk.
    """

    indexes: tuple[str, ...]  # These are the registries' addresses, without credentials.
    variables: dict[str, str]
    files: dict[str, File]  # The paths are relative to /task.
    secrets: tuple[str, ...] = ()  # These are the credentials that are not part of a URL in `variables`.

    def scrub(self, text: str) -> str:
        """Remove every credential from an installer's output, so that the output can be shown or stored."""
        secrets = list(self.secrets)
        for user_info in _USER_INFO.findall(" ".join(self.variables.values())):
            # This is the password or, where there is none, a token that stands in the user name's place.
            secrets.append(user_info.removesuffix("@").rpartition(":")[2])
        for secret in secrets:
            if secret:
                text = text.replace(secret, "****").replace(unquote(secret), "****")
        return without_credentials(text)


def host_files(*paths: str | Path | None) -> list[File]:
    """Return the files at `paths` on this machine, in order, skipping each path that is None, missing or unreadable."""
    files = []
    for path in paths:
        if path and os.path.isfile(path) and os.access(path, os.R_OK):
            files.append(File.of(Path(path).read_bytes()))
    return files


def with_login(url: str, known: tuple[str, ...] = ()) -> str:
    """Return `url` with the user's login added, as in `https://user:password@host/`.

    The login is copied from a URL in `known` that has the same scheme, host and port, or else from the user's netrc
    file. `url` is returned unchanged if it already has a login, or if none is found. Raises InputError if the netrc
    file is malformed.
    """
    parts = urlsplit(url)
    if parts.username:
        return url
    for other in map(urlsplit, known):
        if other.username and (other.scheme, other.hostname, other.port) == (parts.scheme, parts.hostname, parts.port):
            return parts._replace(netloc=other.netloc).geturl()
    login = _netrc_login(parts.hostname or "")
    if login is None:
        return url
    return parts._replace(netloc=f"{login}@{parts.netloc}").geturl()


def _netrc_login(host: str) -> str | None:
    """Return a host's `user:password` from the netrc file, quoted for a URL, or None if the file has no such entry."""
    path = os.environ.get("NETRC") or str(Path.home() / ".netrc")
    if not os.path.isfile(path):
        return None
    try:
        entries = netrc.netrc(path).hosts
    except netrc.NetrcParseError as error:
        raise InputError(f"{path}, line {error.lineno}, is not in netrc's format; correct it.") from None
    if host not in entries:
        return None
    user, _account, password = entries[host]
    return f"{quote(user, safe='')}:{quote(password or '', safe='')}"


def proxy_access(certificate: str | None = None) -> RegistryAccess:
    """Return this machine's proxy variables and trusted certificates, for a sandbox that installs packages.

    The result names no package index. `certificate` is the path of an extra certificate file to trust.
    """
    variables = {}
    for proxy in _PROXY_VARIABLES:
        for name in (proxy, proxy.lower()):
            if name in os.environ:
                variables[name] = os.environ[name]

    # Each tool reads a different variable, so all are pointed at one file that holds every certificate.
    paths = [*map(os.environ.get, _CERTIFICATE_VARIABLES), certificate, ssl.get_default_verify_paths().cafile]
    bundles = host_files(*dict.fromkeys(paths))
    files = {}
    if bundles:
        files[_CERTIFICATE_FILE] = File.of(b"\n".join(bundle.read() for bundle in bundles))
        variables |= dict.fromkeys((*_CERTIFICATE_VARIABLES, "GIT_SSL_CAINFO"), f"{TASK}/{_CERTIFICATE_FILE}")
    return RegistryAccess((), variables, files)
