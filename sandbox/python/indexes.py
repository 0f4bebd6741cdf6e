"""How this machine reaches package indexes: their addresses, credentials, proxies and certificates.

An index that the user or the repository names is always used. Falling back to the public one could install a
stranger's package under a private name.
"""

import netrc
import os
import re
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from sandbox.backends import TASK
from sandbox.python.configfiles import ini, lines, table, toml, words
from sandbox.tree import File
from workspace.errors import InputError

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE")
_USER_INFO = re.compile(r"(?<=://)(?!git@)[^/\s]*@")


def without_credentials(text: str) -> str:
    return _USER_INFO.sub("", text)


def private_indexes(urls: Iterable[str]) -> tuple[str, ...]:
    """Those of a repository's indexes that are not simply the public one, for which the user may have a mirror."""
    named = (without_credentials(url) for url in urls if url.startswith(("http://", "https://")))
    return tuple(dict.fromkeys(url for url in named if not re.match(r"https?://pypi(\.python)?\.org\b", url)))


@dataclass(frozen=True)
class Access:
    """What an installer's sandbox is given. It lives in that sandbox's memory, and nowhere else."""

    indexes: tuple[str, ...]  # without credentials
    variables: dict[str, str]
    files: dict[str, File]

    def scrub(self, text: str) -> str:
        for info in _USER_INFO.findall(" ".join(self.variables.values())):
            secret = info.removesuffix("@").rpartition(":")[2]
            for form in {secret, unquote(secret)} - {""}:
                text = text.replace(form, "****")
        return without_credentials(text)


def _host_file(*paths: str | Path | None) -> list[File]:
    return [
        File.of(Path(path).read_bytes()) for path in paths if path and os.path.isfile(path) and os.access(path, os.R_OK)
    ]


def _configured() -> tuple[list[str], list[str], str | None]:
    """The default index, most binding first; further indexes; and a certificate file; by uv's and pip's settings."""
    variables, home = os.environ, Path.home()
    config = Path(variables.get("XDG_CONFIG_HOME") or home / ".config")
    default = [variables.get(name, "") for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")]
    extra = " ".join(
        variables.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
    ).split()
    certificate = None
    for uv in map(toml, _host_file(variables.get("UV_CONFIG_FILE"), config / "uv/uv.toml", "/etc/uv/uv.toml")):
        for index in uv.get("index", []):
            (default if index.get("default") else extra).append(index.get("url", ""))
        for scope in (uv, table(uv, "pip")):
            default += lines(scope.get("index-url"))
            extra += lines(scope.get("extra-index-url"))
    mac = home / "Library/Application Support/pip/pip.conf"
    pip_files = (variables.get("PIP_CONFIG_FILE"), mac, config / "pip/pip.conf", home / ".pip/pip.conf")
    for pip in map(ini, _host_file(*pip_files, "/etc/pip.conf", "/etc/xdg/pip/pip.conf")):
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


def _with_login(url: str, known: list[str]) -> str:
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


def access(setting: str | None, declared: tuple[str, ...]) -> Access:
    """`setting` is the task set's `index_url`, which replaces every other index."""
    defaults, extras, certificate = _configured()
    known = defaults + extras
    default = [_with_login(url, known) for url in ([setting] if setting else defaults[:1])]
    extra = [] if setting else [_with_login(url, known) for url in (*declared, *extras)]
    variables = {name: os.environ[name] for proxy in _PROXIES for name in (proxy, proxy.lower()) if name in os.environ}
    if default:
        variables |= dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), default[0])
    if extra:
        variables |= dict.fromkeys(("UV_INDEX", "PIP_EXTRA_INDEX_URL"), " ".join(extra))
    paths = dict.fromkeys((*map(os.environ.get, _BUNDLES), certificate, ssl.get_default_verify_paths().cafile))
    files = {}
    if bundles := _host_file(*paths):
        files["io/certificates.pem"] = File.of(b"\n".join(bundle.read() for bundle in bundles))
        variables |= dict.fromkeys((*_BUNDLES, "GIT_SSL_CAINFO"), f"{TASK}/io/certificates.pem")
    return Access(tuple(map(without_credentials, extra + default)), variables, files)
