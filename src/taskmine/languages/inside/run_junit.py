"""Runs the user's own test command, and reads the JUnit XML that it writes. Its one argument is the job file."""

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


def _words(text: str) -> str:
    return "/%s/" % "/".join(re.findall(r"[^\W_]+", text.lower()))


class Homes:
    """JUnit XML has no standard place for a test's file, so it is found from whatever the runner does give."""

    def __init__(self, modules: List[str]) -> None:
        self._modules = [(path, _words(path), _words(os.path.splitext(path)[0])) for path in modules]
        self._named = lru_cache(None)(self._files_named)
        self._text = lru_cache(None)(self._read)

    def _files_named(self, label: str) -> List[str]:
        """`a.b.FooTest`, `t_foo_t` and `/task/repo/t/foo.t` each end like the path of their file."""
        words = _words(label.partition("$")[0])
        whole = [path for path, *forms in self._modules if words.endswith(tuple(forms))]
        ends = [path for path, *forms in self._modules if any(form.endswith(words) for form in forms)]
        return sorted(whole, key=len)[-1:] or ends

    def _read(self, path: str) -> str:
        with open(path, encoding="utf-8", errors="replace") as stream:
            return stream.read()

    def of(self, labels: List[str], name: str) -> Optional[str]:
        found = next(filter(None, map(self._named, filter(None, labels))), [path for path, _, _ in self._modules])
        if len(found) > 1:
            leaf = re.split(r"[\[(]| with data set", name)[0].rpartition("::")[2].strip()
            spelt = re.compile(r"(?<!\w)%s(?!\w)" % re.escape(leaf))
            found = [path for path in found if leaf in self._text(path) and spelt.search(self._text(path))]
        return found[0] if len(found) == 1 else None


def _cases(element: ElementTree.Element, labels: List[str]) -> Iterator[Tuple[ElementTree.Element, List[str]]]:
    own = [element.get(key, "") for key in ("file", "filepath", "classname")]
    if element.tag == "testcase":
        yield element, own + labels
    for child in element if element.tag != "testcase" else ():
        yield from _cases(child, own + [element.get("name", "")] + labels)


def _outcome(case: ElementTree.Element) -> Tuple[str, str]:
    for tag, outcome in _OUTCOMES:
        for found in case.findall(tag):
            return outcome, "\n".join(filter(None, [found.get("message"), found.text])).strip()
    return outcomes.SKIPPED if case.get("status") in _NOT_RUN else outcomes.PASSED, ""


def _results(pattern: str, homes: Homes) -> Iterator[Tuple[str, str, str]]:
    for report in sorted(glob.glob(pattern, recursive=True)):
        with open(report, "rb") as stream:
            data = _NOT_XML.sub(b"", stream.read())
        for start, rest in re.findall(rb"(?s)(<\?xml|<testsuite)(.*?)(?=<\?xml|\Z)", data):  # some write several
            try:
                root = ElementTree.fromstring(start + rest)
            except ElementTree.ParseError as error:
                print("%s is not XML: %s" % (report, error))
                continue
            for case, labels in _cases(root, []):
                path = homes.of(labels, case.get("name", ""))
                if path:
                    yield ("::".join(filter(None, [path, case.get("classname"), case.get("name")])), *_outcome(case))


def main() -> None:
    with open(sys.argv[1]) as stream:
        job = json.load(stream)
    command, pattern = job["arguments"][:2]
    for stale in glob.glob(pattern, recursive=True):
        os.unlink(stale)
    files = " ".join(map(shlex.quote, job["files"]))
    process = driving.Process(["/bin/sh", "-c", command.replace("{files}", files)], job["repo"])
    list(process.events())
    results = list(_results(pattern, Homes(job["modules"])))
    if not results:
        sys.exit("Error: the test command wrote no test of a known file to %s" % pattern)
    # Only now: once the report exists, it has to keep growing.
    recorder = outcomes.Recorder(sys.argv[1])
    counts = Counter(test for test, _, _ in results)
    for test, outcome, message in results:
        if counts[test] == 1 and recorder.wants(test):
            recorder.result(test, outcome, message)
    sys.stdout.flush()
    recorder.finish()


if __name__ == "__main__":
    main()
