"""Runs a suite's own test command, and reads the JUnit XML that it writes. Its one argument is the job file."""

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
    """Finds the file that each reported test is in. JUnit XML has no standard place for that."""

    def __init__(self, test_files: List[str]) -> None:
        self._spellings = {path: (_as_words(path), _as_words(os.path.splitext(path)[0])) for path in test_files}
        self._files_for = lru_cache(None)(self._match_label)

    def _match_label(self, label: str) -> List[str]:
        """Return the test files that a label may mean. `a.b.FooTest` and `/task/repo/t/foo.t` end like their files."""
        words = _as_words(label.partition("$")[0])
        wholly_named = [path for path, spellings in self._spellings.items() if words.endswith(spellings)]
        if wholly_named:
            return sorted(wholly_named, key=len)[-1:]
        return [path for path, spellings in self._spellings.items() if any(s.endswith(words) for s in spellings)]

    def file_of(self, labels: List[str], name: str) -> Optional[str]:
        """Return a test's file, or None if it is in doubt.

        The first label that matches any files narrows the choice. Among several, the one that holds the name wins.
        """
        matches = (self._files_for(label) for label in labels if label)
        candidates = next(filter(None, matches), list(self._spellings))
        if len(candidates) > 1:
            function = re.split(r"[\[(]| with data set", name)[0].rpartition("::")[2].strip()
            as_word = re.compile(r"(?<!\w)%s(?!\w)" % re.escape(function))
            candidates = [path for path in candidates if function in _text_of(path) and as_word.search(_text_of(path))]
        return candidates[0] if len(candidates) == 1 else None


def _cases(element: ElementTree.Element, outer: List[str]) -> Iterator[Tuple[ElementTree.Element, List[str]]]:
    """Yield each test case below an element, with the labels that may name its file, the nearest first."""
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
    """Yield each XML document in the files that match a pattern. Some runners write several into one file."""
    for report in sorted(glob.glob(pattern, recursive=True)):
        with open(report, "rb") as stream:
            data = _NOT_XML.sub(b"", stream.read())
        for start, rest in re.findall(rb"(?s)(<\?xml|<testsuite)(.*?)(?=<\?xml|\Z)", data):
            try:
                yield ElementTree.fromstring(start + rest)
            except ElementTree.ParseError as error:
                print("%s is not XML: %s" % (report, error))


def _results(pattern: str, finder: FileFinder) -> Iterator[Tuple[str, str, str]]:
    """Yield the id, outcome and message of each reported test whose file is known."""
    for document in _documents(pattern):
        for case, labels in _cases(document, []):
            path = finder.file_of(labels, case.get("name", ""))
            if path:
                outcome, message = _outcome(case)
                yield "::".join(filter(None, [path, case.get("classname"), case.get("name")])), outcome, message


def main() -> None:
    """Run the command, and record each test that it reports exactly once. Tests that share an id are left out."""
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
    # Open the report only now. Once it exists, the host takes a pause in its growth for a test that hangs.
    recorder = outcomes.Recorder(sys.argv[1])
    counts = Counter(test for test, _, _ in results)
    for test, outcome, message in results:
        if counts[test] == 1 and recorder.wants(test):
            recorder.result(test, outcome, message)
    sys.stdout.flush()
    recorder.finish()


if __name__ == "__main__":
    main()
