"""What the graded tests rely on that the start lacks: modules, names, parameters and exact text."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from taskmine.core.tree import File, folder_of
from taskmine.languages import code
from taskmine.languages.parsed import PLACEHOLDER, ParsedCode, Symbol, Token
from taskmine.languages.registry import language_of
from taskmine.languages.running import file_of
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Need

_MAX_TEXT = 240
_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
_WILDCARD = re.compile(r"\\[dswbDSW][*+?]?|\.[*+]\??|\{\}|^\^|\$$|\\n|\n")


def added_lines(old: File | None, new: File | None) -> list[str]:
    """The lines of a text file that the old version has nowhere, so that moved lines are not new."""
    if not new or b"\0" in new.read()[:8000]:
        return []
    known = set(map(str.strip, old.text().splitlines())) if old else set()
    return [line for line in new.text().splitlines() if line.strip() and line.strip() not in known]


def _is_private(name: str) -> bool:
    return any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def _dotted(module: str, name: str) -> str:
    return f"{module}.{name}" if module else name


def _summary(doc: str) -> str:
    first = " ".join(re.split(r"\n\s*\n|\n\s*:", doc)[0].split())
    return f" {first[:_MAX_TEXT]}" if first and not first.startswith(":") else ""


class Needs:
    def __init__(
        self, change: Change, fail_to_pass: Collection[str], listed: Collection[str], roots: Sequence[str]
    ) -> None:
        self._change, self._roots = change, roots
        self._red, self._graded = ({self._leaf(test) for test in tests} for tests in (fail_to_pass, listed))
        self._files = sorted({*change.hidden, *map(file_of, fail_to_pass)} & change.fix.keys())
        self._by_kind: dict[tuple[str, ...], set[str]] = {}
        self.internals: set[str] = set()
        names = list(self._names())
        self.found = list(dict.fromkeys([*names, *self._texts({key for need in names for key in need.keys})]))

    def _leaf(self, test: str) -> str:
        file = self._change.fix.get(file_of(test))
        return ((file and code.defined_as(test, file)) or code.test_name(test)).rpartition("::")[2]

    @cached_property
    def _tokens(self) -> list[Token]:
        """From the new lines of the hidden files and all of each fail_to_pass test, but no ungraded test."""
        tokens = []
        for path in self._files:
            file = self._change.fix[path]
            new = set(added_lines(self._change.start.get(path), file))
            if not (reading := code.read_code(path, file)):
                tokens += [Token(0, "string", line.strip()) for line in sorted(new)[:2000]]
                continue
            source = file.read()
            rows = {row for row, line in enumerate(file.text().split("\n")) if line.rstrip("\r") in new}
            for name, found in code.definitions(path, file).items():
                leaf = name.rpartition("::")[2]
                if leaf in self._red or (found.is_test and leaf not in self._graded):
                    own = set(range(source.count(b"\n", 0, found.start), source.count(b"\n", 0, found.end - 1) + 1))
                    rows = rows | own if leaf in self._red else rows - own
            tokens += [token for token in reading.tokens if token.line in rows]
        return tokens

    def _used(self, *kinds: str) -> set[str]:
        if kinds not in self._by_kind:
            self._by_kind[kinds] = {token.text for token in self._tokens if token.kind in kinds}
        return self._by_kind[kinds]

    def _readings(self) -> Iterator[tuple[str, ParsedCode, ParsedCode]]:
        for path in self._change.source_paths:
            old, new = (code.read_code(path, tree.get(path)) for tree in (self._change.start, self._change.fix))
            if old and new and path in self._change.fix:
                yield path, old, new

    @cached_property
    def _start_text(self) -> str:
        """The changed source as it was. A name or a message that an agent can read there is not lacking."""
        return "\n".join(
            self._change.start[path].text() for path in self._change.source_paths if path in self._change.start
        )

    def _names(self) -> Iterator[Need]:
        used = self._used("member", "keyword", "called", "defined", "string")
        members, patched = (
            {(t.owner, t.text) for t in self._tokens if t.kind == kind} for kind in ("member", "patched")
        )
        reached = self._used("member", "called", "string", "defined")
        for path, old, new in self._readings():
            module = code.module_name(path, self._roots)
            home = re.split(r"[./]", module)[-1]
            if self._is_new_module(path) and any(home in pair for pair in members | patched):
                yield Need(kind="module", keys=(home,), statement=f"`{module}`: a new module.")
            for name, symbol in new.symbols.items():
                owner, _, leaf = name.rpartition(".")
                place = (owner.rpartition(".")[2] or home, leaf)
                if was := old.symbols.get(name):
                    yield from self._parameters(module, name, was, symbol)
                elif place in patched and (symbol.kind == "import" or _is_private(leaf)):
                    self.internals.add(_dotted(module, name))
                elif symbol.kind == "import":
                    if place in members:
                        yield Need(kind="name", keys=(leaf,), statement=f"`{leaf}` can be imported from `{module}`.")
                elif leaf == "__init__" and owner in old.symbols:
                    yield from self._parameters(module, name, Symbol("function"), symbol)
                elif (
                    leaf.endswith("__")
                    or (_is_private(owner) and owner not in used)
                    or (leaf not in used and place not in patched)
                ):
                    continue
                elif leaf not in reached and leaf in new.symbols.get(f"{owner}.__init__", symbol).parameters:
                    continue  # the tests use the parameter, not the attribute that keeps it
                elif _is_private(leaf):
                    if leaf not in self._start_text and leaf in self._used("member", "called"):
                        self.internals.add(_dotted(module, name))
                elif (
                    not owner or owner in old.symbols or owner.partition(".")[0] in used or leaf not in self._start_text
                ):
                    yield self._new_name(module, name, new)

    def _is_new_module(self, path: str) -> bool:
        """In some languages a module is a folder."""
        start, module = self._change.start, code.module_name(path, self._roots)
        beside = (p for p in start if folder_of(p) == folder_of(path) and language_of(p) == language_of(path))
        return path not in start and all(code.module_name(other, self._roots) != module for other in beside)

    def _new_name(self, module: str, name: str, reading: ParsedCode) -> Need:
        symbol, leaf = reading.symbols[name], name.rpartition(".")[2]
        kind: str = "method" if symbol.kind == "function" and "." in name else symbol.kind
        signature = symbol.signature
        if symbol.kind == "class":
            kind += f", based on `{signature.strip('() ')}`" if signature.strip("() ") else ""
            signature = reading.symbols.get(f"{name}.__init__", Symbol("function")).signature
        keywords = self._used("keyword")
        maker = reading.symbols.get(f"{name}.__init__", symbol)
        keys = (leaf, *(parameter for parameter in maker.parameters if parameter in keywords))
        return Need(
            kind="name",
            keys=keys,
            statement=f"`{_dotted(module, name)}{signature}`: a new {kind}.{_summary(symbol.doc)}",
        )

    def _parameters(self, module: str, name: str, old: Symbol, new: Symbol) -> Iterator[Need]:
        name = name.removesuffix(".__init__")
        leaf, added = (
            name.rpartition(".")[2],
            [p for p in new.parameters if p not in old.parameters and p.isidentifier()],
        )
        by_keyword = [parameter for parameter in added if parameter in self._used("keyword", "string")]
        if not by_keyword and not ((added or old.types != new.types) and leaf in self._used("called")):
            return
        if leaf.startswith("_") or _is_private(name):
            if leaf in self._used("called") and _is_private(name):
                self.internals.add(_dotted(module, name))
            return
        listing = ", ".join(f"`{parameter}`" for parameter in by_keyword or added)
        what = f"takes {listing}" if added else "a new signature"
        yield Need(
            kind="parameter",
            keys=tuple(by_keyword or added or [leaf]),
            statement=f"`{_dotted(module, name)}{new.signature}`: {what}.",
        )

    def _new_texts(self) -> Iterator[tuple[str, str]]:
        """The strings that the fix adds to code, each also as written, and the lines that it adds to other source."""
        start, fix = self._change.start, self._change.fix
        for _, old, new in self._readings():
            known = {token.text for token in old.tokens if token.kind == "string"}
            yield from ((t.text, t.written) for t in new.tokens if t.kind == "string" and t.text not in known)
        for path in self._change.source_paths:
            if not code.read_code(path, None):
                lines = " ".join(" ".join(added_lines(start.get(path), fix.get(path))).split())
                yield (
                    _TEMPLATE_TAG.sub(
                        lambda tag: " ".join(re.findall(r"""["'](.*?)["']""", tag[0])) or PLACEHOLDER, lines
                    ),
                    "",
                )

    def _texts(self, named: set[str]) -> Iterator[Need]:
        pieces = (piece for text in self._used("string") for piece in _WILDCARD.split(text))
        expected = {re.sub(r"\\([^\w\s])", r"\1", piece).strip() for piece in pieces}
        expected = {text for text in expected if re.search(r"\w|\S{3}", text)}
        names = self._used("keyword", "defined", "member")
        strings = self._used("string")
        for text, written in dict.fromkeys(self._new_texts()):
            is_name = text in names and self._is_new(text)
            whole = [text] if written and len(text) > 1 and (text in expected or is_name) else []
            found = _longest(whole or list(self._shared_parts(text, expected)))
            keys = [key for key in found if key not in named]
            if written and len(written) <= _MAX_TEXT and (keys or (not found and _fills(text, strings))):
                shown = " ".join(written.split())
                yield Need(kind="text", keys=tuple(keys or _fragments(text)), statement=f"The exact text `{shown}`")
            else:
                yield from (
                    Need(kind="text", keys=(k[:_MAX_TEXT],), statement=f"The exact text `{k[:_MAX_TEXT]}`")
                    for k in keys
                )

    def _shared_parts(self, text: str, expected: set[str]) -> Iterator[str]:
        """A test may look for part of a message, or hold a message, a route or markup with values filled in."""
        yield from (
            part for part in expected if len(part) > 3 and part in text and self._is_new(part) and _holds(text, part)
        )
        for fragment in _fragments(text):
            words = fragment.split()
            ends = (" ".join(run) for count in range(3, min(len(words), 12)) for run in (words[:count], words[-count:]))
            for part in (fragment, *ends):
                if len(part) > 4 and any(part in e and _holds(e, part) for e in expected) and self._is_new(part):
                    yield part

    def _is_new(self, text: str) -> bool:
        return not (text in self._start_text and _holds(self._start_text, text))


def _fragments(template: str) -> list[str]:
    return [part.strip() for part in re.split(r"\{\}|\\n|\n", template) if re.search(r"[^\W_]{2}|\S{5}", part)]


def _fills(template: str, strings: set[str]) -> bool:
    """Whether a test spells out a format whose words are old, or that has none, such as `{},{}\\t{}`."""
    parts = template.split(PLACEHOLDER)
    if len(parts) < 2 or len("".join(parts).replace("\\n", "").strip()) < 3:
        return False
    # No two gaps can take the same text, so the search cannot blow up.
    gaps = (f"[^{re.escape(part[0])}]+{re.escape(part)}" for part in parts[1:] if part)
    pattern = re.compile(re.escape(parts[0]) + "".join(gaps))
    return any(pattern.search(text) for text in strings if len(text) < 1000)


def _holds(text: str, part: str) -> bool:
    """As whole words."""
    before, after = (r"(?<![A-Za-z])" * part[:1].isalpha(), r"(?![A-Za-z])" * part[-1:].isalpha())
    return bool(re.search(before + re.escape(part) + after, text))


def _longest(texts: list[str]) -> list[str]:
    return sorted({text for text in texts if not any(text != other and text in other for other in texts)})
