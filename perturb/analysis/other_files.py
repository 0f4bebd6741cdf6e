"""Classifies the files that are not Python, and lists the Python names that they may mention."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from taskmine.core.tree import File
from taskmine.perturb.analysis.templates import attributes_and_other_words
from taskmine.tasks.twins.patterns import NAME, looks_like_identifier

# An "untouched" file is binary or is for the browser, so a twin copies it as it is.
FileKind = Literal["python", "untouched", "template", "document", "settings", "data"]

# The first pattern that matches a whole path decides. A file that matches none is data.
_KINDS: dict[FileKind, re.Pattern[str]] = {
    "python": re.compile(r".*\.pyi?"),
    "untouched": re.compile(r"(?i).*\.([cm]?[jt]sx?|s?css|less|svg|map)"),
    "template": re.compile(r"(.*/)?(templates|jinja2)/.*|.*\.(html|j2|jinja2?)"),
    "document": re.compile(
        r"""(?ix)
        .*\.(md|rst|adoc)
        | (.*/)?(readme|change\w+|history|news|notice)(\.txt)?    # README, CHANGELOG.txt
        | (docs?|changes|news|releasenotes)/.*\.(txt|ya?ml)       # changes/123.txt
        """
    ),
    "settings": re.compile(
        r"""(?x)
        (.*/)?(
            pyproject\.toml | setup\.cfg | MANIFEST\.in | Makefile
            | \.?(tox|pytest|mypy)\.\w+                           # tox.ini, .mypy.ini
            | (Docker|Proc)file[^/]*
            | [^/]*(requirements[^/]*|\.(sh|lock|pot?|ipynb))     # dev-requirements.txt, build.sh
            | \.[^/]*                                             # .coveragerc
            | (?i:licen[sc]e|authors)[^/]*
        )
        | (docs?|\.\w+)/.*                                        # docs/make.bat, .github/workflows/ci.yml
        """
    ),
}
# A key in JSON, YAML, TOML or an INI file: `"size":`, `- size:`, `size =`.
_KEY = re.compile(rf"""(?m)(?:^[ \t-]*|[{{,] *)["']?({NAME})["']? *[:=]""")
# The name of a form's field in HTML, such as the `size` of `<input name="size">`.
_FORM_FIELD = re.compile(r"""\bname=["'](\w+)""")
_MAX_BYTES_READ = 1 << 20


@dataclass
class NamesInOtherFiles:
    """The words in templates and data files that may match names in the Python code."""

    words: set[str] = field(default_factory=set)  # words that a twin leaves as they are
    template_attributes: set[str] = field(default_factory=set)  # words that a twin renames along with the code
    path_parts: set[str] = field(default_factory=set)  # the folders, names and suffixes in those files' paths


def is_binary(data: bytes) -> bool:
    """Return whether a file's contents are binary, by git's rule of a zero byte near the beginning."""
    return b"\0" in data[:8000]


def kind_of_file(path: str, data: bytes = b"") -> FileKind:
    """Return the kind of a file, such as "template" or "settings", which decides how a twin renames its contents.

    The kind is judged from `path`, except that a file is "untouched" (copied as it is) if its contents, `data`, are
    given and are binary.
    """
    if is_binary(data):
        return "untouched"
    for kind, pattern in _KINDS.items():
        if pattern.fullmatch(path):
            return kind
    return "data"


def find_names_in_other_files(files: Iterable[tuple[str, File]]) -> NamesInOtherFiles:
    """Search the templates and data files among `files` for words that may match names in the Python code."""
    found = NamesInOtherFiles()
    for path, file in files:
        kind = kind_of_file(path)
        if kind not in ("template", "data"):
            continue
        found.path_parts.update(re.split(r"[/.]", path))
        data = file.read()[:_MAX_BYTES_READ]
        if is_binary(data):
            continue
        text = data.decode("latin-1")
        if kind == "template":
            attributes, other_words = attributes_and_other_words(text)
            found.template_attributes.update(attributes)
            found.words.update(other_words, _FORM_FIELD.findall(text))
        else:
            found.words.update(_names_in_data_file(path, text))
    return found


def _names_in_data_file(path: str, text: str) -> set[str]:
    """Return the words in `text`, the contents of the data file at `path`, that may be names in the Python code.

    In C, C++ and Rust only quoted words count. In SQL, XML and the like, every word does. In other files a word counts
    if it is a key, is in a CSV or TSV header, or looks like an identifier, as `max_size` does.
    """
    if path.endswith((".c", ".h", ".cpp", ".rs")):
        # An extension module reaches Python's names through strings.
        return set(re.findall(rf'"({NAME})"', text))
    words = set(re.findall(NAME, text))
    if path.endswith((".sql", ".xml", ".graphql", ".proto", ".pyx", ".pxd")):
        return words
    names = {word for word in words if looks_like_identifier(word)}
    names.update(_KEY.findall(text))
    if path.endswith((".csv", ".tsv")):
        header = text.partition("\n")[0]
        names.update(re.findall(NAME, header))
    return names
