"""Searching traces for a canary that a model wrote without having been shown it."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from taskmine.canaries.findings import Finding
from taskmine.canaries.registry import Canary

_CHUNK = 4 << 20
_PIECE = 16  # hexadecimal digits, which is beyond chance in any amount of text
_NOT_HEX = bytes(set(range(256)).difference(b"0123456789abcdefABCDEF"))
_LOWER = bytes.maketrans(b"ABCDEF", b"abcdef")
_ESCAPE = re.compile(rb"\\(?:u[0-9a-fA-F]{4}|[bf])")  # those that are spelt with such digits


def _pieces(canary: Canary) -> tuple[str, str]:
    return canary.secret[:_PIECE], canary.secret[_PIECE:]


def _may_hold(path: Path, needles: Sequence[bytes]) -> bool:
    """Few files do, so they are sifted as bytes, with all that could come between a secret's digits taken out."""
    with path.open("rb") as stream:
        overlap = b""
        while chunk := stream.read(_CHUNK):
            digits = _ESCAPE.sub(b"", overlap + chunk).translate(_LOWER, _NOT_HEX)
            if any(needle in digits for needle in needles):
                return True
            overlap = chunk[-4096:]
    return False


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def squeezed(value: object) -> str:
    return re.sub(r"\\[nrt]|[\W_]+", "", "".join(_texts(value))).lower()


def unprompted(steps: Sequence[dict[str, object]], canaries: Sequence[Canary]) -> Iterator[Canary]:
    shown: set[str] = set()
    for step in steps:
        is_own = step.get("source") == "agent"
        written = squeezed({key: value for key, value in step.items() if key != "observation"}) if is_own else ""
        given = squeezed(step.get("observation") if is_own else step)
        for canary in canaries:
            if any(piece in written and piece not in shown for piece in _pieces(canary)):
                yield canary
            shown.update(piece for piece in _pieces(canary) if piece in given)


def scan(traces: Sequence[Path], canaries: Sequence[Canary]) -> Finding:
    if not traces or not canaries:
        why = (
            "There is no trace of a model yet."
            if canaries
            else "There was no canary before this audit; run `taskmine canary plant`."
        )
        return Finding(name="canary_scan", status="not_run", reason=why)
    needles = [piece.encode() for canary in canaries for piece in _pieces(canary)]
    hits, damaged = dict[str, list[str]](), []
    for path in (path for path in traces if _may_hold(path, needles)):
        try:
            for canary in set(unprompted(json.loads(path.read_bytes())["steps"], canaries)):
                hits.setdefault(canary.name, []).append(path.stem)
        except (ValueError, LookupError, TypeError, AttributeError):
            damaged.append(path)
    figures = {"traces": float(len(traces)), "hits": sum(map(len, hits.values()))}
    if hits:
        said = "; ".join(
            f"{name} in {found[0]}" + f" and {len(found) - 1} more" * bool(found[1:]) for name, found in hits.items()
        )
        return Finding(
            name="canary_scan", status="failed", reason=f"A model wrote, unprompted, {said}.", figures=figures
        )
    if damaged:
        reason = f"{damaged[0]} holds a canary but is no readable trace, so who wrote that is not known."
        return Finding(name="canary_scan", status="inconclusive", reason=reason, figures=figures)
    reason = f"No model wrote any of {len(canaries)} canaries unprompted, in {len(traces)} traces."
    return Finding(name="canary_scan", status="passed", reason=reason, figures=figures)
