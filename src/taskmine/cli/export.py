"""`taskmine export`: the command for writing tasks and attempts in other tools' formats."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import json_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text

if TYPE_CHECKING:
    from taskmine.formats.manifest import Export

_PATH = click.Path(path_type=Path)
_overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier export.")


def _split_ids(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """Split the --task-ids values at commas, so that `("a,b", "c")` gives `["a", "b", "c"]`."""
    ids = []
    for value in values:
        ids += [task_id.strip() for task_id in value.split(",")]
    return ids


def _task_options(function: Callable[..., None]) -> Callable[..., None]:
    """Decorate a click command with the options that `export harbor` and `export swebench` share."""
    options = (
        click.option(
            "--task-ids",
            "ids",
            multiple=True,
            callback=_split_ids,
            metavar="ID,...",
            help="Tasks or twins. Default: the tasks that are kept, or ready and not dropped.",
        ),
        click.option("--all", "everything", is_flag=True, help="Also the tasks that are still to review."),
        click.option("--limit", type=int, metavar="N", help="Only the first N tasks."),
        click.option("--twins", is_flag=True, help="Also those tasks' twins."),
        _overwrite_option,
        click.option("--image", help="The base image. Default: $TASKMINE_IMAGE, the setting, or each task's own."),
        taskset_option,
        json_option,
    )
    for option in reversed(options):
        function = option(function)
    return function


def _print_export(export: "Export", path: Path) -> None:
    """Print how many tasks were exported and, if an earlier export was replaced, what differs from that export."""
    print_text(f"Exported {format_count(len(export.tasks), 'task')} to {path}.")
    if export.added == export.tasks and not export.removed:
        return
    changes = {"added": export.added, "removed": export.removed, "changed": export.changed}
    print_text(", ".join(f"{len(names)} {change}" for change, names in changes.items()) + ".")
    for change, names in {**changes, "kept": export.kept}.items():
        for name in names:
            print_text(f"  {change:<8}{name}")


@click.group("export")
def command() -> None:
    """Write tasks for Harbor or SWE-bench."""


@command.command()
@click.argument("folder", type=_PATH, metavar="DIR")
@click.option(
    "--allow-host", "allowed_hosts", multiple=True, metavar="HOST", help="Let the agent reach it. Default: no network."
)
@click.option("--compose", is_flag=True, help="Cut the network with a Compose file, which needs no registry.")
@_task_options
def harbor(as_json: bool, **options: Any) -> None:
    """Write a Harbor task for each chosen task."""
    export = taskmine.export_harbor(**options)
    if as_json:
        print_json(export.model_dump())
        return
    _print_export(export, options["folder"])
    if "dataset.toml" in export.kept and (export.added or export.removed or export.changed):
        print_text("dataset.toml is as it was; `harbor sync` renews its digests.")


@command.command()
@click.argument("file", type=_PATH)
@_task_options
def swebench(as_json: bool, **options: Any) -> None:
    """Write the chosen tasks as SWE-bench instances.

    FILE is NAME.jsonl. What builds the instances' images goes in NAME.images/.
    """
    export = taskmine.export_swebench(**options)
    if as_json:
        print_json(export.model_dump())
        return
    _print_export(export, options["file"])
    print_text(f"Build the images with {export.path}/build.sh.")


@command.command()
@click.argument("file", type=_PATH)
@click.option("--run", help="A folder of results/. Like the next three, it is needed only if there are several.")
@click.option("--harness", metavar="NAME")
@click.option("--model", metavar="NAME")
@click.option("--repeat", type=int, metavar="N")
@_overwrite_option
@taskset_option
@json_option
def predictions(as_json: bool, **options: Any) -> None:
    """Write a run's attempts as SWE-bench predictions."""
    tasks = taskmine.export_predictions(**options)
    if as_json:
        print_json({"path": str(options["file"]), "tasks": tasks})
    else:
        print_text(f"Exported {format_count(len(tasks), 'prediction')} to {options['file']}.")
