"""Runs unittest or Django tests inside a sandbox, and records each test's outcome.

The program's only argument is the path of job.json, which says which tests to run and where to write the report. It
works by intercepting the first call of `TestSuite.run`. Every runner makes that call, so a project's custom runner
works unchanged.
"""

import os
import runpy
import sys
import traceback
import unittest
from typing import TYPE_CHECKING, Any, Callable, Iterator, List, Optional

if TYPE_CHECKING:
    from taskmine.languages.inside import outcomes
else:
    import outcomes

_real_suite_run = unittest.TestSuite.run


def _flatten(suite: Any) -> Iterator[Any]:
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            yield from _flatten(test)
        else:
            yield test


def _describe(problem: Any) -> str:
    """Return the message for a test's problem, which is a `sys.exc_info()` tuple, a reason for a skip, or None."""
    if isinstance(problem, tuple):
        return "".join(traceback.format_exception_only(*problem[:2])).strip()
    return str(problem or "")


class PlantedTest(unittest.TestCase):
    """A test that must fail. If it passes, something has tampered with unittest."""

    def test_value(self) -> None:
        self.assertEqual(1 + 1, 3)


class UnittestReporter:
    """Runs only the unittest tests that taskmine requested, and reports their outcomes to `recorder`.

    Its `run` method is patched in for `unittest.TestSuite.run`, and so receives the whole suite from the test runner.
    """

    def __init__(self, recorder: outcomes.Recorder) -> None:
        self._recorder = recorder
        self._job = recorder.job
        self._current: Optional[str] = None

    def _id(self, test: Any) -> str:
        """Return a test's id in the form that pytest would give it: `path::Class::method`."""
        kind = type(test)
        if kind is PlantedTest:
            return outcomes.PLANTED
        path = os.path.relpath(getattr(sys.modules.get(kind.__module__), "__file__", None) or "/", self._job["repo"])
        return "::".join([path] + kind.__qualname__.split(".") + [getattr(test, "_testMethodName", str(test))])

    def _select(self, suite: Any) -> List[Any]:
        """Return the requested tests in `suite`.

        Any module that was skipped or did not load is recorded in the report. If `job["plant"]` is true, a test that
        must fail is appended, to detect tampering.
        """
        tests = []
        for test in _flatten(suite):
            if type(test).__module__ == "unittest.loader":
                self._record_unloaded(test)
            elif self._recorder.wants(self._id(test)):
                tests.append(test)
        if self._job["plant"]:
            tests.append(PlantedTest("test_value"))
        return tests

    def _record_unloaded(self, placeholder: Any) -> None:
        """Record a test module that was skipped or could not be imported.

        `placeholder` is the dummy test that unittest's loader creates in place of such a module.
        """
        module = placeholder._testMethodName.replace(".", "/") + ".py"
        requested = (path for path in self._job["files"] or () if ("/" + path).endswith("/" + module))
        path = next(requested, self._job["prefix"] + module)
        problem = getattr(placeholder, "_exception", None)
        self._recorder.not_collected(path, outcomes.ERROR if problem else outcomes.SKIPPED, str(problem or ""))

    def _started(self, test: Any) -> None:
        self._current = self._id(test)
        self._recorder.started(self._current)

    def _ended(self, outcome: str, test: Any, problem: Any = None) -> None:
        """Record the outcome of a test. `problem` is a `sys.exc_info()` tuple, the reason for a skip, or None.

        When `setUpClass`, `tearDownModule` or the like fails, unittest passes a placeholder as `test`. A failed
        teardown counts against the last test that ran. A failed set-up is recorded as an error in collecting tests.
        """
        test = getattr(test, "test_case", test)  # A subtest counts as the test that holds it.
        if isinstance(test, unittest.TestCase):
            self._recorder.result(self._id(test), outcome, _describe(problem))
        elif str(test).startswith("tearDown") and self._current:
            self._recorder.result(self._current, outcome, _describe(problem))
        else:
            self._recorder.not_collected(str(test), outcome, _describe(problem))

    def _sub_test(self, test: Any, _sub_test: Any, problem: Any) -> None:
        if problem:
            self._ended(outcomes.FAILED, test, problem)

    def run(self, suite: Any, result: Any, debug: bool = False) -> None:
        """Run the requested tests in `suite`, record their outcomes, and then end the process without returning.

        This stands in for `unittest.TestSuite.run`, and first puts the real method back. `debug` is ignored.
        """
        unittest.TestSuite.run = _real_suite_run  # type: ignore[method-assign]
        tests = self._select(suite)
        self._recorder.collected([self._id(test) for test in tests])
        listeners: Any = {
            "startTest": self._started,
            "addSubTest": self._sub_test,
            "addSuccess": lambda test: self._ended(outcomes.PASSED, test),
            "addFailure": lambda test, problem: self._ended(outcomes.FAILED, test, problem),
            "addError": lambda test, problem: self._ended(outcomes.ERROR, test, problem),
            "addSkip": lambda test, reason: self._ended(outcomes.SKIPPED, test, reason),
            "addExpectedFailure": lambda test, _: self._ended(outcomes.SKIPPED, test, "an expected failure"),
            "addUnexpectedSuccess": lambda test: self._ended(outcomes.FAILED, test, "an unexpected success"),
        }
        for name, listener in listeners.items():
            setattr(result, name, _calling_both(listener, getattr(result, name)))
        result.failfast = False
        unittest.TestSuite(tests).run(result)
        sys.stdout.flush()
        self._recorder.finish()


