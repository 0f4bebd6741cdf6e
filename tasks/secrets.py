"""Finding and removing secrets and canaries in a task's files, which an agent could read and send to a model provider.

A secret is a likely credential. A canary is a random marker that is planted in a repository to reveal whether a model
was trained on that repository.
"""

import hashlib
import math
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from taskmine.core.cache import digest
from taskmine.core.cache import root as cache_root
from taskmine.core.settings import SecretDecision
from taskmine.core.tree import File, Tree
from taskmine.tasks.records.evidence import Secret
from taskmine.tasks.records.task import Removal

CANARY_PREFIX = "taskmine-canary-"  # Every canary starts with this.
# Matches the whole of a line that holds a canary, such as `# taskmine-canary-0123456789abcdef-...`.
_CANARY_LINE = re.compile(rf"(?im)^.*{CANARY_PREFIX}[0-9a-f]{{16}}.*\n?".encode())

_MAX_FILE_BYTES = 4 << 20
_MIN_SECRET_LENGTH = 12
_MIN_ENTROPY = 3.2  # In bits for each character.
# A public IP address is no secret, and the rule for private keys finds only a key's first line.
_UNUSED_DETECTORS = ("IPPublicDetector", "PrivateKeyDetector")
_OWN_PATTERNS = {
    # Matches a PEM or PGP block, from `-----BEGIN RSA PRIVATE KEY-----` to `-----END`.
    "Private Key": r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(?P<body>[\s\S]{60,8000}?)-----END",
    # Matches the keys of Anthropic, OpenAI, Google and GitHub, such as `sk-ant-...` and `github_pat_...`.
    "API Key": r"\bsk-(ant|proj)-[\w-]{40,}|\bAIza[\w-]{35}|\bgithub_pat_\w{50,}",
    # Matches `SECRET_KEY = "..."` and `API_TOKEN=...`, but not a call such as `TOKEN=make_token(...)`.
    "Assigned Secret": r"""(?:SECRET|TOKEN|PASSWORD|API_?KEY)\w*(?:["']? *[=:] *["']|=(?=[^(\s]+(?:\s|$)))"""
    r"""(?P<body>[\w!#$%&*+/=@^()-]{24,})""",
}
# Matches the signs of a made-up value, as in `AKIAIOSFODNN7EXAMPLE`, `<token>` or `$PASSWORD`.
_PLACEHOLDER = re.compile(r"(?i)example|sample|dummy|fake|change.?me|your.|xxxx|0000|1234|abcd|insecure|[<{]|\$\w+$")
# In text that `_SHAPES` has translated, this matches a digit with six more characters of its word on one side.
_DIGIT_IN_LONG_WORD = re.compile(rb"0(?:[a0]{6}|(?<=[a0]{6}))")
# Matches a letter or digit that is not part of an escape such as `\n`.
_UNESCAPED_ALPHANUMERIC = re.compile(r"(?<!\\)[A-Za-z0-9]")

_scan_lock = threading.Lock()


def _shape_of(byte: int) -> int:
    """Map a digit to `0`, whitespace or a control character to a space, and any other byte to `a`.

    The argument and the result are both character codes.
    """
    if ord("0") <= byte <= ord("9"):
        return ord("0")
    if byte <= ord(" "):
        return ord(" ")
    return ord("a")


_SHAPES = bytes(_shape_of(byte) for byte in range(256))


class _SecretRule(NamedTuple):
    """A pattern that finds one kind of secret."""

    kind: str
    pattern: re.Pattern[str]


class _SecretMatch(NamedTuple):
    """The kind and the actual text of a secret that was found in a file.

    Unlike a `Secret` record, this holds the secret's value, so it must never be stored.
    """

    kind: str
    value: str


def find_secrets(tree: Tree) -> list[Secret]:
    """Return a record of each likely credential in a tree's files, sorted by path.

    A value that appears several times in one file is listed once. A value that appears in two files is listed twice.
    """
    secrets = {}
    for path in _suspect_paths(tree):
        for match in _scan_file(tree[path]):
            secrets[path, match.value] = Secret(fingerprint=_fingerprint(match.value), kind=match.kind, path=path)
    return list(secrets.values())


