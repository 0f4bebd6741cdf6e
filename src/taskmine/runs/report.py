"""Building the report from recorded attempts: each agent's figures, comparisons between agents, and warnings.

Nothing here reads or writes a file. To add a column to the report, see `taskmine.runs.columns`.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

from taskmine.core.documents import Record
from taskmine.runs.budget_curve import CurvePoint, budget_curve
from taskmine.runs.columns import SetupResult, summarise_setup
from taskmine.runs.comparing import Comparison, compare_all
from taskmine.runs.formatting import format_points
from taskmine.runs.grouping import SetupEpisodes, group_by_setup
from taskmine.tasks.records.episodes import Episode


class Report(Record):
    """Everything that `taskmine report` shows. Its fields are the keys that `--json` prints."""

    runs: tuple[str, ...]
    harnesses: tuple[SetupResult, ...]  # One for each set-up.
    comparisons: tuple[Comparison, ...]
    curve: tuple[CurvePoint, ...]
    grid: dict[str, dict[str, tuple[int, int]]]  # By task, then by set-up: the counts of passes and of verdicts.
    warnings: tuple[str, ...]

    @property
    def flipped_tasks(self) -> list[str]:
        """Return the sorted ids of the tasks on which two agents' pass rates differ by 50 percentage points or more."""
        tasks: set[str] = set()
        for comparison in self.comparisons:
            tasks.update(comparison.flipped)
        return sorted(tasks)


def build_report(episodes: Sequence[Episode]) -> Report:
    """Build the report from recorded attempts: figures for each agent, a comparison of every two, and warnings."""
    setups = group_by_setup(episodes)
    results = [summarise_setup(group) for group in setups]
    comparisons = compare_all(setups)

    warnings: list[str] = []
    for group, result in zip(setups, results, strict=True):
        warnings.extend(_setup_warnings(group, result))
    for comparison in comparisons:
        warnings.extend(_comparison_warnings(comparison))
    warnings.extend(_missing_comparison_warnings(setups, comparisons))

    return Report(
        runs=tuple(sorted({episode.run for episode in episodes})),
        harnesses=tuple(results),
        comparisons=tuple(comparisons),
        curve=tuple(budget_curve(setups)),
        grid=_task_grid(setups),
        warnings=tuple(warnings),
    )


def _task_grid(setups: Sequence[SetupEpisodes]) -> dict[str, dict[str, tuple[int, int]]]:
    """Return a table in which `table[task_id][agent_name]` is (attempts that passed, attempts that were graded)."""
    grid: dict[str, dict[str, tuple[int, int]]] = {}
    for group in setups:
        for task, episodes in group.by_task.items():
            grid.setdefault(task, {})[group.name] = (episodes.pass_count, episodes.verdict_count)
    return dict(sorted(grid.items()))


def _setup_warnings(group: SetupEpisodes, result: SetupResult) -> Iterator[str]:
    """Yield warnings about one agent, given its attempts (`group`) and its row in the report (`result`).

    Warn if the model's replies gave more than one model id. Also warn if the pass rate leaves out attempts at older
    versions of a task.
    """
    if len(result.model_ids) > 1:
        yield f"The model behind {result.name} changed: its replies came from {', '.join(sorted(result.model_ids))}."
    changed_tasks = sum(len(variants) > 1 for variants in group.variants.values())
    if changed_tasks:
        yield f"{result.name} also ran older versions of {changed_tasks} of its tasks, which its pass rate leaves out."


def _comparison_warnings(comparison: Comparison) -> Iterator[str]:
    """Yield a warning for each problem found: several settings differ, tasks were left out, or errors occurred."""
    both = f"{comparison.a} and {comparison.b}"
    if len(comparison.differs_in) > 1:
        yield f"{both} differ in {' and '.join(comparison.differs_in)}, so no one of these can take the credit."
    if comparison.unpaired:
        yield f"{both} share no version and budget of {comparison.unpaired} of the tasks, so those are not paired."
    if comparison.errors:
        worst = format_points(comparison.worst_case, signed=True)
        best = format_points(comparison.best_case, signed=True)
        yield (
            f"Our errors left {comparison.errors} of the episodes of {both} unjudged; with them, the difference "
            f"would lie between {worst} and {best} points."
        )


def _missing_comparison_warnings(setups: Sequence[SetupEpisodes], comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Yield a warning for each two rows of the report (`setups`) that have no entry in `comparisons`.

    Rows with different budgets are not meant to be compared. So "A (20 turns)" and "B (40 turns)" get no warning,
    provided that there is also a row "A (40 turns)".
    """
    compared = {(comparison.a, comparison.b) for comparison in comparisons}
    for a, b in combinations(setups, 2):
        if (a.name, b.name) in compared:
            continue
        a_also_ran_under_b_budget = any(other.setup == a.setup and other.limits == b.limits for other in setups)
        if a.limits != b.limits and a_also_ran_under_b_budget:
            continue
        yield f"{a.name} and {b.name} are not compared: no task has a verdict from both, in one version and budget."
