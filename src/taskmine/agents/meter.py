"""The one budget that binds every kind of agent, and the cap on a whole run."""

import json
import threading
import time
from dataclasses import dataclass, field, replace

from taskmine.agents.models import Reply
from taskmine.core.agent_settings import Budget, Price, Sampling
from taskmine.tasks.records.episodes import Ending, Usage

_BYTES_A_TOKEN = 4


class BudgetSpent(Exception):
    """The episode's budget has run out. What the agent did so far is graded."""

    def __init__(self, ending: Ending) -> None:
        self.ending: Ending = ending


class Stopped(Exception):
    """The run is over, so the episode is dropped rather than judged."""


@dataclass
class RunBudget:
    """What all the episodes of a run may spend together."""

    max_tokens: int | None = None
    max_cost: float | None = None
    tokens: int = 0
    cost: float = 0
    closed: threading.Event = field(default_factory=threading.Event)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def pay(self, tokens: int, cost: float) -> None:
        with self.lock:
            self.tokens, self.cost = self.tokens + tokens, self.cost + cost

    @property
    def is_empty(self) -> bool:
        caps = ((self.tokens, self.max_tokens), (self.cost, self.max_cost))
        return self.closed.is_set() or any(cap is not None and spent >= cap for spent, cap in caps)


def cost_of(usage: Usage, price: Price | None) -> float | None:
    if not price or usage.input_tokens is None or usage.output_tokens is None:
        return None
    cached = 0 if price.cached_input is None else usage.cached_tokens or 0
    read = (usage.input_tokens - cached) * price.input + cached * (price.cached_input or 0)
    return (read + usage.output_tokens * price.output) / 1e6


class Meter:
    def __init__(self, budget: Budget, run_budget: RunBudget | None = None, price: Price | None = None) -> None:
        self._budget, self.run_budget, self._price = budget, run_budget or RunBudget(), price
        self._usages: list[Usage] = []
        self.turns = self._tokens = self.context_tokens = 0
        self.model_ids: dict[str, None] = {}
        self.start()

    def start(self) -> None:
        """Setting up a sandbox is not the agent's time."""
        self._began, self._resumes = time.monotonic(), 0.0

    @property
    def seconds(self) -> float:
        return max(time.monotonic(), self._resumes) - self._began

    @property
    def seconds_left(self) -> float:
        return self._budget.wall_seconds - self.seconds

    def pause(self, seconds: float, since: float) -> None:
        """Put the clock back to `since`, and hold it there: a provider's refusal is not the agent's doing."""
        self._resumes = time.monotonic() + seconds
        self._began = self._resumes - since

    def wait(self, seconds: float, since: float) -> None:
        self.pause(seconds, since)
        if self.run_budget.closed.wait(seconds):
            raise Stopped

    def check_time(self) -> None:
        if self.run_budget.closed.is_set():
            raise Stopped
        if self.seconds_left <= 0:
            raise BudgetSpent("time")

    def next_turn(self, sampling: Sampling) -> Sampling:
        """The terms of one more call. Its reply may not be longer than what is left."""
        self.check_time()
        left = self._budget.max_tokens - self._tokens if self._budget.max_tokens else sampling.reply_tokens
        if self.turns >= self._budget.max_turns or left <= 0:
            raise BudgetSpent("turns" if left > 0 else "tokens")
        if self.run_budget.is_empty:
            raise Stopped
        self.turns += 1
        return sampling.model_copy(update={"reply_tokens": min(sampling.reply_tokens, left)})

    def take_back_turn(self) -> None:
        self.turns -= 1

    def charge(self, reply: Reply, request: object) -> Reply:
        """Where a server gives no counts, an estimate still binds the budget, but is never reported."""
        usage = reply.usage.model_copy(update={"cost": cost_of(reply.usage, self._price)})
        self.context_tokens = usage.input_tokens or len(json.dumps(request)) // _BYTES_A_TOKEN
        written = usage.output_tokens or len(repr(reply.message)) // _BYTES_A_TOKEN
        estimate = usage.model_copy(update={"input_tokens": self.context_tokens, "output_tokens": written})
        self._tokens += self.context_tokens + written
        self.run_budget.pay(self.context_tokens + written, cost_of(estimate, self._price) or 0)
        self._usages.append(usage)
        self.model_ids |= dict.fromkeys(filter(None, [reply.model_id]))
        return replace(reply, usage=usage)

    @property
    def usage(self) -> Usage:
        """A total with a part unknown is unknown."""
        columns = {name: [getattr(usage, name) for usage in self._usages] for name in Usage.model_fields}
        totals = {name: sum(values) for name, values in columns.items() if None not in values}
        return Usage.model_validate(totals if self._usages else {})
