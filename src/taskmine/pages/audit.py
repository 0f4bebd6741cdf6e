"""The HTML page for an audit of whether a model has seen the tasks, with the trend over earlier audits."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from taskmine.canaries.findings import Audit, CheckName
from taskmine.pages.rendering import PlotPoint, render_to_file


def write_audit_page(audit: Audit, history: Sequence[Audit], path: Path) -> None:
    """Write an audit as one HTML file. `history` holds the audits to show in its trend, oldest first."""
    render_to_file(
        path,
        "audit.html",
        audit=audit,
        unanswered=sum(check.status in ("inconclusive", "not_run") for check in audit.checks),
        history=history,
        check_names=get_args(CheckName),
        dates=[earlier.time[:10] for earlier in history],
        twin_gaps=_twin_gap_points(history),
    )


def _twin_gap_points(history: Sequence[Audit]) -> list[PlotPoint]:
    """Return the points for a chart of how the gap in pass rate between tasks and their twins changed over time.

    Each audit in `history` that measured the gap gives one point, whose position is the audit's index in `history`.
    """
    points = []
    for position, audit in enumerate(history):
        for check in audit.checks:
            if "gap" in check.figures:
                points.append(PlotPoint(position, check.figures["gap"], check.figures["low"], check.figures["high"]))
    return points
