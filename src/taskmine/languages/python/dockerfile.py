"""An environment as lock files and a Dockerfile, for use without taskmine."""

from importlib.metadata import version

from taskmine.core.resources import read_resource
from taskmine.languages.python.installer import install_script
from taskmine.languages.python.steps import BUILD_TOOLS
from taskmine.languages.recipe import Environment
from taskmine.languages.registry import DockerfilePart
from taskmine.sandbox.backends import ENVIRONMENT
from taskmine.sandbox.backends.images import DEFAULT_IMAGE, system_steps


def base(environment: Environment) -> DockerfilePart:
    start = [f"ARG BASE={environment.image or DEFAULT_IMAGE.format(python=environment.interpreter)}", "FROM $BASE"]
    return DockerfilePart([*start, *system_steps(f"python{environment.interpreter}", environment.system_packages)], {})


def image(environment: Environment) -> DockerfilePart:
    python, uv = f"python{environment.interpreter}", "/tmp/uv/bin/uv"
    options = ["--no-cache", *(f"--index={url}" for url in environment.indexes)]
    steps = [
        "COPY requirements.lock build.lock finish_environment.py /opt/",
        f"RUN {python} -m venv /tmp/uv \\",
        f" && /tmp/uv/bin/pip install --no-cache-dir --ignore-requires-python uv=={version('uv')} \\",
        f" && {install_script(uv, python, '/opt/requirements.lock', options)} \\",
        f" && {install_script(uv, python, '/opt/build.lock', options, BUILD_TOOLS)} \\",
        f" && {ENVIRONMENT}/bin/python /opt/finish_environment.py /tmp/uv/compiled \\",
        " && rm -rf /tmp/uv",
        f"ENV PATH={ENVIRONMENT}/bin:$PATH",
    ]
    files = {"requirements.lock": environment.pins, "build.lock": environment.build_pins}
    written = {name: "".join(f"{line}\n" for line in lines).encode() for name, lines in files.items()}
    return DockerfilePart(
        steps, {**written, "finish_environment.py": read_resource("languages/python/inside/finish_environment.py")}
    )
