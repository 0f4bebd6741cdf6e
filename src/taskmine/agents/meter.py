"""Counting turns, time, tokens and cost, and enforcing the limits on each attempt and on the whole run."""

import json
import threading
import time
from dataclasses import dataclass, field, replace

from taskmine.agents.messages import Reply
from taskmine.core.agent_settings import Budget, Price, Sampling
from taskmine.tasks.records.episodes import Ending, Usage

BYTES_PER_TOKEN = 4  # A rough figure, for estimates.


class BudgetSpent(Exception):
    """An attempt has used up its turns, time or tokens; `ending` says which. The work done so far is still graded."""

    def __init__(self, ending: Ending) -> None:
        self.ending: Ending = ending


class RunStopped(Exception):
    """The whole run was interrupted, or reached its cap on tokens or cost. Unfinished attempts are not graded."""


@dataclass
class RunBudget:
    """The tokens and money that all the episodes of a run may spend together, and what they have spent so far."""

    max_tokens: int | None = None
    max_cost: float | None = None
    tokens: int = 0
    cost: float = 0
    aborted: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def pay(self, tokens: int, cost: float) -> None:
        """Add tokens and their cost to what the run has spent."""
        with self.lock:
            self.tokens += tokens
            self.cost += cost

    @property
    def is_spent(self) -> bool:
        """Tell whether the run has reached `max_tokens` or `max_cost`, or was aborted."""
        if self.aborted.is_set():
            return True
        if self.max_tokens is not None and self.tokens >= self.max_tokens:
            return True
        return self.max_cost is not None and self.cost >= self.max_cost


def cost_of(usage: Usage, price: Price | None) -> float | None:
    """Return the cost of the tokens in `usage` at `price`, or None if the price or a token count is unknown."""
    if price is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    input_cost = usage.input_tokens * price.input
    if price.cached_input is not None and usage.cached_tokens:
        uncached_tokens = usage.input_tokens - usage.cached_tokens
        input_cost = uncached_tokens * price.input + usage.cached_tokens * price.cached_input
    return (input_cost + usage.output_tokens * price.output) / 1e6


class Meter:
    """A tracker of the turns, time and tokens that one attempt uses, which raises BudgetSpent when they run out.

    Every kind of agent uses a Meter, so all are held to their budget in the same way.
    """

    def __init__(self, budget: Budget, run_budget: RunBudget | None = None, price: Price | None = None) -> None:
        self._budget = budget
        self._run_budget = run_budget or RunBudget()
        self._price = price
        self._usages: list[Usage] = []
        self._tokens = 0
        self.turns = 0
        self.context_tokens = 0  # The input tokens of the latest request that was answered.
        self.model_ids: list[str] = []  # Each model id that the replies gave, in order of first appearance.
        self.start()

    def start(self) -> None:
        """Set the agent's clock to zero, so that preparing its sandbox does not count as its time."""
        self._started_at = time.monotonic()
        self._held_until = 0.0

    @property
    def seconds(self) -> float:
        """Return the seconds that the agent has used, not counting time lost to retrying failed model calls."""
        return max(time.monotonic(), self._held_until) - self._started_at

    @property
    def seconds_left(self) -> float:
        """Return the time that the agent has left, which is negative once it has overrun."""
        return self._budget.wall_seconds - self.seconds

    def hold_clock(self, at: float, seconds: float) -> None:
        """Reset the time that the agent has used to `at` seconds, and stop counting for the next `seconds`.

        This keeps a failed model call, and the wait before a retry, from using up the agent's time.
        """
        held_until = time.monotonic() + seconds
        # In this order, a thread that reads the clock between the two assignments never sees too much time used.
        self._started_at = held_until - at
        self._held_until = held_until

    def sleep(self, seconds: float) -> None:
        """Sleep for `seconds`. Raise RunStopped as soon as the run is aborted."""
        if self._run_budget.aborted.wait(seconds):
            raise RunStopped

    def check_time(self) -> None:
        """Raise RunStopped if the run was aborted, and BudgetSpent if the agent's time is up."""
        if self._run_budget.aborted.is_set():
            raise RunStopped
        if self.seconds_left <= 0:
            raise BudgetSpent("time")

    def start_turn(self, sampling: Sampling) -> Sampling:
        """Count one more call to the model, and return the sampling settings to use for that call.

        The result is a copy of `sampling` in which `reply_tokens` is at most the tokens left in the budget. Raise
        BudgetSpent if the attempt has no turns, time or tokens left. Raise RunStopped if the whole run was aborted or
        has reached its cap on tokens or cost.
        """
        self.check_time()
        reply_tokens = sampling.reply_tokens
        if self._budget.max_tokens:
            reply_tokens = min(reply_tokens, self._budget.max_tokens - self._tokens)
        if reply_tokens <= 0:
            raise BudgetSpent("tokens")
        if self.turns >= self._budget.max_turns:
            raise BudgetSpent("turns")
        if self._run_budget.is_spent:
            raise RunStopped
        self.turns += 1
        return sampling.model_copy(update={"reply_tokens": reply_tokens})

    def take_back_turn(self) -> None:
        """Subtract one from the turns used. Call this when a call to the model got no usable reply."""
        self.turns -= 1

    def charge(self, reply: Reply, request: object) -> Reply:
        """Charge one model call to the attempt and to the whole run. Return a copy of `reply` that includes the cost.

        If the server gave no token counts, estimate the counts from the lengths of `request` and `reply`. Estimated
        tokens use up the budgets, but are not reported in `self.usage`.

        Also update `self.context_tokens` and `self.model_ids`.
        """
        input_tokens = reply.usage.input_tokens or len(json.dumps(request)) // BYTES_PER_TOKEN
        output_tokens = reply.usage.output_tokens or len(repr(reply.message)) // BYTES_PER_TOKEN
        charged = reply.usage.model_copy(update={"input_tokens": input_tokens, "output_tokens": output_tokens})
        self.context_tokens = input_tokens
        self._tokens += input_tokens + output_tokens
        self._run_budget.pay(input_tokens + output_tokens, cost_of(charged, self._price) or 0)

        reported = reply.usage.model_copy(update={"cost": cost_of(reply.usage, self._price)})
        self._usages.append(reported)
        if reply.model_id and reply.model_id not in self.model_ids:
            self.model_ids.append(reply.model_id)
        return replace(reply, usage=reported)

    @property
    def usage(self) -> Usage:
        """Return the total tokens and cost of all model calls so far. A total is None if any call lacks that figure."""
        totals = {}
        for name in Usage.model_fields:
            parts = [getattr(usage, name) for usage in self._usages]
            if parts and None not in parts:
                totals[name] = sum(parts)
        return Usage.model_validate(totals)