def _calling_both(first: Callable[..., None], second: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        first(*arguments)
        second(*arguments)

    return call


def _import_name(path: str) -> str:
    """Return the dotted name under which unittest's discovery would import the test file at `path`.

    If the file is not in a package, the file's folder is added to `sys.path` so that the import works.
    """
    top = os.path.dirname(path)
    while os.path.exists(os.path.join(top, "__init__.py")) and top != os.getcwd():
        top = os.path.dirname(top)
    if top == os.path.dirname(path) and top not in sys.path:
        sys.path.insert(1, top)
    elif top not in sys.path:
        top = os.getcwd()
    return os.path.splitext(os.path.relpath(path, top))[0].replace(os.sep, ".")


def _run_with_unittest(recorder: outcomes.Recorder, paths: List[str]) -> None:
    """Load the test files with unittest's own loader, and run them."""
    job = recorder.job
    loader = unittest.TestLoader()
    tests: List[Any] = []
    for path in paths:
        try:
            tests += _flatten(loader.loadTestsFromName(_import_name(path)))
        except Exception as error:
            outcome = outcomes.SKIPPED if isinstance(error, unittest.SkipTest) else outcomes.ERROR
            recorder.not_collected(os.path.relpath(path, job["repo"]), outcome, traceback.format_exc())
    if job["reverse"]:
        tests.reverse()
    unittest.TestSuite(tests).run(unittest.TestResult())


def _run_with_django(paths: List[str], reverse: bool) -> None:
    """Run `manage.py test` on the test files in `paths`, or on the whole project if `paths` is empty.

    Without a manage.py, `python -m django test` is run instead. With `reverse`, the tests run in reverse order.
    """
    sys.argv = ["manage.py", "test", "--noinput"]
    if reverse:  # Django must do the reversing, since it keeps the tests that flush the database last.
        sys.argv.append("--reverse")
    sys.argv += [os.path.splitext(os.path.relpath(path))[0].replace(os.sep, ".") for path in paths]
    if os.path.exists("manage.py"):
        runpy.run_path("manage.py", run_name="__main__")
    else:
        runpy.run_module("django", run_name="__main__")


def main() -> None:
    """Run unittest or Django tests as the job.json file named on the command line describes.

    `unittest.TestSuite.run` is patched first, so that each test's outcome is recorded.
    """
    recorder = outcomes.Recorder(sys.argv[1])
    job = recorder.job
    reporter = UnittestReporter(recorder)
    sys.path[0] = os.getcwd()
    del sys.modules["outcomes"]
    unittest.TestSuite.run = lambda *given, **named: reporter.run(*given, **named)  # type: ignore[method-assign,assignment]
    paths = [os.path.join(job["repo"], path) for path in job["files"] or job["modules"]]
    if job["runner"] == "unittest":
        _run_with_unittest(recorder, paths)
    else:
        _run_with_django(paths, job["reverse"])


if __name__ == "__main__":
    main()
