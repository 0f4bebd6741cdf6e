"""Renaming inside text that no parser reads: strings, comments, documents, settings files and prompts."""

import builtins
import keyword
import re
import sys
from collections.abc import Callable, Iterator

from taskmine.tasks.twins.record import Renaming, Space

_NAME = r"[A-Za-z_]\w*"
_CHAIN = rf"{_NAME}(?:(?:::?|[./]){_NAME})*"
_IN_TEXT = re.compile(rf"\\[bnrtsA]({_CHAIN})?|\b({_CHAIN})")  # an escape is no part of the word after it
_QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_IN_CODE = re.compile(rf"{_QUOTED}|#.*|\b{_CHAIN}")
_SPAN = re.compile(r"(`+)([^`\n]+)\1|(:(?:param|type|arg|ivar|keyword) +(?:\S+ +)?|\*)(\w+)(?=[:*])")
_STATEMENT = re.compile(
    r"\s*(>>>|\.\.\. |(from \S+ )?import \w|class \w+[(:]|(async )?def |@\w|\.\. auto\w+::|type: \S+$)"
)
_IMPORT = re.compile(r"(?m)(?:^|[\s;])(?:from|import) +(\w+)")
_BARE: tuple[Space, ...] = ("global", "keyword", "member", "module")
_BUILTINS = frozenset(dir(builtins))


def is_distinctive(name: str) -> bool:
    """Whether it could not be a word of a sentence."""
    return bool(re.search(r"_[^\W_]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}", name))


def _reads_as_code(text: str) -> bool:
    bare = re.sub(rf"{_QUOTED}|#.*", "", text)
    pairs = re.findall(r"(?<!\w)(?=(\w+) +(\w+))", bare)
    return all(keyword.iskeyword(first) or keyword.iskeyword(second) for first, second in pairs)