def redact(tree: Tree, decisions: Mapping[str, SecretDecision]) -> tuple[Tree, list[Removal]]:
    """Return a copy of `tree` without its canaries and unwanted secrets, and a list of what was removed.

    A canary is a marker planted to detect training on the code; its whole line is removed. `decisions` maps a secret's
    fingerprint (a hash of its value) to the user's choice: `exclude` removes the whole file, and `replace` swaps the
    value for a dummy. Any other secret stays as it is.
    """
    redacted = dict(tree)
    removals = []
    for path in _suspect_paths(tree):
        file, reasons = _redact_file(tree[path], decisions)
        removals += [Removal(path=path, reason=reason) for reason in reasons]
        if file is None:
            del redacted[path]
        else:
            redacted[path] = file
    return redacted, removals


def holds_canary(file: File) -> bool:
    """Return whether a file holds a canary, a marker planted to detect training on the code. Case is ignored."""
    data = file.read()
    return CANARY_PREFIX.encode() in data.lower() and bool(_CANARY_LINE.search(data))


def without_canaries(text: str) -> str:
    """Return `text` without the lines that hold a canary, a marker planted to detect training on the code."""
    return _CANARY_LINE.sub(b"", text.encode(errors="replace")).decode()


def _redact_file(file: File, decisions: Mapping[str, SecretDecision]) -> tuple[File | None, list[str]]:
    """Return a file without its canary lines and unwanted secrets, and the reason for each removal.

    `decisions` maps a secret's fingerprint to the user's choice. The returned file is None if the whole file must go.
    That happens if a secret is marked `exclude`, or if the file held nothing but canaries (planted markers).
    """
    decision_on = {match.value: decisions.get(_fingerprint(match.value)) for match in _scan_file(file)}
    if "exclude" in decision_on.values():
        return None, ["the file holds a secret"]
    data = file.read()
    reasons = []
    for value, decision in decision_on.items():
        if decision == "replace":
            data = data.replace(value.encode("latin-1"), _dummy_for(value).encode("latin-1"))
            reasons.append("a secret was replaced")
    if holds_canary(file):
        data = _CANARY_LINE.sub(b"", data)
        reasons.append("a canary's line")
        if not data.strip():
            # An empty file would still show where a canary had been planted.
            return None, reasons
    if data == file.read():
        return file, reasons
    return File.of(data, file.mode), reasons


def _dummy_for(value: str) -> str:
    """Return a harmless stand-in for a secret, such as `ghp_aaaa-aa` for `ghp_x7Kq-9z`.

    The length, the first four characters and the punctuation are kept, because the project's code may check them.
    """
    filler = "X" if value.isupper() else "a"
    return value[:4] + _UNESCAPED_ALPHANUMERIC.sub(filler, value[4:])


def _fingerprint(value: str) -> str:
    """Return a short hash, `key-` and 12 hex digits, by which warnings and taskmine.yaml name a secret safely."""
    return "key-" + hashlib.sha256(value.encode("latin-1")).hexdigest()[:12]


class _CleanFileCache:
    """A list, kept on disk, of the content hashes of files that were scanned and hold no secret or canary.

    The commits of one repository share nearly all of their files, and this list lets each clean file be scanned only
    once.
    """

    def __init__(self, folder: Path) -> None:
        rules_digest = digest(version("detect-secrets"), _OWN_PATTERNS, _PLACEHOLDER)
        self._path = folder / f"clean-files-{rules_digest}"
        self.content_ids = set(self._path.read_text().split()) if self._path.exists() else set()

    def add(self, content_ids: list[str]) -> None:
        """Record, in memory and on disk, that the files with these content hashes hold no secret or canary."""
        self.content_ids.update(content_ids)
        with self._path.open("a") as stream:
            stream.write("".join(f"\n{content_id}" for content_id in content_ids))


@cache
def _clean_files(cache_folder: Path) -> _CleanFileCache:
    """Return the list, stored in `cache_folder`, of files known to hold no secret or canary.

    The list is loaded once for each process, and then shared.
    """
    return _CleanFileCache(cache_folder)


