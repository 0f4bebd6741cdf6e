"""What is added to a base image. The Docker back end and each environment's Dockerfile share these steps."""

import shlex

DEFAULT_IMAGE = "python:{python}"
USUAL_PYTHON = "3.12"  # for a sandbox in which only our own programs need one
OFFICIAL_PYTHONS = tuple(f"3.{minor}" for minor in range(6, 16))

# The official images ship without bytecode, and a read-only root would compile the standard library on every run.
_COMPILE = (
    "import compileall, os, re; "
    "compileall.compile_dir(os.path.dirname(os.__file__), quiet=2, rx=re.compile('/tests?/|-packages/'))"
)
# A user's own image may hold a release of the project under test.
_HIDE_PACKAGES = "import shutil, site; [shutil.rmtree(path, ignore_errors=True) for path in site.getsitepackages()]"


def _apt(packages: tuple[str, ...]) -> str:
    install = "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends"
    return f"apt-get update && {install} {shlex.join(packages)} && rm -rf /var/lib/apt/lists/*"


# Another language's image has no Python for the supervisor.
ADD_PYTHON = ("USER root", f"RUN command -v python3 || ({_apt(('python3', 'python3-venv'))}) || apk add python3")


def system_steps(python: str, packages: tuple[str, ...]) -> list[str]:
    steps = ["USER root", *([f"RUN {_apt(packages)}"] if packages else [])]
    return [*steps, f'RUN {python} -c "{_HIDE_PACKAGES}" && {python} -c "{_COMPILE}"']
