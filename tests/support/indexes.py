"""A Python package index on loopback, with wheels made on the spot."""

import base64
import io
import json
import threading
import zipfile
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class HttpAnswer(NamedTuple):
    """What a `PackageServer` sends back for one request."""

    status: HTTPStatus
    content_type: str = "text/plain"
    body: bytes = b""


class PackageServer:
    """An HTTP server on loopback that runs until it is closed. Subclasses say what it answers.

    With a TLS context, it serves HTTPS.
    """

    def __init__(self, tls=None):
        self.asked = []  # what clients have requested, in order
        answer_for = self.answer

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                self.send_headers()

            def do_GET(self):
                self.wfile.write(self.send_headers().body)

            def send_headers(self):
                answer = answer_for(self.path, self.headers.get("Authorization"))
                self.send_response(answer.status)
                self.send_header("Content-Type", answer.content_type)
                self.send_header("Content-Length", str(len(answer.body)))
                self.end_headers()
                return answer

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}/"
        threading.Thread(target=self.server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True).start()

    def answer(self, path, authorization):
        """Return the `HttpAnswer` to a request for a path, given its Authorization header or None."""
        raise NotImplementedError

    def close(self):
        """Stop the server, so that connections to it are refused."""
        self.server.shutdown()
        self.server.server_close()


class Index(PackageServer):
    """A package index that speaks the JSON form of the simple API."""

    def __init__(self, tls=None):
        super().__init__(tls)
        self.url += "simple"
        self.login = None  # set it to `user:password` to demand that login
        self._releases = {}
        self._wheels = {}

    def add(self, name, version, files, day="2020-01-01", requires=()):
        """Publish a wheel that holds `files`, uploaded on `day`. If that is None, the index gives no date."""
        filename, content = _wheel(name, version, files, requires)
        self._wheels[filename] = content
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": {}}
        if day:
            entry["upload-time"] = f"{day}T00:00:00Z"
        self._releases.setdefault(name, {})[version] = entry

    def remove(self, name, version):
        """Take a release off its package's page."""
        del self._releases[name][version]

    def answer(self, path, authorization):
        """Return the wheel or the package's page that the last part of the path names."""
        name = path.strip("/").rpartition("/")[2]
        self.asked.append(name)
        if self.login and authorization != "Basic " + base64.b64encode(self.login.encode()).decode():
            return HttpAnswer(HTTPStatus.UNAUTHORIZED)
        if name in self._wheels:
            return HttpAnswer(HTTPStatus.OK, "application/octet-stream", self._wheels[name])
        if name in self._releases:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": list(self._releases[name].values())}
            return HttpAnswer(HTTPStatus.OK, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode())
        return HttpAnswer(HTTPStatus.NOT_FOUND)


def zip_of(files):
    """Return the bytes of a zip archive that holds texts, given by path."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return data.getvalue()


def _wheel(name, version, files, requires):
    """Return the file name and the bytes of a pure-Python wheel."""
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    metadata += "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
    files = files | {
        f"{stem}.dist-info/METADATA": metadata,
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{stem}.dist-info/RECORD"
    files[record] = "".join(f"{path},,\n" for path in [*files, record])
    return f"{stem}-py3-none-any.whl", zip_of(files)