def _suspect_paths(tree: Tree) -> list[str]:
    """Return the sorted paths of the files that hold a secret or a canary (a marker planted to detect training).

    The other files are recorded as clean in the cache folder, so that they are not scanned again.
    """
    clean_files = _clean_files(cache_root())
    suspects = []
    newly_clean = []
    # Without the lock, a second worker would scan the same files at the same time.
    with _scan_lock:
        for path, file in tree.items():
            if file.oid in clean_files.content_ids:
                continue
            if any(_scan_file(file)) or holds_canary(file):
                suspects.append(path)
            else:
                newly_clean.append(file.oid)
        clean_files.add(newly_clean)
    return sorted(suspects)


def _scan_file(file: File) -> Iterator[_SecretMatch]:
    """Yield each likely secret in a file. Binary files and very large files are not scanned."""
    data = file.read()
    if len(data) > _MAX_FILE_BYTES or b"\0" in data[:8000]:
        return
    if b"PRIVATE KEY" not in data:
        # The rules are slow, so most lines are kept from them. A private key spans lines, and needs the whole file.
        data = b"".join(_lines_worth_scanning(data))
    if not data:
        return
    text = data.decode("latin-1")
    for rule in _rules():
        for match in rule.pattern.finditer(text):
            value = _matched_value(match, rule.kind)
            if _looks_real(value):
                yield _SecretMatch(rule.kind, value)


def _lines_worth_scanning(data: bytes) -> Iterator[bytes]:
    """Yield the parts of `data` that could hold a secret, so that the slow patterns can skip the rest.

    Any real secret has a digit in a long word. Each part is a line with such a word, together with the line before it.
    """
    shapes = data.translate(_SHAPES)
    end = 0
    while digit := _DIGIT_IN_LONG_WORD.search(shapes, end):
        line_start = max(data.rfind(b"\n", 0, digit.start()), 0)
        previous_line_start = data.rfind(b"\n", 0, line_start)
        start = max(previous_line_start, end)
        newline = data.find(b"\n", digit.start())
        end = len(data) if newline == -1 else newline + 1
        yield data[start:end]


@cache
def _rules() -> list[_SecretRule]:
    """Return the patterns that find secrets: most of the detect-secrets library's patterns, and then taskmine's own.

    The library's scanner is not used, because scanning line by line is far slower than searching whole files.
    """
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    detector_classes: Mapping[str, Any] = get_mapping_from_secret_type_to_class()
    rules = []
    for detector_class in detector_classes.values():
        if detector_class.__name__ not in _UNUSED_DETECTORS:
            detector = detector_class()
            rules += [_SecretRule(detector.secret_type, pattern) for pattern in getattr(detector, "denylist", ())]
    return rules + [_SecretRule(kind, re.compile(pattern)) for kind, pattern in _OWN_PATTERNS.items()]


def _matched_value(match: re.Match[str], kind: str) -> str:
    """Return the part of a regular expression's match that is the secret.

    That part is the group named `body` if there is one, or else the longest group, or else the whole match. A short
    group is only a prefix such as `ghp`, and is skipped unless `kind` says that the secret is a password in a URL.
    """
    body: str | None = match.groupdict().get("body")
    if body:
        return body
    groups = [group for group in match.groups() if group]
    if "Basic" not in kind:
        # A short group is a prefix such as `ghp`. In a URL's basic authentication it is the password, however short.
        groups = [group for group in groups if len(group) >= _MIN_SECRET_LENGTH]
    return max(groups, key=len, default=match[0]).strip(" \n\"'=:")


def _looks_real(value: str) -> bool:
    """Return whether a value is long and random, mixes letters with digits, and shows no sign of being made up."""
    if len(value) < _MIN_SECRET_LENGTH or _PLACEHOLDER.search(value[:80]):
        return False
    if not re.search(r"\d", value) or not re.search("[A-Za-z]", value):
        return False
    shares = [count / len(value) for count in Counter(value).values()]
    entropy = -sum(share * math.log2(share) for share in shares)
    return entropy > _MIN_ENTROPY
