"""An npm registry and a Go module proxy on loopback, with packages made on the spot."""

import base64
import hashlib
import io
import json
import ssl
import subprocess
import tarfile
import zipfile
from urllib.parse import unquote

from tests.support.indexes import Index


def private_authority(folder):
    """A server's TLS context. Its authority's certificate is `ca.pem` in the folder."""

    def openssl(*arguments):
        common = ("req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2")
        subprocess.run(["openssl", *common, *arguments], cwd=folder, check=True, capture_output=True)

    openssl("-keyout", "ca.key", "-out", "ca.pem", "-subj", "/CN=test authority")
    leaf = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE")
    openssl("-keyout", "key", "-out", "leaf.pem", "-subj", "/CN=index", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "leaf.pem", folder / "key")
    return context


class _Files(Index):
    def __init__(self, tls=None):
        super().__init__(tls)
        self.url, self.authorization = self.url.removesuffix("simple"), None

    def _answer(self, path, authorization):
        self.asked.append(path := unquote(path).lstrip("/"))
        if self.authorization and authorization != self.authorization:
            return 401, "text/plain", b""
        return (200, "application/json", self._files[path]) if path in self._files else (404, "text/plain", b"")


class NpmRegistry(_Files):
    def add(self, name, version, files, day="2020-01-01", **fields):
        """Gives what a lock file says of the release."""
        manifest, data = {"name": name, "version": version, **fields}, io.BytesIO()
        with tarfile.open(fileobj=data, mode="w:gz") as archive:
            for path, text in {**files, "package.json": json.dumps(manifest)}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        tarball = f"{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        self._files[tarball] = data.getvalue()
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(data.getvalue()).digest()).decode()
        page = self._releases.setdefault(name, {"name": name, "versions": {}, "time": {}})
        dist = {"tarball": self.url + tarball, "integrity": integrity}
        page["versions"][version] = manifest | {"dist": dist, "hasInstallScript": "scripts" in fields}
        page["time"][version], page["dist-tags"] = f"{day}T00:00:00.000Z", {"latest": version}
        self._files[name] = json.dumps(page).encode()
        return dist


class GoProxy(_Files):
    def add(self, module, version, files):
        """Gives the release's lines for a go.sum."""
        files, data = {**files, "go.mod": f"module {module}\n\ngo 1.21\n"}, io.BytesIO()
        named = {f"{module}@{version}/{path}": text for path, text in files.items()}
        with zipfile.ZipFile(data, "w") as archive:
            for path, text in named.items():
                archive.writestr(path, text)
        served = {
            "zip": data.getvalue(),
            "mod": files["go.mod"].encode(),
            "info": b'{"Version":"%s"}' % version.encode(),
        }
        self._files |= {f"{module}/@v/{version}.{kind}": body for kind, body in served.items()}

        def h1(texts):
            lines = "".join(f"{hashlib.sha256(texts[path].encode()).hexdigest()}  {path}\n" for path in sorted(texts))
            return "h1:" + base64.b64encode(hashlib.sha256(lines.encode()).digest()).decode()

        return f"{module} {version} {h1(named)}\n{module} {version}/go.mod {h1({'go.mod': files['go.mod']})}\n"
