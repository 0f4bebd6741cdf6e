"""What an installer's sandbox needs to reach a registry from this machine: proxies, certificates and logins."""

import netrc
import os
import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from taskmine.core.errors import InputError
from taskmine.core.tree import File
from taskmine.sandbox.backends import TASK

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_USER_INFO = re.compile(r"""(?<=://)(?!git@)[^/\s"]*@""")


def without_credentials(text: str) -> str:
    return _USER_INFO.sub("", text)


@dataclass(frozen=True)
class RegistryAccess:
    """What an installer's sandbox is given. It lives in that sandbox's memory, and nowhere else."""

    indexes: tuple[str, ...]  # without credentials
    variables: dict[str, str]
    files: dict[str, File]
    secrets: tuple[str, ...] = ()  # besides those in the variables' addresses

    def scrub(self, text: str) -> str:
        infos = _USER_INFO.findall(" ".join(self.variables.values()))
        for secret in (*self.secrets, *(info.removesuffix("@").rpartition(":")[2] for info in infos)):
            for form in {secret, unquote(secret)} - {""}:
                text = text.replace(form, "****")
        return without_credentials(text)


def host_files(*paths: str | Path | None) -> list[File]:
    return [
        File.of(Path(path).read_bytes()) for path in paths if path and os.path.isfile(path) and os.access(path, os.R_OK)
    ]


def with_login(url: str, known: tuple[str, ...] = ()) -> str:
    """Add the credentials that another of the user's addresses, or their netrc file, has for this host."""
    parts = urlsplit(url)
    if parts.username:
        return url
    for other in map(urlsplit, known):
        if other.username and (other.scheme, other.hostname, other.port) == (parts.scheme, parts.hostname, parts.port):
            return parts._replace(netloc=other.netloc).geturl()
    path = os.environ.get("NETRC") or str(Path.home() / ".netrc")
    try:
        login = netrc.netrc(path).hosts.get(parts.hostname or "") if os.path.isfile(path) else None
    except netrc.NetrcParseError as error:
        raise InputError(f"{path}, line {error.lineno}, is not in netrc's format; correct it.") from None
    if not login:
        return url
    return parts._replace(netloc=f"{quote(login[0], safe='')}:{quote(login[2] or '', safe='')}@{parts.netloc}").geturl()


def proxy_access(certificate: str | None = None) -> RegistryAccess:
    """Proxies and certificates alone. `certificate` is a file that a package manager's own settings name."""
    variables = {name: os.environ[name] for proxy in _PROXIES for name in (proxy, proxy.lower()) if name in os.environ}
    paths = dict.fromkeys((*map(os.environ.get, _BUNDLES), certificate, ssl.get_default_verify_paths().cafile))
    files = {}
    if bundles := host_files(*paths):
        files["io/certificates.pem"] = File.of(b"\n".join(bundle.read() for bundle in bundles))
        variables |= dict.fromkeys((*_BUNDLES, "GIT_SSL_CAINFO"), f"{TASK}/io/certificates.pem")
    return RegistryAccess((), variables, files)
