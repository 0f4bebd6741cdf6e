"""The HTML page for the report that compares agents. Its tables' columns are defined in `taskmine.runs.columns`."""

from collections.abc import Sequence
from pathlib import Path

from taskmine.pages.rendering import PlotPoint, render_to_file
from taskmine.runs.budget_curve import CurvePoint
from taskmine.runs.columns import FAILURE_HEADINGS, REPORT_COLUMNS
from taskmine.runs.report import Report


def write_report_page(report: Report, path: Path) -> None:
    """Write a report as one HTML file, with no script and no outside resource."""
    flipped = set(report.flipped_tasks)
    budgets = sorted({point.value for point in report.curve})
    render_to_file(
        path,
        "report.html",
        report=report,
        summary_columns=[column for column in REPORT_COLUMNS if column.page_summary],
        episode_columns=[column for column in REPORT_COLUMNS if column.page_episodes],
        failure_headings=FAILURE_HEADINGS,
        budgets=budgets,
        curve_lines=_curve_lines(report.curve, budgets),
        flipped=flipped,
        tasks_flipped_first=sorted(report.grid, key=lambda task: task not in flipped),
    )


def _curve_lines(curve: Sequence[CurvePoint], budgets: Sequence[int]) -> dict[str, list[PlotPoint]]:
    """Return each agent's points for the chart of pass rate against budget, keyed by the agent's name.

    `budgets` holds the values on the horizontal axis, such as limits on turns. A point's `position` is an index into
    `budgets`.
    """
    lines: dict[str, list[PlotPoint]] = {}
    for point in curve:
        position = budgets.index(point.value)
        lines.setdefault(point.name, []).append(PlotPoint(position, point.pass_rate, point.low, point.high))
    return lines
