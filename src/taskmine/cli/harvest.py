"""The `taskmine harvest` command: its options, and how its results are printed."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli import (
    cluster_options,
    counted,
    jobs_option,
    json_option,
    print_json,
    sandbox_option,
    say,
    taskset_option,
)

if TYPE_CHECKING:
    from taskmine.mining.summary import CommitListing, HarvestSummary


@click.command("harvest")
@click.argument("repo")
@click.option("--last", type=click.IntRange(1), metavar="N", help="The latest N mainline commits. Default: 200.")
@click.option("--since", type=click.DateTime(["%Y-%m-%d"]), metavar="YYYY-MM-DD", help="Commits from this day on.")
@click.option("--commit", "commits", multiple=True, metavar="SHA", help="This commit, whatever its size. Repeatable.")
@click.option(
    "--path", "paths", multiple=True, metavar="DIR", help="Only changes to source in this folder. Repeatable."
)
@click.option("--suite-seconds", type=click.IntRange(1), metavar="N", help="The budget for pass_to_pass. Default: 60.")
@click.option("--dry-run", is_flag=True, help="List the candidates and each file's class, and run nothing.")
@taskset_option
@sandbox_option
@jobs_option
@cluster_options
@json_option
def command(
    repo: str,
    last: int | None,
    since: datetime | None,
    commits: tuple[str, ...],
    paths: tuple[str, ...],
    dry_run: bool,
    taskset: Path | None,
    as_json: bool,
    **run_options: Any,
) -> int:
    """Mine a repository, and validate and package its tasks.

    REPO is a path or a git URL, and is only read. A second harvest does only what is new.
    """
    day = since.date() if since else None
    if dry_run:
        listings = taskmine.list_candidates(repo, taskset, last=last, since=day, commits=commits, paths=paths)
        if as_json:
            print_json([listing.model_dump() for listing in listings])
        else:
            _print_listings(listings)
        return 0
    summary = taskmine.harvest(
        repo, taskset, last=last, since=day, commits=commits, paths=paths, progress=True, **run_options
    )
    if as_json:
        print_json(summary.model_dump())
    else:
        _print_summary(summary)
    if summary.errors and not summary.tasks:
        raise taskmine.MachineryError(summary.first_error)
    return 0


def _print_listings(listings: "list[CommitListing]") -> None:
    """Print each commit of a dry run with its verdict and the class of each changed file, and then the totals."""
    lines = []
    for listing in listings:
        lines.append(f"{listing.commit[:10]} {listing.date} {listing.subject}")
        if listing.candidate:
            lines.append(f"    candidate, {counted(listing.lines, 'source line')}")
        else:
            lines.append(f"    {listing.reason}")
        lines += [f"    {file_class:<9} {path}" for path, file_class in listing.files.items()]
    candidates = sum(1 for listing in listings if listing.candidate)
    lines.append(f"{counted(len(listings), 'commit')}, {counted(candidates, 'candidate')}. Nothing was run.")
    say("\n".join(lines))


def _print_summary(summary: "HarvestSummary") -> None:
    """Print how many commits became tasks, why the others did not, and where to read more."""
    from taskmine.core import cache

    funnel = (
        counted(summary.commits, "commit"),
        counted(summary.candidates, "candidate"),
        counted(summary.tasks, "task"),
    )
    say(f"{summary.source}: {' -> '.join(funnel)} ({summary.ready} ready, {summary.review} to review)")
    judged_earlier = summary.candidates - summary.validated_now
    if judged_earlier:
        say(f"{judged_earlier} of the candidates had a verdict already.")
    if summary.reasons:
        say("Why the others are no tasks:")
    for reason in summary.reasons:
        say(f"  {reason.count:>5}  {reason.code:<16} {reason.advice}".rstrip())
    if summary.errors and summary.tasks:
        say(f"{summary.errors} could not be judged, and will be tried again. The latest: {summary.first_error}")
    if summary.errors:
        say(f"Logs: {cache.root() / 'logs'}")
    say(f"Every verdict, with its reason: {Path(summary.taskset, 'candidates.tsv')}")
