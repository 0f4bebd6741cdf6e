"""Writing a Python environment as lock files and lines of a Dockerfile, for use without taskmine."""

from collections.abc import Sequence
from importlib.metadata import version

from taskmine.core.resources import read_resource
from taskmine.languages.dockerfiles import DockerfilePart
from taskmine.languages.python.installer import install_script
from taskmine.languages.recipe import Environment
from taskmine.sandbox.paths import ENVIRONMENT

BUILD_TOOLS = "/opt/build-tools"  # An image's second virtual environment, for the packages that build the project.


def _lock_file(pins: Sequence[str]) -> bytes:
    return "".join(f"{pin}\n" for pin in pins).encode()


def part_for_pins(environment: Environment) -> DockerfilePart:
    """Return the Dockerfile lines that install an environment's pinned packages with uv, and the files to COPY."""
    python = f"python{environment.interpreter}"
    uv = "/tmp/uv/bin/uv"
    options = ["--no-cache", *(f"--index={url}" for url in environment.indexes)]
    lines = [
        "COPY requirements.lock build.lock finish_environment.py /opt/",
        f"RUN {python} -m venv /tmp/uv \\",
        f" && /tmp/uv/bin/pip install --no-cache-dir --ignore-requires-python uv=={version('uv')} \\",
        f" && {install_script(uv, python, '/opt/requirements.lock', options)} \\",
        f" && {install_script(uv, python, '/opt/build.lock', options, BUILD_TOOLS)} \\",
        f" && {ENVIRONMENT}/bin/python /opt/finish_environment.py /tmp/uv/compiled \\",
        " && rm -rf /tmp/uv",
        f"ENV PATH={ENVIRONMENT}/bin:$PATH",
    ]
    files = {
        "requirements.lock": _lock_file(environment.pins),
        "build.lock": _lock_file(environment.build_pins),
        "finish_environment.py": read_resource("languages/python/inside/finish_environment.py"),
    }
    return DockerfilePart(lines, files)
