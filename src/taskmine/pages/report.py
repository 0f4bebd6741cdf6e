"""Pages that stand alone: one file, with no script and no outside resource."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from taskmine.core.atomic import write_file
from taskmine.runs.comparing import points
from taskmine.runs.report import FAILURES, Report

NOT_COLLECTED = "not collected"


def percent(share: float | None) -> str:
    return "no verdict" if share is None else f"{points(share)}%"


def amount(value: float | None) -> str:
    return NOT_COLLECTED if value is None else f"{value:,.0f}" if value >= 100 or not value else f"{value:.3g}"


def write_page(path: Path, template: str, **values: object) -> None:
    """Fill in one of the files in `templates`, and write it."""
    loader = PackageLoader("taskmine.pages")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters |= {"percent": percent, "amount": amount, "points": points}
    write_file(path, pages.get_template(template).render(values).encode(errors="replace"), durable=False)


def write_report(report: Report, path: Path) -> None:
    flipped = {task for comparison in report.comparisons for task in comparison.flipped}
    tasks = sorted(report.grid, key=lambda task: task not in flipped)
    write_page(path, "report.html", report=report, failures=FAILURES, tasks=tasks, flipped=flipped)
