"""Estimates for a dry run: the most that a run could cost, and the smallest pass-rate difference it could detect."""

import math
from collections.abc import Sequence

from taskmine.agents.conversation import MAX_OUTPUT_CHARACTERS
from taskmine.agents.meter import BYTES_PER_TOKEN, cost_of
from taskmine.core.documents import Record
from taskmine.core.settings import Settings
from taskmine.runs import statistics
from taskmine.runs.running import price_of
from taskmine.runs.schedule import PlannedEpisode, original_task_id
from taskmine.tasks.records.episodes import Usage

_OPENING_TOKENS = 10_000  # This is a generous allowance for the instructions, the tools' schemas and the prompt.
_TOOL_OUTPUT_TOKENS = MAX_OUTPUT_CHARACTERS // BYTES_PER_TOKEN


class Estimate(Record):
    """A forecast for a planned run: its size, its maximum cost, and the smallest pass-rate gap that it could detect."""

    tasks: int  # A task and its renamed twins count as one.
    setups: int
    episodes: int
    to_play: int  # The episodes that are still to be run. `most_tokens` and `most_cost` cover only these.
    most_tokens: int
    most_cost: float | None  # It is None if a model has no price.
    detectable: float | None  # The smallest difference in pass rate that would show, or None with too few tasks.


def estimate(plan: Sequence[PlannedEpisode], to_play: Sequence[PlannedEpisode], settings: Settings) -> Estimate:
    """Forecast a run's maximum tokens and cost, and the smallest difference in pass rate that it could detect.

    `plan` holds all of the run's attempts, and determines the detectable difference. `to_play` holds the attempts that
    are still to be made, and only these count towards the tokens and cost.
    """
    most_tokens = 0
    costs = []
    for planned in to_play:
        if planned.agent.model:
            input_tokens, output_tokens = _worst_case_tokens(planned, planned.agent.model.sampling.reply_tokens)
            most_tokens += input_tokens + output_tokens
            usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
            costs.append(cost_of(usage, price_of(planned, settings)))
    known_costs = [cost for cost in costs if cost is not None]

    task_count = len({original_task_id(planned.stored) for planned in plan})
    setup_count = len({id(planned.agent) for planned in plan})
    repeats = max(planned.repeat for planned in plan)
    # Every pair of set-ups is compared, and the comparisons share the allowed chance of a false alarm.
    alpha = statistics.ALPHA / max(math.comb(setup_count, 2), 1)
    return Estimate(
        tasks=task_count,
        setups=setup_count,
        episodes=len(plan),
        to_play=len(to_play),
        most_tokens=most_tokens,
        most_cost=sum(known_costs) if len(known_costs) == len(costs) else None,
        detectable=statistics.smallest_detectable_difference(task_count, statistics.usual_spread(repeats), alpha),
    )


def _worst_case_tokens(planned: PlannedEpisode, reply_tokens: int) -> tuple[int, int]:
    """Estimate the most (input, output) tokens that one planned attempt could use.

    Assume that the agent takes every turn that its budget allows, that each reply is `reply_tokens` long, and that each
    tool output has the maximum length.
    """
    budget = planned.budget
    turns = 1 if planned.agent.name == "blind" else budget.max_turns
    input_tokens = 0
    output_tokens = 0
    for earlier_turns in range(turns):
        if budget.max_tokens and input_tokens + output_tokens >= budget.max_tokens:
            break
        input_tokens += _OPENING_TOKENS + earlier_turns * (reply_tokens + _TOOL_OUTPUT_TOKENS)
        output_tokens += reply_tokens
    return input_tokens, output_tokens
