"""What a run would cost at most, and what it could show."""

import math
from collections.abc import Sequence

from taskmine.agents.loop import MAX_OUTPUT
from taskmine.core.documents import Record
from taskmine.core.settings import Settings
from taskmine.runs import statistics
from taskmine.runs.running import price_of
from taskmine.runs.schedule import PlannedEpisode

_OPENING_TOKENS = 10_000  # generous, for instructions, tools and a prompt
_TOOL_TOKENS = MAX_OUTPUT // 4


class Estimate(Record):
    tasks: int
    setups: int
    episodes: int
    to_play: int
    most_tokens: int
    most_cost: float | None  # none: a model has no price
    detectable: float | None  # none: too few tasks to show any difference


def _most_tokens(job: PlannedEpisode) -> tuple[int, int]:
    """Read and written, if every turn is used, every reply is the longest allowed and every tool's output is cut."""
    reply = job.agent.model.sampling.reply_tokens if job.agent.model else 0
    read = written = 0
    for turn in range(0 if not reply else 1 if job.agent.name == "blind" else job.budget.max_turns):
        if job.budget.max_tokens and read + written >= job.budget.max_tokens:
            break
        read, written = read + _OPENING_TOKENS + turn * (reply + _TOOL_TOKENS), written + reply
    return read, written


def estimate(jobs: Sequence[PlannedEpisode], due: Sequence[PlannedEpisode], settings: Settings) -> Estimate:
    tasks = len({job.stored.task.twin_of or job.stored.task.id for job in jobs})
    setups, repeats = len({id(job.agent) for job in jobs}), max(job.repeat for job in jobs)
    bills = [(price_of(job, settings), *_most_tokens(job)) for job in due if job.agent.model]
    costs = [(price.input * read + price.output * written) / 1e6 for price, read, written in bills if price]
    alpha = statistics.ALPHA / max(math.comb(setups, 2), 1)
    return Estimate(
        tasks=tasks,
        setups=setups,
        episodes=len(jobs),
        to_play=len(due),
        most_tokens=sum(read + written for _, read, written in bills),
        most_cost=sum(costs) if len(costs) == len(bills) else None,
        detectable=statistics.detectable(tasks, statistics.usual_spread(repeats), alpha),
    )
