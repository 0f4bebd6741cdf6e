"""Runs pytest (version 4 or later) inside a sandbox, with a plug-in that records each test's outcome.

The program's only argument is the path of job.json, which says which tests to run and where to write the report.
"""

import configparser
import glob
import os
import sys
from typing import TYPE_CHECKING, Any, Dict, Generator, Iterator, List, Tuple

import pytest

if TYPE_CHECKING:
    from taskmine.languages.inside import outcomes
else:
    import outcomes

_PLANT = """import unittest

def test_value():
    assert 1 + 1 == 3

class TestValue(unittest.TestCase):
    def test_value(self):
        self.assertEqual(1 + 1, 3)
"""
# These override what in a project's `addopts` would cut the run short, spread it over processes, or only cost time.
_OPTIONS = {
    "maxfail": 0,
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "looponfail": False,
    "stepwise": False,
    "stepwise_skip": False,
    "usepdb": False,
    "continue_on_collection_errors": True,
    "tbstyle": "native",
    "showlocals": False,
    "fulltrace": False,
    "randomly_reorganize": False,
    "random_order_enabled": False,
    "random_order_bucket": "default:none",
}


def _message(report: Any) -> str:
    """Return the reason for a failure or skip in one of pytest's reports."""
    if hasattr(report, "wasxfail"):
        return "marked xfail"
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2])
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message) if crash else str(getattr(report.longrepr, "errorstring", report.longrepr))


class PytestReporter:
    """A pytest plug-in that runs only the tests that taskmine requested, and reports their outcomes to `recorder`.

    To detect tampering with pytest, taskmine may add a file of tests that always fail. `planted` is the path of that
    file, or "" if there is none.
    """

    def __init__(self, recorder: outcomes.Recorder, planted: str) -> None:
        self._recorder = recorder
        self._job = recorder.job
        self._planted = planted  # The path of the file of tests that must fail, if there is one.
        self._phases: Dict[str, List[Tuple[str, str]]] = {}

    def _id(self, nodeid: str) -> str:
        """Convert a pytest node id to taskmine's test id, whose path is relative to the top of the repository.

        The tests that taskmine added to detect tampering get the prefix `planted:`.
        """
        test: str = self._job["prefix"] + nodeid.replace("::()::", "::")
        return outcomes.PLANTED + test if self._planted and test.startswith(self._planted) else test

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        """Turn pytest-cov off before it starts measuring."""
        early_config.known_args_namespace.cov_source = []
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        """Turn off options such as `--maxfail` that would disturb the run, and make pytest collect `job["also"]` too.

        `job["also"]` lists test files that must run even if the project's settings leave them out.
        """
        vars(config.option).update((name, value) for name, value in _OPTIONS.items() if hasattr(config.option, name))
        # The test files that the fix touched must run with the whole suite, even if `testpaths` leaves them out.
        searched = tuple(os.path.abspath(path) + os.sep for path in config.args)
        also = [os.path.join(self._job["repo"], path) for path in self._job["also"]]
        config.args = list(config.args) + [path for path in also if not (path + os.sep).startswith(searched)]
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: Any) -> None:
        """Stop pytest from printing each test's progress, which can take a tenth of a quick suite's time."""
        plugins = session.config.pluginmanager
        terminal = plugins.unregister(name="terminalreporter") if plugins.has_plugin("terminalreporter") else None
        if terminal:
            for hook in ("logstart", "logreport", "logfinish"):
                setattr(terminal, "pytest_runtest_" + hook, None)
            plugins.register(terminal, "terminalreporter")

    def pytest_collectreport(self, report: Any) -> None:
        """Record a file that pytest skipped or could not import.

        When a file loads without trouble, only a sign of life is recorded, to show that the run is not stuck.
        """
        if report.passed:
            self._recorder.event("alive")
        elif report.skipped:
            self._recorder.not_collected(self._id(report.nodeid), outcomes.SKIPPED, _message(report))
        else:  # Keep the whole traceback, which shows whether the project or a package is at fault.
            self._recorder.not_collected(self._id(report.nodeid), outcomes.ERROR, str(report.longrepr))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> Iterator[None]:
        """Keep only the requested tests in `items`, and record which tests are going to run.

        The order is reversed if `job["reverse"]` is true. The tests that taskmine added to detect tampering always run
        last.
        """
        if self._job["reverse"]:  # Reverse before other plug-ins act, so that an order that they impose still holds.
            items.reverse()
        yield
        wanted = [item for item in items if self._recorder.wants(self._id(item.nodeid))]
        items[:] = sorted(wanted, key=lambda item: self._id(item.nodeid).startswith(outcomes.PLANTED))
        self._recorder.collected([self._id(item.nodeid) for item in items])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        """Record that a test has started."""
        self._recorder.started(self._id(nodeid))

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Store the outcome of a test's set-up, call or teardown in `self._phases`, to be recorded when the test ends.

        A test marked xfail counts as skipped, even if it passes.
        """
        phases = self._phases.setdefault(report.nodeid, [])
        if report.passed and not hasattr(report, "wasxfail"):
            if report.when == "call":
                phases.append((outcomes.PASSED, ""))
        elif report.passed or report.skipped:
            phases.append((outcomes.SKIPPED, _message(report)))
        else:
            phases.append((outcomes.FAILED if report.when == "call" else outcomes.ERROR, _message(report)))

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Record a test's outcomes, now that its teardown is over.

        Recording waits until now because the teardown could crash the process, and the test must then not count as
        passed.
        """
        for outcome, message in self._phases.pop(nodeid, None) or [(outcomes.ERROR, "it never ran")]:
            self._recorder.result(self._id(nodeid), outcome, message)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        """After the last test, mark the file of test outcomes as complete and end the process."""
        loop = yield
        if loop.excinfo is None:  # Otherwise pytest says why it stopped, and the report stays unfinished.
            sys.stdout.flush()
            self._recorder.finish()


