"""The names of the files in which test runners keep their settings.

The same names are used to decide which files count as test code, to find a test suite's settings, and to restore those
settings before grading.
"""

import re

# In the order in which pytest looks for them.
PYTEST_OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
PYTEST_SHARED_FILES = ("pyproject.toml", "tox.ini", "setup.cfg")

NODE_MANIFEST = "package.json"
# Jest, Vitest and Mocha read these, and no other tool does. An example is `jest.unit.config.js`.
_NODE_RUNNER_FILE = re.compile(r"(jest|vitest)([.-]\w+)*\.(config|workspace|projects)(\.\w+)+|\.mocharc.*")
# These say how source is compiled, for the tests and for the product alike.
_NODE_COMPILER_FILE = re.compile(r"(vite|babel)([.-]\w+)*\.(config|workspace|projects)(\.\w+)+|\.(babelrc|swcrc).*")


def belongs_to_a_runner(name: str) -> bool:
    """Return whether `name` is a settings file that only a test runner reads, such as `pytest.ini`.

    Such a file counts as part of the tests.
    """
    return name in PYTEST_OWN_FILES or bool(_NODE_RUNNER_FILE.fullmatch(name))


def configures_node_tests(name: str) -> bool:
    """Return whether a file of this name, other than package.json, changes how JavaScript tests are run."""
    return bool(_NODE_RUNNER_FILE.fullmatch(name) or _NODE_COMPILER_FILE.fullmatch(name))
