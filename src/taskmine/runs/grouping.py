"""Grouping attempts (episodes) by set-up and by task, so that two set-ups can be compared on the same work.

A set-up is a harness, a model and their settings. An episode has a verdict if it passed or failed. An error in
taskmine, the provider or the harness leaves an episode without a verdict.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from taskmine.core.agent_settings import Budget
from taskmine.tasks.records.episodes import AgentSetup, Episode

_LIMIT_UNITS = {"max_turns": "turns", "wall_seconds": "s", "max_tokens": "tokens"}


class BudgetLimit(NamedTuple):
    """One field of a budget, such as `max_turns`, with its value. A value of None means unlimited or not recorded."""

    name: str
    value: int | None


class TaskVariant(NamedTuple):
    """The task version and the budget of an attempt. Two attempts at a task are comparable only if both match."""

    version: str
    budget: Budget | None


@dataclass
class TaskEpisodes:
    """One agent's repeated attempts (episodes) at one version of one task, under one budget."""

    episodes: list[Episode] = field(default_factory=list)

    @property
    def version(self) -> str:
        """Return the version of the task that these episodes were run on."""
        return self.episodes[0].task_version

    @property
    def budget(self) -> Budget | None:
        """Return the budget that these episodes were run under, or None if it was not recorded."""
        return self.episodes[0].budget

    @cached_property
    def pass_count(self) -> int:
        """Count the episodes that passed."""
        return sum(episode.passed is True for episode in self.episodes)

    @cached_property
    def verdict_count(self) -> int:
        """Count the episodes that have a verdict, whether they passed or failed."""
        return sum(episode.passed is not None for episode in self.episodes)

    @property
    def error_count(self) -> int:
        """Count the episodes that ended in an error, and so neither passed nor failed."""
        return len(self.episodes) - self.verdict_count

    @property
    def pass_rate(self) -> float:
        """Return the fraction of the graded episodes that passed. At least one episode must have been graded."""
        return self.pass_count / self.verdict_count

    @property
    def worst_pass_rate(self) -> float:
        """Return what the pass rate would be if every episode without a verdict had failed."""
        return self.pass_count / len(self.episodes)

    @property
    def best_pass_rate(self) -> float:
        """Return what the pass rate would be if every episode without a verdict had passed."""
        return (self.pass_count + self.error_count) / len(self.episodes)


class TaskPair(NamedTuple):
    """The attempts of two agents, `a` and `b`, at the same version of one task and under the same budget."""

    a: TaskEpisodes
    b: TaskEpisodes


@dataclass
class SetupEpisodes:
    """All the attempts (episodes) of one set-up, grouped by task. They make up one row of a report.

    A set-up is a harness, a model and their settings. If it ran the same tasks under several budgets, there is one
    instance for each budget.
    """

    setup: AgentSetup
    limits: tuple[BudgetLimit, ...]  # Only the budget fields that differ between the report's rows.
    name: str = ""
    # The episodes by task id, then by task version and budget. In each inner dict, the entry that ran last comes last.
    variants: dict[str, dict[TaskVariant, TaskEpisodes]] = field(default_factory=dict)

    def add(self, episode: Episode) -> None:
        """Store `episode` with the other attempts that have the same task, task version and budget.

        Episodes must be added in the order in which they started.
        """
        variants = self.variants.setdefault(episode.task, {})
        variant = TaskVariant(episode.task_version, episode.budget)
        # Taking the entry out and putting it back moves it to the end, where the latest variant belongs.
        group = variants.pop(variant, TaskEpisodes())
        group.episodes.append(episode)
        variants[variant] = group

    @cached_property
    def by_task(self) -> dict[str, TaskEpisodes]:
        """Return a dict that maps each task id to the attempts (episodes) at that task.

        An attempt is included only if it has the same task version and budget as the latest attempt at its task.
        """
        return {task: list(variants.values())[-1] for task, variants in sorted(self.variants.items())}

    @cached_property
    def episodes(self) -> list[Episode]:
        """Return the episodes in `by_task` as one list, including episodes without a verdict."""
        episodes = []
        for group in self.by_task.values():
            episodes.extend(group.episodes)
        return episodes

    @property
    def variables(self) -> dict[str, str]:
        """Return the agent's settings by name, including "model". Reports use them to say how two agents differ."""
        return {"model": self.setup.model or "none", **self.setup.variables}


