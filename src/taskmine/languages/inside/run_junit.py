"""A script that runs a project's own test command in the sandbox, and reads the JUnit XML that the command writes.

Its one argument is the path of job.json, which says what to run.
"""

import glob
import json
import os
import re
import shlex
import sys
from collections import Counter
from functools import lru_cache
from typing import TYPE_CHECKING, Iterator, List, Optional, Tuple
from xml.etree import ElementTree

if TYPE_CHECKING:
    from taskmine.languages.inside import driving, outcomes
else:
    import driving
    import outcomes

_OUTCOMES = (("error", outcomes.ERROR), ("failure", outcomes.FAILED), ("skipped", outcomes.SKIPPED))
_NOT_RUN = ("notrun", "disabled", "skipped", "ignored")
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def _as_words(text: str) -> str:
    """Return a path or class name in a form that ignores case and punctuation: `a.b.FooTest` gives `/a/b/footest/`."""
    return "/%s/" % "/".join(re.findall(r"[^\W_]+", text.lower()))


@lru_cache(None)
def _text_of(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return stream.read()


class FileFinder:
    """Finds the source file of each test in a JUnit XML report, because JUnit has no standard field for the file."""

    def __init__(self, test_files: List[str]) -> None:
        self._spellings = {path: (_as_words(path), _as_words(os.path.splitext(path)[0])) for path in test_files}
        self._files_for = lru_cache(None)(self._match_label)

    def _match_label(self, label: str) -> List[str]:
        """Return the test files that `label`, a class name or path from JUnit XML, may refer to.

        A label may end with a file's whole path: `/task/repo/t/foo.t` gives `t/foo.t`. Then only the longest such path
        is returned. Otherwise every path that ends with the label is returned: `a.b.FooTest` gives
        `src/a/b/FooTest.java`. Case, punctuation and file suffixes are ignored.
        """
        words = _as_words(label.partition("$")[0])
        wholly_named = [path for path, spellings in self._spellings.items() if words.endswith(spellings)]
        if wholly_named:
            return sorted(wholly_named, key=len)[-1:]
        return [path for path, spellings in self._spellings.items() if any(s.endswith(words) for s in spellings)]

    def file_of(self, labels: List[str], name: str) -> Optional[str]:
        """Return the path of the file that holds the test called `name`, or None if no single file fits.

        `labels` are the test's class names and paths from JUnit XML, with the most specific first. If the labels fit
        several files, or none, the text of the test files is searched for `name`.
        """
        matches = (self._files_for(label) for label in labels if label)
        candidates = next(filter(None, matches), list(self._spellings))
        if len(candidates) > 1:
            function = re.split(r"[\[(]| with data set", name)[0].rpartition("::")[2].strip()
            as_word = re.compile(r"(?<!\w)%s(?!\w)" % re.escape(function))
            candidates = [path for path in candidates if function in _text_of(path) and as_word.search(_text_of(path))]
        return candidates[0] if len(candidates) == 1 else None


def _cases(element: ElementTree.Element, outer: List[str]) -> Iterator[Tuple[ElementTree.Element, List[str]]]:
    """Yield each `<testcase>` at or below `element`, with a list of hints about the test's source file.

    A hint is a path, class name or suite name from the XML, and the innermost comes first. `outer` holds the hints from
    the ancestors of `element`.
    """
    labels = [element.get(key, "") for key in ("file", "filepath", "classname")]
    if element.tag == "testcase":
        yield element, labels + outer
        return
    for child in element:
        yield from _cases(child, labels + [element.get("name", "")] + outer)


def _outcome(case: ElementTree.Element) -> Tuple[str, str]:
    """Return a test case's outcome and message."""
    for tag, outcome in _OUTCOMES:
        for found in case.findall(tag):
            return outcome, "\n".join(filter(None, [found.get("message"), found.text])).strip()
    return outcomes.SKIPPED if case.get("status") in _NOT_RUN else outcomes.PASSED, ""


def _documents(pattern: str) -> Iterator[ElementTree.Element]:
    """Yield each XML document in the files that match the glob `pattern`.

    Some test runners write several documents into one file. A malformed document is skipped, with a printed message.
    """
    for report in sorted(glob.glob(pattern, recursive=True)):
        with open(report, "rb") as stream:
            data = _NOT_XML.sub(b"", stream.read())
        for start, rest in re.findall(rb"(?s)(<\?xml|<testsuite)(.*?)(?=<\?xml|\Z)", data):
            try:
                yield ElementTree.fromstring(start + rest)
            except ElementTree.ParseError as error:
                print("%s is not XML: %s" % (report, error))


def _results(pattern: str, finder: FileFinder) -> Iterator[Tuple[str, str, str]]:
    """Yield the id, outcome and message of each test in the JUnit XML files that match the glob `pattern`.

    A test is left out if `finder` cannot tell which source file it is in.
    """
    for document in _documents(pattern):
        for case, labels in _cases(document, []):
            path = finder.file_of(labels, case.get("name", ""))
            if path:
                outcome, message = _outcome(case)
                yield "::".join(filter(None, [path, case.get("classname"), case.get("name")])), outcome, message


def main() -> None:
    """Run the test command from job.json, and copy the outcomes from JUnit XML into taskmine's file of outcomes.

    Old XML files are deleted first. If two tests have the same id, neither is recorded. The script exits with an error
    if no test in the XML can be traced to a test file.
    """
    with open(sys.argv[1]) as stream:
        job = json.load(stream)
    command, pattern = job["arguments"][:2]
    for stale in glob.glob(pattern, recursive=True):
        os.unlink(stale)
    files = " ".join(map(shlex.quote, job["files"]))
    process = driving.RunnerProcess(["/bin/sh", "-c", command.replace("{files}", files)], job["repo"])
    list(process.events())
    results = list(_results(pattern, FileFinder(job["modules"])))
    if not results:
        sys.exit("Error: the test command wrote no test of a known file to %s" % pattern)
    # Open the report only now. Once the file exists, taskmine treats a pause in its growth as a hanging test.
    recorder = outcomes.Recorder(sys.argv[1])
    counts = Counter(test for test, _, _ in results)
    for test, outcome, message in results:
        if counts[test] == 1 and recorder.wants(test):
            recorder.result(test, outcome, message)
    sys.stdout.flush()
    recorder.finish()


if __name__ == "__main__":
    main()
