"""The audit's `canary_scan` check, which searches agents' transcripts for signs of training on private text.

The sign is a canary (a random string planted in that text) that a model wrote without having been shown it.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from taskmine.canaries.findings import Finding
from taskmine.canaries.registry import SECRET_DIGITS, Canary

_CHUNK_BYTES = 4 << 20
_OVERLAP_BYTES = 4096
_NOT_HEXADECIMAL = bytes(set(range(256)).difference(b"0123456789abcdefABCDEF"))
_TO_LOWER_CASE = bytes.maketrans(b"ABCDEF", b"abcdef")
# These JSON escapes are spelt with hexadecimal digits that are no part of the text: \u00a0, \b and \f.
_HEXADECIMAL_ESCAPE = re.compile(rb"\\(?:u[0-9a-fA-F]{4}|[bf])")
# This matches a written-out \n, \r or \t, and anything else but letters and digits: "ab\\n# 12" is left as "ab12".
_SEPARATOR = re.compile(r"\\[nrt]|[\W_]+")


def scan_traces(traces: Sequence[Path], canaries: Sequence[Canary]) -> Finding:
    """Search agents' transcripts for canaries, and return the result of the audit's `canary_scan` check.

    A canary is a string that is planted in private text. Each canary ends in a random secret. The check fails if a
    model wrote either half of a secret before seeing that half.
    """
    if not canaries:
        reason = "There was no canary before this audit; run `taskmine canary plant`."
        return Finding(name="canary_scan", status="not_run", reason=reason)
    if not traces:
        return Finding(name="canary_scan", status="not_run", reason="There is no trace of a model yet.")

    halves: list[bytes] = []
    for canary in canaries:
        halves.extend(half.encode() for half in _secret_halves(canary))
    episodes_by_canary: dict[str, list[str]] = {}
    unreadable = []
    for path in traces:
        if not _may_contain(path, halves):
            continue
        try:
            written = find_unprompted_canaries(json.loads(path.read_bytes())["steps"], canaries)
        except (ValueError, LookupError, TypeError, AttributeError):
            unreadable.append(path)
            continue
        for canary in written:
            episodes_by_canary.setdefault(canary.name, []).append(path.stem)

    figures = {"traces": float(len(traces)), "hits": sum(map(len, episodes_by_canary.values()))}
    if episodes_by_canary:
        reason = f"A model wrote, unprompted, {_describe_hits(episodes_by_canary)}."
        return Finding(name="canary_scan", status="failed", reason=reason, figures=figures)
    if unreadable:
        reason = f"{unreadable[0]} holds a canary but is no readable trace, so who wrote that is not known."
        return Finding(name="canary_scan", status="inconclusive", reason=reason, figures=figures)
    reason = f"No model wrote any of {len(canaries)} canaries unprompted, in {len(traces)} traces."
    return Finding(name="canary_scan", status="passed", reason=reason, figures=figures)


def find_unprompted_canaries(steps: Sequence[Mapping[str, object]], canaries: Sequence[Canary]) -> list[Canary]:
    """Return the canaries that a model wrote from memory in `steps`, which are one agent's transcript.

    Each canary ends in a random secret. A canary counts if the model wrote either half of the secret before seeing that
    half.
    """
    found = []
    shown_halves = set()
    for step in steps:
        if step.get("source") == "agent":
            # An agent's step holds what the model wrote, and under "observation" what its tools then showed it.
            written = letters_and_digits([value for key, value in step.items() if key != "observation"])
            shown = letters_and_digits(step.get("observation"))
        else:
            written = ""
            shown = letters_and_digits(step)
        for canary in canaries:
            for half in _secret_halves(canary):
                if half in written and half not in shown_halves and canary not in found:
                    found.append(canary)
                if half in shown:
                    shown_halves.add(half)
    return found


def letters_and_digits(value: object) -> str:
    """Join all the strings in a JSON value, and keep only their letters and digits, in lower case.

    A secret can then be found whatever case, spacing or line breaks it was written with.
    """
    return _SEPARATOR.sub("", "".join(_strings_in(value))).lower()


def _strings_in(value: object) -> Iterator[str]:
    """Yield every string in a JSON value, at any depth, except the keys of objects."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for item in value.values():
            yield from _strings_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings_in(item)


def _secret_halves(canary: Canary) -> tuple[str, str]:
    """Split a canary's secret in two. Each half has 16 hexadecimal digits, too many to occur by chance."""
    secret = canary.secret
    middle = SECRET_DIGITS // 2
    return secret[:middle], secret[middle:]


def _may_contain(path: Path, halves: Sequence[bytes]) -> bool:
    """Return whether the JSON transcript at `path` might contain any of `halves`, the halves of canaries' secrets.

    This quick test avoids parsing the many transcripts that contain no secret. Secrets are hexadecimal, so all other
    characters are ignored. A secret is therefore found even if spaces or line breaks interrupt it.
    """
    with path.open("rb") as stream:
        overlap = b""
        while chunk := stream.read(_CHUNK_BYTES):
            digits = _HEXADECIMAL_ESCAPE.sub(b"", overlap + chunk).translate(_TO_LOWER_CASE, _NOT_HEXADECIMAL)
            if any(half in digits for half in halves):
                return True
            # A secret may lie across the end of a chunk.
            overlap = chunk[-_OVERLAP_BYTES:]
    return False


def _describe_hits(episodes_by_canary: Mapping[str, Sequence[str]]) -> str:
    """Return a phrase that says which canaries a model wrote, and in which attempts.

    `episodes_by_canary` maps each canary's name to a list of attempt ids. For a canary with three attempts, the phrase
    is "NAME in FIRST_ID and 2 more".
    """
    descriptions = []
    for canary_name, episode_ids in episodes_by_canary.items():
        description = f"{canary_name} in {episode_ids[0]}"
        if len(episode_ids) > 1:
            description += f" and {len(episode_ids) - 1} more"
        descriptions.append(description)
    return "; ".join(descriptions)
