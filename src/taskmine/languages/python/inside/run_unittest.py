"""Runs unittest or Django tests with a reporting hook. Its one argument is the job file.

The hook sits on the outermost `TestSuite.run`, which every runner calls, so a project's own runner works unchanged.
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

_run_suite = unittest.TestSuite.run


def _flatten(suite: Any) -> Iterator[Any]:
    for test in suite:
        if isinstance(test, unittest.BaseTestSuite):
            yield from _flatten(test)
        else:
            yield test


def _describe(problem: Any) -> str:
    if isinstance(problem, tuple):
        return "".join(traceback.format_exception_only(*problem[:2])).strip()
    return str(problem or "")


class Planted(unittest.TestCase):
    def test_value(self) -> None:
        self.assertEqual(1 + 1, 3)


class UnittestReporter:
    def __init__(self, recorder: outcomes.Recorder) -> None:
        self._recorder, self._job = recorder, recorder.job
        self._current: Optional[str] = None

    def _id(self, test: Any) -> str:
        kind = type(test)
        if kind is Planted:
            return outcomes.PLANTED
        path = os.path.relpath(getattr(sys.modules.get(kind.__module__), "__file__", None) or "/", self._job["repo"])
        return "::".join([path] + kind.__qualname__.split(".") + [getattr(test, "_testMethodName", str(test))])

    def _select(self, suite: Any) -> List[Any]:
        tests = []
        for test in _flatten(suite):
            if type(test).__module__ == "unittest.loader":  # stands for a module that did not load
                module = test._testMethodName.replace(".", "/") + ".py"
                path = self._job["prefix"] + module
                path = next((known for known in self._job["files"] or () if ("/" + known).endswith("/" + module)), path)
                problem = getattr(test, "_exception", None)
                outcome = outcomes.ERROR if problem else outcomes.SKIPPED
                self._recorder.not_collected(path, outcome, str(problem or ""))
            elif self._recorder.wants(self._id(test)):
                tests.append(test)
        return tests + [Planted("test_value")] * self._job["plant"]

    def _started(self, test: Any) -> None:
        self._current = self._id(test)
        self._recorder.started(self._current)

    def _ended(self, outcome: str, test: Any, problem: Any = None) -> None:
        test = getattr(test, "test_case", test)  # a sub-test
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
        unittest.TestSuite.run = _run_suite  # type: ignore[method-assign]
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
            setattr(result, name, _both(listener, getattr(result, name)))
        result.failfast = False
        unittest.TestSuite(tests).run(result)
        sys.stdout.flush()
        self._recorder.finish()


def _both(first: Callable[..., None], second: Callable[..., None]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        first(*arguments)
        second(*arguments)

    return call


def _module(path: str) -> str:
    """The name under which discovery imports a file: from above its outermost package, or from the suite's top."""
    top = os.path.dirname(path)
    while os.path.exists(os.path.join(top, "__init__.py")) and top != os.getcwd():
        top = os.path.dirname(top)
    if top == os.path.dirname(path) and top not in sys.path:
        sys.path.insert(1, top)
    elif top not in sys.path:
        top = os.getcwd()
    return os.path.splitext(os.path.relpath(path, top))[0].replace(os.sep, ".")


def main() -> None:
    recorder = outcomes.Recorder(sys.argv[1])
    job, reporter = recorder.job, UnittestReporter(recorder)
    sys.path[0] = os.getcwd()
    del sys.modules["outcomes"]
    unittest.TestSuite.run = lambda *given, **named: reporter.run(*given, **named)  # type: ignore[method-assign,assignment]
    paths = [os.path.join(job["repo"], path) for path in job["files"] or job["modules"]]
    if job["runner"] == "unittest":
        loader = unittest.TestLoader()
        tests: List[Any] = []
        for path in paths:
            try:
                tests += _flatten(loader.loadTestsFromName(_module(path)))
            except Exception as error:
                outcome = outcomes.SKIPPED if isinstance(error, unittest.SkipTest) else outcomes.ERROR
                recorder.not_collected(os.path.relpath(path, job["repo"]), outcome, traceback.format_exc())
        unittest.TestSuite(tests[::-1] if job["reverse"] else tests).run(unittest.TestResult())
    # Django reverses by itself, keeping the tests that flush the database last.
    labels = [os.path.splitext(os.path.relpath(path))[0].replace(os.sep, ".") for path in paths]
    sys.argv = ["manage.py", "test", "--noinput"] + ["--reverse"] * job["reverse"] + (labels if job["files"] else [])
    if os.path.exists("manage.py"):
        runpy.run_path("manage.py", run_name="__main__")
    else:
        runpy.run_module("django", run_name="__main__")


if __name__ == "__main__":
    main()
