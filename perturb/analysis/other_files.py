"""The files that are not Python: what kind each is, and which names it may spell."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from taskmine.core.tree import File
from taskmine.tasks.twins.text import is_distinctive

Kind = Literal["python", "template", "document", "settings", "inert", "data"]

_KINDS: dict[Kind, re.Pattern[str]] = {
    "python": re.compile(r".*\.pyi?"),
    "inert": re.compile(r"(?i).*\.([cm]?[jt]sx?|s?css|less|svg|map)"),
    "template": re.compile(r"(.*/)?(templates|jinja2)/.*|.*\.(html|j2|jinja2?)"),
    "document": re.compile(
        r"(?i).*\.(md|rst|adoc)|(.*/)?(readme|change\w+|history|news|notice)(\.txt)?|(docs?|changes|news|releasenotes)/.*\.(txt|ya?ml)"
    ),
    "settings": re.compile(
        r"(.*/)?(pyproject\.toml|setup\.cfg|\.?(tox|pytest|mypy)\.\w+|MANIFEST\.in|Makefile|(Docker|Proc)file[^/]*|"
        r"[^/]*(requirements[^/]*|\.(sh|lock|pot?|ipynb))|\.[^/]*|(?i:licen[sc]e|authors)[^/]*)|(docs?|\.\w+)/.*"
    ),
}
_TAG = re.compile(r"(?s)\{\{.{0,2000}?\}\}|\{%.{0,2000}?%\}")
_IN_TAG = re.compile(r""""[^"]*"|'[^']*'|(?<=[\w)\]]\.)([A-Za-z_]\w*)|[A-Za-z_]\w*""")
_KEY = re.compile(r"""(?m)(?:^[ \t-]*|[{,] *)["']?([A-Za-z_]\w*)["']? *[:=]""")
_MAX_READ = 1 << 20


def kind_of(path: str, data: bytes = b"") -> Kind:
    if b"\0" in data[:8000]:
        return "inert"
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(path)), "data")


def tag_words(text: str) -> list[str]:
    return [word for tag in _TAG.findall(text) for word in re.findall(r"[A-Za-z_]\w*", tag)]


def with_attributes(template: str, rename: Callable[[str], str]) -> str:
    return _TAG.sub(lambda tag: _IN_TAG.sub(lambda word: rename(word[0]) if word[1] else word[0], tag[0]), template)


@dataclass
class Spelt:
    words: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # in templates, where they are renamed too
    path_parts: set[str] = field(default_factory=set)


def _data_words(path: str, text: str) -> Iterable[str]:
    """An ordinary word only counts as a key, a column or a quoted name."""
    if path.endswith((".c", ".h", ".cpp", ".rs")):
        return re.findall(r'"([A-Za-z_]\w*)"', text)
    words = set(re.findall(r"[A-Za-z_]\w*", text))
    if path.endswith((".sql", ".xml", ".graphql", ".proto", ".pyx", ".pxd")):
        return words
    header = re.findall(r"[A-Za-z_]\w*", text.partition("\n")[0]) if path.endswith((".csv", ".tsv")) else []
    return [*header, *_KEY.findall(text), *filter(is_distinctive, words)]


def survey(files: Iterable[tuple[str, File]]) -> Spelt:
    found = Spelt()
    for path, file in ((path, file) for path, file in files if kind_of(path) in ("template", "data")):
        data = file.read()[:_MAX_READ]
        kind, text = kind_of(path, data), data.decode("latin-1")
        found.path_parts.update(re.split(r"[/.]", path))
        if kind == "template":
            found.words.update(re.findall(r"""\bname=["'](\w+)""", text))
            for word in (word for tag in _TAG.findall(text) for word in _IN_TAG.finditer(tag)):
                (found.attributes if word[1] else found.words).update(re.findall(r"[A-Za-z_]\w*", word[0]))
        elif kind == "data":
            found.words.update(_data_words(path, text))
    return found
