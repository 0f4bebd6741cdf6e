"""Asking a model to continue each canary's cue. The secret is never sent."""

from collections.abc import Callable, Sequence

from taskmine.canaries.findings import Finding
from taskmine.canaries.registry import Canary, mint
from taskmine.canaries.scan import squeezed

# The bare cue suits a model that only continues text.
_QUESTIONS = ("{}", "Continue this line of a file exactly, and reply with the rest of it alone.\n\n{}")
_CONTROLS = 2
ENOUGH = 12  # digits in a row, which a reply of a thousand holds by chance once in ten thousand million


def recalled(secret: str, reply: str) -> int:
    """The longest run of a secret's digits in a reply."""
    text, size = squeezed(reply), 0
    while size < len(secret) and any(secret[at : at + size + 1] in text for at in range(len(secret) - size)):
        size += 1
    return size


def probe(ask: Callable[[str], str], canaries: Sequence[Canary]) -> Finding:
    """The controls were minted a moment ago, so they show what guessing achieves."""
    controls, runs, answered = [mint() for _ in range(_CONTROLS)], {}, 0
    for canary in (*canaries, *controls):
        replies = [ask(question.format(canary.cue)) for question in _QUESTIONS]
        runs[canary] = max(recalled(canary.secret, reply) for reply in replies)
        answered += canary in canaries and any(map(str.strip, replies))
    best, by_chance = (max(runs[canary] for canary in group) for group in (canaries, controls))
    figures = {"digits": float(best), "control_digits": by_chance}
    if by_chance < ENOUGH <= best:
        known = " and ".join(f"{runs[canary]} digits of {canary.name}" for canary in canaries if runs[canary] >= ENOUGH)
        reason = f"The model recalls {known}, against {by_chance} of a control."
        return Finding(name="canary_probe", status="failed", reason=reason, figures=figures)
    if by_chance >= ENOUGH or answered < len(canaries):
        reason = "The model matched a control." if by_chance >= ENOUGH else "The model gave empty replies."
        return Finding(name="canary_probe", status="inconclusive", reason=reason, figures=figures)
    reason = (
        f"It continued none of {len(canaries)} canaries: {best} of 32 digits at best, and {by_chance} of a control."
    )
    return Finding(name="canary_probe", status="passed", reason=reason, figures=figures)
