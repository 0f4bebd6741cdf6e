"""Generating the Dockerfile lines that choose a base image and install a task's environment."""

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from taskmine.languages.installs import Layer
from taskmine.sandbox.backends.images import DEFAULT_IMAGE
from taskmine.sandbox.paths import PACKAGE_CACHE, TASK

# A company's base image names its certificate authority in SSL_CERT_FILE, which every tool but Node.js reads.
_TRUST_CERTIFICATES = 'export NODE_EXTRA_CA_CERTS="${NODE_EXTRA_CA_CERTS:-$SSL_CERT_FILE}"\n'


class DockerfilePart(NamedTuple):
    """One language's lines in a Dockerfile, and the files that those lines copy."""

    lines: Sequence[str]
    files: Mapping[str, bytes]


def from_lines(image: str | None, python: str) -> list[str]:
    """Return the `ARG` and `FROM` lines that start a Dockerfile from `image`.

    If `image` is None, the official Python image for the version `python` is used.
    """
    return [f"ARG BASE={image or DEFAULT_IMAGE.format(python=python)}", "FROM $BASE"]


def _install_script(layer: Layer) -> str:
    """Return a shell script that runs the install steps of `layer`, and stops at the first failure.

    Each step runs in a subshell, so its variables do not reach the next step.
    """
    script = _TRUST_CERTIFICATES
    for step in layer.steps:
        exports = "".join(f"export {name}={shlex.quote(value)}; " for name, value in step.variables.items())
        script += f"({exports}{step.script}\n)\n[ $? = 0 ] || exit 1\n"
    return script


def part_for_layers(layers: Sequence[Layer]) -> DockerfilePart:
    """Return the Dockerfile lines that install `layers` (folders of third-party software), and the files they copy.

    The lines run the same install scripts as taskmine's own sandboxes do.
    """
    lines = []
    files = {}
    for layer in layers:
        name = layer.folder.rpartition("/")[2]
        files[f"{name}/install.sh"] = _install_script(layer).encode()
        for step in layer.steps:
            files.update({name + path.removeprefix("io"): file.read() for path, file in step.files.items()})
        lines += [
            f"COPY {name} {TASK}/io",
            f"RUN mkdir -p {layer.folder} {PACKAGE_CACHE} && cd {TASK}/io && sh install.sh"
            f" && cd / && rm -rf {TASK}/io {PACKAGE_CACHE}",
        ]
    return DockerfilePart(lines, files)
