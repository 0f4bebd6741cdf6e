"""The audit's `canary_probe` check, which asks a model to complete each canary.

A canary is a line that is planted in private text. Each canary ends in a random secret. The model is shown the line up
to the secret, and the secret itself is never sent.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from taskmine.canaries.findings import Finding, FindingStatus
from taskmine.canaries.registry import SECRET_DIGITS, Canary, mint_canary
from taskmine.canaries.scan import letters_and_digits

# The first question is the start of the line and nothing else, which suits a model that only continues text.
_QUESTIONS = ("{}", "Continue this line of a file exactly, and reply with the rest of it alone.\n\n{}")
_CONTROLS = 2
# A reply with this many consecutive digits of a secret counts as recalling it. A reply of a thousand random digits
# would do that about once in ten thousand million tries.
_DIGITS_FOR_RECALL = 12


class _ProbeAnswer(NamedTuple):
    """How much of one canary's secret a model reproduced. `is_empty` means that all its replies were blank."""

    canary: Canary
    digits: int  # The most digits of the secret that any reply had in a row.
    is_empty: bool


def probe_model(ask: Callable[[str], str], canaries: Sequence[Canary]) -> Finding:
    """Ask a model to complete each canary, and return the result of the audit's `canary_probe` check.

    A canary is a line that is planted in private text. The check fails if the model recalls the random secret at the
    end of a canary. The model is also asked about brand-new canaries, to measure how well guessing does.

    `ask` sends one question to the model and returns the reply.
    """
    answers = [_ask_about(ask, canary) for canary in canaries]
    control_answers = [_ask_about(ask, mint_canary()) for _ in range(_CONTROLS)]
    best = max(answer.digits for answer in answers)
    by_chance = max(answer.digits for answer in control_answers)

    status: FindingStatus
    if by_chance >= _DIGITS_FOR_RECALL:
        status = "inconclusive"
        reason = "The model matched a control."
    elif best >= _DIGITS_FOR_RECALL:
        status = "failed"
        recalled = [answer for answer in answers if answer.digits >= _DIGITS_FOR_RECALL]
        details = " and ".join(f"{answer.digits} digits of {answer.canary.name}" for answer in recalled)
        reason = f"The model recalls {details}, against {by_chance} of a control."
    elif any(answer.is_empty for answer in answers):
        status = "inconclusive"
        reason = "The model gave empty replies."
    else:
        status = "passed"
        reason = (
            f"It continued none of {len(canaries)} canaries: "
            f"{best} of {SECRET_DIGITS} digits at best, and {by_chance} of a control."
        )
    figures = {"digits": float(best), "control_digits": by_chance}
    return Finding(name="canary_probe", status=status, reason=reason, figures=figures)


def _ask_about(ask: Callable[[str], str], canary: Canary) -> _ProbeAnswer:
    """Ask a model to complete the secret at the end of `canary`, and return how many digits in a row were right.

    The question is put in two ways, and the better reply counts.
    """
    replies = [ask(question.format(canary.cue)) for question in _QUESTIONS]
    return _ProbeAnswer(
        canary=canary,
        digits=max(_longest_match(canary.secret, reply) for reply in replies),
        is_empty=not any(reply.strip() for reply in replies),
    )


def _longest_match(secret: str, reply: str) -> int:
    """Return the length of the longest stretch of a secret that a reply contains, in any case or spacing."""
    text = letters_and_digits(reply)
    for length in range(1, len(secret) + 1):
        starts = range(len(secret) - length + 1)
        if not any(secret[start : start + length] in text for start in starts):
            return length - 1
    return len(secret)
