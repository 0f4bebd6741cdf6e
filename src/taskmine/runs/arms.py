"""Sorting episodes into the set-ups that are compared, and pairing their tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from taskmine.core.agent_settings import Budget
from taskmine.tasks.records.episodes import AgentSetup, Episode

_UNITS = {"max_turns": "turns", "wall_seconds": "s", "max_tokens": "tokens"}


@dataclass
class Cell:
    """One set-up's episodes on one version of one task, under one budget."""

    episodes: list[Episode] = field(default_factory=list)

    @cached_property
    def passed(self) -> int:
        return sum(episode.passed is True for episode in self.episodes)

    @cached_property
    def judged(self) -> int:
        return sum(episode.passed is not None for episode in self.episodes)

    @property
    def rate(self) -> float:
        return self.passed / self.judged

    def bound(self, errors_pass: bool) -> float:
        return (self.passed + errors_pass * (len(self.episodes) - self.judged)) / len(self.episodes)


@dataclass
class Arm:
    setup: AgentSetup
    limits: tuple[tuple[str, int | None], ...]  # the parts of its budget that other arms' differ in
    name: str = ""
    # By task, then by version and budget, oldest first.
    versions: defaultdict[str, dict[object, Cell]] = field(default_factory=lambda: defaultdict(dict))

    @cached_property
    def cells(self) -> dict[str, Cell]:
        """The latest version of each task."""
        return {task: list(versions.values())[-1] for task, versions in sorted(self.versions.items())}

    @cached_property
    def episodes(self) -> list[Episode]:
        return [episode for cell in self.cells.values() for episode in cell.episodes]

    @property
    def variables(self) -> dict[str, str]:
        return {"model": self.setup.model or "none", **self.setup.variables}


def _varied_limits(episodes: Sequence[Episode]) -> list[str]:
    """Tasks have budgets of their own, so only one that differs within a task makes another arm."""
    budgets = {(episode.task, episode.budget) for episode in episodes}
    values = {name: {(task, getattr(budget, name, None)) for task, budget in budgets} for name in Budget.model_fields}
    return [name for name, seen in values.items() if len(seen) > len({task for task, _ in seen})]


def _name(arms: list[Arm]) -> None:
    """By the harness, and as much more as tells them apart."""
    for arm in arms:
        kin = [other for other in arms if other.setup.harness == arm.setup.harness]
        parts = [
            value if key == "model" else f"{key} {value}"
            for key, value in arm.variables.items()
            if any(other.variables.get(key) != value for other in kin)
        ]
        if any(other.limits != arm.limits for other in kin):
            parts += [f"{value or 'unlimited'} {_UNITS[key]}" for key, value in arm.limits]
        arm.name = f"{arm.setup.harness} ({', '.join(parts)})" if parts else arm.setup.harness
    repeated = Counter(arm.name for arm in arms)
    for arm in (arm for arm in arms if repeated[arm.name] > 1):
        arm.name += f" [{(arm.setup.harness_digest or 'unknown')[:6]}]"


def arms_of(episodes: Iterable[Episode]) -> list[Arm]:
    ordered = sorted(episodes, key=lambda episode: episode.started)
    varied, found = _varied_limits(ordered), dict[object, Arm]()
    for episode in ordered:
        setup, limits = episode.setup, tuple((name, getattr(episode.budget, name, None)) for name in varied)
        key = (setup.harness, setup.model, setup.harness_digest, frozenset(setup.variables.items()), limits)
        arm = found.get(key) or found.setdefault(key, Arm(setup, limits))
        versions = arm.versions[episode.task]
        cell = versions.pop((episode.task_version, episode.budget), None) or Cell()
        cell.episodes.append(episode)
        versions[episode.task_version, episode.budget] = cell
    arms = sorted(
        found.values(), key=lambda arm: (arm.setup.harness, arm.setup.model or "", [v or 0 for _, v in arm.limits])
    )
    _name(arms)
    return arms


def paired(a: Arm, b: Arm) -> dict[str, tuple[Cell, Cell]]:
    """For each task, the latest version that both ran under the same budget."""
    return {
        task: (a.versions[task][version], b.versions[task][version])
        for task in sorted(a.versions.keys() & b.versions.keys())
        for version in a.versions[task]
        if version in b.versions[task]
    }