def group_by_setup(episodes: Iterable[Episode]) -> list[SetupEpisodes]:
    """Group episodes by set-up (harness, model and settings), and give each group a unique name for the report.

    If a task was run under several budgets, each budget gets its own group. The groups are sorted by harness, model and
    budget.
    """
    in_order = sorted(episodes, key=lambda episode: episode.started)
    limit_names = _varying_limit_names(in_order)
    groups: dict[Hashable, SetupEpisodes] = {}
    for episode in in_order:
        setup = episode.setup
        limits = tuple(BudgetLimit(name, getattr(episode.budget, name, None)) for name in limit_names)
        key = (setup.harness, setup.model, setup.harness_digest, frozenset(setup.variables.items()), limits)
        if key not in groups:
            groups[key] = SetupEpisodes(setup, limits)
        groups[key].add(episode)
    setups = sorted(groups.values(), key=_row_order)
    _assign_names(setups)
    return setups


def pair_tasks(a: SetupEpisodes, b: SetupEpisodes) -> dict[str, TaskPair]:
    """Match the attempts of agent `a` with those of agent `b`, and return one pair for each task id.

    The agents must have run the same version of the task under the same budget, or else the task is left out. If they
    share several versions or budgets, use the one that `a` ran most recently.
    """
    pairs = {}
    for task in sorted(a.variants.keys() & b.variants.keys()):
        shared = [variant for variant in a.variants[task] if variant in b.variants[task]]
        if shared:
            latest = shared[-1]
            pairs[task] = TaskPair(a.variants[task][latest], b.variants[task][latest])
    return pairs


def _varying_limit_names(episodes: Sequence[Episode]) -> list[str]:
    """Return the names of the budget fields, such as "max_turns", that differ between attempts at the same task.

    For example, the report then has one row for 20 turns and another for 40. Differences between tasks do not count,
    because each task may have its own budget.
    """
    budgets_by_task: defaultdict[str, set[Budget | None]] = defaultdict(set)
    for episode in episodes:
        budgets_by_task[episode.task].add(episode.budget)
    names = []
    for name in Budget.model_fields:
        values_by_task = ({getattr(budget, name, None) for budget in budgets} for budgets in budgets_by_task.values())
        if any(len(values) > 1 for values in values_by_task):
            names.append(name)
    return names


def _row_order(group: SetupEpisodes) -> tuple[str, str, list[int]]:
    """Return the sort key for a row of the report: its harness, then its model, then its budget."""
    return group.setup.harness, group.setup.model or "", [limit.value or 0 for limit in group.limits]


def _assign_names(setups: Sequence[SetupEpisodes]) -> None:
    """Set the `name` of each of `setups` to a unique label for its row in the report.

    The label is the harness's name, such as "base". Rows with the same harness also show the settings that differ, as
    in "base (40 turns)". Labels that are still equal get the first six characters of the harness's hash.
    """
    for group in setups:
        same_harness = [other for other in setups if other.setup.harness == group.setup.harness]
        details = _distinguishing_details(group, same_harness)
        group.name = group.setup.harness
        if details:
            group.name += f" ({', '.join(details)})"
    # Set-ups that still share a name differ in the harness's own code.
    name_counts = Counter(group.name for group in setups)
    for group in setups:
        if name_counts[group.name] > 1:
            harness_digest = group.setup.harness_digest or "unknown"
            group.name += f" [{harness_digest[:6]}]"


def _distinguishing_details(group: SetupEpisodes, others: Sequence[SetupEpisodes]) -> list[str]:
    """Return a short label for each setting or budget limit in which `group` differs from at least one of `others`.

    Examples are "openai/NAME", "edit_format patch" and "40 turns".
    """
    details = []
    for name, value in group.variables.items():
        if any(other.variables.get(name) != value for other in others):
            details.append(value if name == "model" else f"{name} {value}")
    if any(other.limits != group.limits for other in others):
        for limit in group.limits:
            details.append(f"{limit.value or 'unlimited'} {_LIMIT_UNITS[limit.name]}")
    return details
