"""The Dockerfile lines that prepare a base image for running tests.

taskmine uses these lines to build its own images, and in the Dockerfiles that it saves in a task set.
"""

import shlex

DEFAULT_IMAGE = "python:{python}"
# This version is preferred for a sandbox in which only taskmine's own programs need Python.
USUAL_PYTHON = "3.12"
OFFICIAL_PYTHONS = tuple(f"3.{minor}" for minor in range(6, 16))

# The official images ship without bytecode, and a read-only root would compile the standard library on every run.
_COMPILE_STANDARD_LIBRARY = (
    "import compileall, os, re; "
    "compileall.compile_dir(os.path.dirname(os.__file__), quiet=2, rx=re.compile('/tests?/|-packages/'))"
)
# A user's own image may hold a release of the project under test, in which an agent could find the fix.
_REMOVE_PACKAGES = "import shutil, site; [shutil.rmtree(path, ignore_errors=True) for path in site.getsitepackages()]"


def _apt_install(packages: tuple[str, ...]) -> str:
    install = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends"
    return f"apt-get update && {install} {shlex.join(packages)} && rm -rf /var/lib/apt/lists/*"


# An image that was made for another language may lack the Python that the supervisor needs.
ADD_PYTHON = (
    "USER root",
    f"RUN command -v python3 || ({_apt_install(('python3', 'python3-venv'))}) || apk add python3",
)


def system_steps(python: str, packages: tuple[str, ...]) -> list[str]:
    """Return the Dockerfile lines that prepare an image for running tests.

    The lines install `packages` with apt, delete the site-packages folders, and compile the standard library. `python`
    is the command that runs the image's interpreter.
    """
    steps = ["USER root"]
    if packages:
        steps.append(f"RUN {_apt_install(packages)}")
    steps.append(f'RUN {python} -c "{_REMOVE_PACKAGES}" && {python} -c "{_COMPILE_STANDARD_LIBRARY}"')
    return steps
