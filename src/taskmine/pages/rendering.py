"""Filling in a template and writing it as a page. Each page is one file that loads no outside resource."""

from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from taskmine.core.atomic import write_file
from taskmine.runs.formatting import format_percent, format_points


class PlotPoint(NamedTuple):
    """One point of a line chart: a value, and the low and high ends of its confidence interval.

    The `line_chart` macro in templates/plots.html draws these points.
    """

    position: int  # The index of its label on the horizontal axis.
    value: float
    low: float
    high: float


def render_to_file(path: Path, template: str, **values: object) -> None:
    """Fill in the Jinja template named `template` with `values`, and write the page to `path` atomically.

    The template is a file in this package's `templates` folder. The values are escaped as HTML.
    """
    environment = Environment(
        loader=PackageLoader("taskmine.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = format_percent
    environment.filters["points"] = format_points
    page = environment.get_template(template).render(values)
    # A page can always be written again, so it need not survive a power cut.
    write_file(path, page.encode(errors="replace"), durable=False)