def _foreign_plugins(job: Dict[str, Any]) -> List[str]:
    """Return the names of the pytest plug-ins that the code under test registers but the fix does not.

    The code under test is installed in the folder `job["site"]`. `job["plugins"]` lists the fix's plug-ins.
    """
    found = configparser.ConfigParser(delimiters=("=",), interpolation=None, strict=False)
    found.optionxform = str  # type: ignore[method-assign,assignment]
    found.read(glob.glob(job["site"] + "/*-info/entry_points.txt"), encoding="utf-8")
    plugins = found.items("pytest11") if "pytest11" in found else []
    return [name for name, target in plugins if "%s = %s" % (name, target) not in job["plugins"]]


def main() -> None:
    """Run pytest as the job.json file named on the command line describes, and record each test's outcome.

    Any pytest plug-in that an attempt added to the project is disabled. If the job's `plant` is true, a file of tests
    that must fail is written and run too, to detect tampering.
    """
    recorder = outcomes.Recorder(sys.argv[1])
    job = recorder.job
    planted = ""
    files = list(job["files"] or ())
    if job["plant"]:
        planted = os.path.join(os.path.dirname(files[0]), "test_%s.py" % os.urandom(4).hex())
        with open(os.path.join(job["repo"], planted), "w") as stream:
            stream.write(_PLANT)
        files.append(planted)
    arguments = job["arguments"] + ["-pno:" + name for name in _foreign_plugins(job)]
    arguments += [os.path.relpath(os.path.join(job["repo"], path)) for path in files]
    # Put the tree on the import path as `python -m pytest` does. pytest is loaded, so no file there can replace it.
    sys.path[0] = os.getcwd()
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py")] + arguments
    del sys.modules["outcomes"]
    sys.exit(pytest.main(arguments, plugins=[PytestReporter(recorder, planted)]))


if __name__ == "__main__":
    main()
