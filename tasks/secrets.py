"""Secrets and canaries in a tree, which an agent could read and send to a provider."""

import hashlib
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from taskmine.core import cache as store
from taskmine.core.settings import SecretDecision
from taskmine.core.tree import File, Tree
from taskmine.tasks.records.evidence import Secret
from taskmine.tasks.records.task import Removal

CANARY = "taskmine-canary-"
_CANARY_LINE = re.compile(rf"(?im)^.*{CANARY}[0-9a-f]{{16}}.*\n?".encode())
_MAX_BYTES = 4 << 20
_NOT_SECRETS = ("IPPublicDetector", "PrivateKeyDetector")  # the second only finds a key's first line
_OWN_PATTERNS = {
    "Private Key": r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(?P<body>[\s\S]{60,8000}?)-----END",
    "API Key": r"\bsk-(ant|proj)-[\w-]{40,}|\bAIza[\w-]{35}|\bgithub_pat_\w{50,}",
    "Assigned Secret": r"""(?:SECRET|TOKEN|PASSWORD|API_?KEY)\w*(?:["']? *[=:] *["']|=(?=[^(\s]+(?:\s|$)))"""
    r"""(?P<body>[\w!#$%&*+/=@^()-]{24,})""",
}
_PLACEHOLDER = re.compile(r"(?i)example|sample|dummy|fake|change.?me|your.|xxxx|0000|1234|abcd|insecure|[<{]|\$\w+$")
_SHAPE = bytes(ord("0" if 48 <= byte <= 57 else " " if byte <= 32 else "a") for byte in range(256))
_DIGIT_IN_A_WORD = re.compile(rb"0(?:[a0]{6}|(?<=[a0]{6}))")
_lock = threading.Lock()


@cache
def _patterns() -> list[tuple[str, re.Pattern[str]]]:
    """detect-secrets' rules for known kinds of key, run over whole files, which is far quicker than line by line."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    kinds: Mapping[str, Any] = get_mapping_from_secret_type_to_class()
    plugins = (kind() for kind in kinds.values() if kind.__name__ not in _NOT_SECRETS)
    theirs = [(plugin.secret_type, pattern) for plugin in plugins for pattern in getattr(plugin, "denylist", ())]
    return theirs + [(kind, re.compile(pattern)) for kind, pattern in _OWN_PATTERNS.items()]


def _looks_real(value: str) -> bool:
    entropy = -sum(count / len(value) * math.log2(count / len(value)) for count in Counter(value).values())
    mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return len(value) >= 12 and entropy > 3.2 and bool(mixed) and not _PLACEHOLDER.search(value[:80])


def _likely_lines(data: bytes) -> Iterator[bytes]:
    """Those with a digit in a long word, as any real secret has, each with the line before. The rules are slow."""
    shape, end = data.translate(_SHAPE), 0
    while found := _DIGIT_IN_A_WORD.search(shape, end):
        start = max(data.rfind(b"\n", 0, max(data.rfind(b"\n", 0, found.start()), 0)), end)
        end = data.find(b"\n", found.start()) + 1 or len(data)
        yield data[start:end]


def _values(file: File) -> Iterator[tuple[str, str]]:
    data = file.read()
    if len(data) > _MAX_BYTES or b"\0" in data[:8000]:
        return
    text = (data if b"PRIVATE KEY" in data else b"".join(_likely_lines(data))).decode("latin-1")
    for kind, pattern in _patterns() if text else ():
        for match in pattern.finditer(text):
            groups = (group for group in match.groups() if group and (len(group) >= 12 or "Basic" in kind))
            value = match.groupdict().get("body") or max(groups, key=len, default=match[0]).strip(" \n\"'=:")
            if _looks_real(value):
                yield kind, value


class _Clean:
    """The files already seen to hold neither a secret nor a canary. Trees of one repository share nearly all."""

    def __init__(self) -> None:
        self.path = store.root() / f"clean-files-{store.digest(version('detect-secrets'), _OWN_PATTERNS, _PLACEHOLDER)}"
        self.oids = set(self.path.read_text().split()) if self.path.exists() else set()


@cache
def _clean(cache_folder: object) -> _Clean:
    return _Clean()


def _suspects(tree: Tree) -> list[str]:
    clean, suspects, new = _clean(store.root()), [], []
    with _lock:  # a second worker would scan the same files
        for path, file in tree.items():
            if file.oid in clean.oids:
                continue
            if any(_values(file)) or holds_canary(file):
                suspects.append(path)
            else:
                new.append(file.oid)
        clean.oids.update(new)
        with clean.path.open("a") as stream:
            stream.write("".join(f"\n{oid}" for oid in new))
    return sorted(suspects)


def holds_canary(file: File) -> bool:
    data = file.read()
    return CANARY.encode() in data.lower() and bool(_CANARY_LINE.search(data))


def without_canaries(text: str) -> str:
    return _CANARY_LINE.sub(b"", text.encode(errors="replace")).decode()


def _fingerprint(value: str) -> str:
    return "key-" + hashlib.sha256(value.encode("latin-1")).hexdigest()[:12]


def find(tree: Tree) -> list[Secret]:
    found = ((path, *secret) for path in _suspects(tree) for secret in _values(tree[path]))
    by_place = {
        (path, value): Secret(fingerprint=_fingerprint(value), kind=kind, path=path) for path, kind, value in found
    }
    return list(by_place.values())


def redact(tree: Tree, decisions: Mapping[str, SecretDecision]) -> tuple[Tree, list[Removal]]:
    """The tree less its canaries, and with the curator's decisions on secrets carried out."""
    redacted, removals = dict(tree), []
    for path in _suspects(tree):
        file = tree[path]
        data, decided = file.read(), {value: decisions.get(_fingerprint(value)) for _, value in _values(file)}
        if "exclude" in decided.values():
            del redacted[path]
            removals.append(Removal(path=path, reason="the file holds a secret"))
            continue
        for value in (value for value, decision in decided.items() if decision == "replace"):
            # Its shape stays, since code may check a key's length or prefix.
            stand_in = value[:4] + re.sub(r"(?<!\\)[A-Za-z0-9]", "X" if value.isupper() else "a", value[4:])
            data = data.replace(value.encode("latin-1"), stand_in.encode("latin-1"))
            removals.append(Removal(path=path, reason="a secret was replaced"))
        if holds_canary(file):
            data = _CANARY_LINE.sub(b"", data)
            removals.append(Removal(path=path, reason="a canary's line"))
            if not data.strip():  # an empty file would still say where one had been
                del redacted[path]
                continue
        redacted[path] = file if data == file.read() else File.of(data, file.mode)
    return redacted, removals
