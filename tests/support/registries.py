"""An npm registry and a Go module proxy on loopback, with packages made on the spot."""

import base64
import hashlib
import io
import json
import ssl
import subprocess
import tarfile
from http import HTTPStatus
from urllib.parse import unquote

from tests.support.indexes import HttpAnswer, PackageServer, zip_of


def private_authority(folder):
    """Return a TLS context for a server on 127.0.0.1, signed by a new authority whose certificate is `folder`/ca.pem."""

    def openssl(*arguments):
        common = ("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2")
        subprocess.run(["openssl", *common, *arguments], cwd=folder, check=True, capture_output=True)

    openssl("-keyout", "ca.key", "-out", "ca.pem", "-subj", "/CN=test authority")
    leaf = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE")
    openssl("-keyout", "key", "-out", "leaf.pem", "-subj", "/CN=index", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "leaf.pem", folder / "key")
    return context


class _FileServer(PackageServer):
    """A server of fixed files."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.authorization = None  # set it to demand that value in the Authorization header
        self._files = {}

    def answer(self, path, authorization):
        """Return the file at the path."""
        path = unquote(path).lstrip("/")
        self.asked.append(path)
        if self.authorization and authorization != self.authorization:
            return HttpAnswer(HTTPStatus.UNAUTHORIZED)
        if path not in self._files:
            return HttpAnswer(HTTPStatus.NOT_FOUND)
        return HttpAnswer(HTTPStatus.OK, "application/json", self._files[path])


class NpmRegistry(_FileServer):
    """A registry from which npm, pnpm and yarn can install."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self._pages = {}

    def add(self, name, version, files, day="2020-01-01", **fields):
        """Publish a release as the latest, with `fields` in its package.json.

        Returns its `tarball` and `integrity`, which a lock file records.
        """
        manifest = {"name": name, "version": version, **fields}
        content = _npm_tarball({**files, "package.json": json.dumps(manifest)})
        path = f"{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        self._files[path] = content
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        dist = {"tarball": self.url + path, "integrity": integrity}

        page = self._pages.setdefault(name, {"name": name, "versions": {}, "time": {}})
        page["versions"][version] = manifest | {"dist": dist, "hasInstallScript": "scripts" in fields}
        page["time"][version] = f"{day}T00:00:00.000Z"
        page["dist-tags"] = {"latest": version}
        self._files[name] = json.dumps(page).encode()
        return dist


class GoProxy(_FileServer):
    """A proxy from which Go can download modules."""

    def add(self, module, version, files):
        """Publish a release of a module, and return its two lines for a go.sum."""
        go_mod = f"module {module}\n\ngo 1.21\n"
        archived = {f"{module}@{version}/{path}": text for path, text in {**files, "go.mod": go_mod}.items()}
        stem = f"{module}/@v/{version}"
        self._files[f"{stem}.zip"] = zip_of(archived)
        self._files[f"{stem}.mod"] = go_mod.encode()
        self._files[f"{stem}.info"] = json.dumps({"Version": version}).encode()
        return f"{module} {version} {_go_hash(archived)}\n{module} {version}/go.mod {_go_hash({'go.mod': go_mod})}\n"


def _npm_tarball(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def _go_hash(files):
    """Return the `h1:` hash that go.sum records for texts, given by path."""
    lines = "".join(f"{hashlib.sha256(files[path].encode()).hexdigest()}  {path}\n" for path in sorted(files))
    return "h1:" + base64.b64encode(hashlib.sha256(lines.encode()).digest()).decode()