class Rewriter:
    """Strings are rewritten whatever surrounds them, so that a message and the test that expects it still agree."""

    def __init__(self, renaming: Renaming) -> None:
        self._spaces, self._modules, self._packages = renaming.names, renaming.modules, renaming.packages
        self._tops = {path.partition(".")[0] for path in renaming.modules}
        entries = [entry for space in _BARE for entry in renaming.names[space].items()]
        kept = {old for old, new in entries if old == new}
        self._anywhere = {old: new for old, new in entries if old not in kept}
        self._in_strings = {old: new for old, new in self._anywhere.items() if old not in renaming.unquoted}
        self._in_prose = {**{o: n for o, n in renaming.names["local"].items() if o not in kept}, **self._anywhere}
        cased = {case(old): case(new) for old, new in renaming.packages.items() for case in (str.title, str.upper)}
        spelt_in_code = {*dict(entries), *renaming.unquoted}
        self._words = {old: new for old, new in cased.items() if old not in spelt_in_code} | renaming.packages

    def _first(self, name: str, *spaces: Space) -> str:
        known = (self._spaces[space][name] for space in spaces if name in self._spaces[space])
        return self._packages.get(name) or next(known, name)

    def _from_a_module(self, parts: list[str]) -> list[str] | None:
        """Names and separators that start with one of our modules. Those past its path are in code's own terms."""
        names, separators = parts[::2], parts[1::2]
        alike = next((at for at, mark in enumerate(separators) if mark != separators[0] or ":" in mark), len(names) - 1)
        for end in range(alike + 1, 0, -1):
            if new := self._modules.get(".".join(names[:end])):
                done, rest = [new.replace(".", (separators or ["."])[0])], parts[2 * end - 1 :]
                if end == 1 and not (rest[:1] == ["/"] or rest[1:] == ["py"] or self._is_global(rest)):
                    return None
                if "/" in separators[:end] and "::" not in rest:
                    return [*done, *(self._packages.get(part, part) for part in rest)]
                return [
                    *done,
                    *(self._first(p, *(("member",) if at > 1 else ("global", "member"))) for at, p in enumerate(rest)),
                ]
        return None

    def _is_global(self, rest: list[str]) -> bool:
        return len(rest) > 1 and (rest[1] in self._spaces["global"] or rest[1].startswith("_"))

    def _chain(self, chain: str, other: Callable[[list[str], int], str]) -> str:
        parts = re.split(r"(::?|[./])", chain)

        def pieces() -> Iterator[str]:
            for at in range(0, len(parts), 2):
                may_start = parts[at] in self._tops and (not at or parts[at - 1] != ".")
                if may_start and (rest := self._from_a_module(parts[at:])):
                    yield from rest
                    return
                is_file = parts[at + 1 : at + 3] in ([".", "py"], [".", "pyi"])
                yield self._first(parts[at], "module") if is_file else other(parts, at)
                yield "".join(parts[at + 1 : at + 2])

        return "".join(pieces())

    def _running(self, text: str, names: dict[str, str], prose: bool) -> str:
        def replace(match: re.Match[str]) -> str:
            if not (chain := match[1] or match[2]):
                return match[0]
            start, end = match.end() - len(chain), match.end()
            before, after = text[max(start - 8, 0) : start], text[end : end + 2]

            def word(parts: list[str], at: int) -> str:
                name, last = parts[at], at + 1 == len(parts)
                if name in self._words:  # `pytest-name` and `name-extra` are other projects
                    joined = (not at and re.search(r"\w-$", before)) or (last and re.match(r"-[A-Za-z]", after))
                    return name if joined and not prose else self._words[name]
                if name in self._tops and not at and re.search(r"\b(import|from|-m) $", before):
                    return self._modules[name] if "import" in text or before.endswith("-m ") else name
                if prose and name in self._spaces["module"] and not last and is_distinctive(parts[at + 2]):
                    return self._first(name, "module")
                if name not in names or is_distinctive(name):
                    return names.get(name, name)
                called = last and after.startswith(("(", "\\("))
                if name[0].isupper() and name in self._spaces["global"]:  # as in a repr, or inside a sentence
                    shown = called or (parts[at - 1] == "." if at else before.endswith("<"))
                    quoted = before.endswith("'") and after.startswith("'")
                    return (
                        names[name]
                        if shown or quoted or (prose and name.istitle() and re.search("[a-z] $", before))
                        else name
                    )
                return names[name] if prose and last and after == "()" else name

            if chain.isalpha() and chain.islower() and not (chain in self._words or chain in self._tops or prose):
                return match[0]
            if after.startswith("/") and chain in self._tops:
                return match[0].removesuffix(chain) + self._modules[chain]
            return match[0].removesuffix(chain) + self._chain(chain, word)

        return _IN_TEXT.sub(replace, text)

    def string(self, text: str) -> str:
        if any(top in self._tops for top in _IMPORT.findall(text)) and _reads_as_code(text):
            return self.code(text, _BARE)
        return self._running(text, self._in_strings, prose=False)

    def paths(self, text: str) -> str:
        """A file in another language, where only the way to our modules can be known to be ours."""
        return self._running(text, {}, prose=False) if any(top in text for top in self._tops) else text

    def code(self, text: str, bare: tuple[Space, ...] = (*_BARE, "local")) -> str:
        """Python that may be only a fragment."""

        def replace(match: re.Match[str]) -> str:
            token, before, after = match[0], text[: match.start()][-1:], text[match.end() : match.end() + 2]
            if token[0] in "\"'#":
                return self._running(token, self._in_prose if token[0] == "#" else self._in_strings, token[0] == "#")
            root = re.split(r"\W", token)[0]
            if root != token and root in sys.stdlib_module_names and root not in self._spaces["module"]:
                return token

            def word(parts: list[str], at: int) -> str:
                """An example's own variables, and its data, are often spelt like some parameter or other."""
                name, spaces = parts[at], self._spaces
                if at and parts[at - 2] in spaces["module"] and name in spaces["global"]:
                    return self._first(name, "global")
                if len(name) < 3 and name.islower() and name not in self._tops:
                    return self._first(name, "keyword") if after.startswith("=") and "(" in text else name
                if "import " in text or any(next_one in spaces["global"] for next_one in parts[at + 2 : at + 3]):
                    return self._first(name, "module", "global")
                if at or before == ".":
                    return self._first(name, "member", "global" if name[0].isupper() else "module")
                if len(parts) == 1 and re.match(r"=(?!=)|: ", after) and "(" in text and name.islower():
                    return self._first(name, "keyword", "member")
                if name in self._tops:
                    return self._modules[name]
                is_named = is_distinctive(name) or (text.strip() == name and name not in _BUILTINS)
                return self._first(name, *bare) if is_named else self._first(name, "global")

            return self._chain(token, word)

        return _IN_CODE.sub(replace, text)

    def prose(self, text: str) -> str:
        return "".join(map(self._line, text.splitlines(keepends=True)))

    def _line(self, line: str) -> str:
        looks_like_code = "`" not in line and re.search(r"\w[(\[]|\w ?= ?\S", line) and _reads_as_code(line)
        if looks_like_code or _STATEMENT.match(line):
            foreign = re.search(r"(?:from|^\W*import) (\w+)", line)
            return line if foreign and "import " in line and foreign[1] not in self._tops else self.code(line)
        done, position = [], 0
        for span in _SPAN.finditer(line):
            group = 2 if span[2] else 4
            done.append(self._running(line[position : span.start(group)], self._in_prose, prose=True))
            if span[4]:
                done.append(self._first(span[4], "keyword", "keyword" if span[3] == "*" else "member"))
            else:
                done.append(self.code(span[2]) if _reads_as_code(span[2]) else self.string(span[2]))
            position = span.end(group)
        return "".join(done) + self._running(line[position:], self._in_prose, prose=True)
