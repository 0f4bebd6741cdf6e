"""The `taskmine harvest` command: its options, and how its results are printed."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import taskmine
from taskmine.cli.options import cluster_options, jobs_option, json_option, sandbox_option, taskset_option
from taskmine.cli.printing import format_count, print_json, print_text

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
    """Print the commits that `harvest --dry-run` found, and then the totals.

    Under each commit comes either "candidate" or the reason for rejecting the commit. The commit's changed files
    follow, each with a label such as source or test.
    """
    lines = []
    for listing in listings:
        lines.append(f"{listing.commit[:10]} {listing.date} {listing.subject}")
        if listing.candidate:
            lines.append(f"    candidate, {format_count(listing.lines, 'source line')}")
        else:
            lines.append(f"    {listing.reason}")
        lines += [f"    {file_class:<9} {path}" for path, file_class in listing.files.items()]
    candidates = sum(1 for listing in listings if listing.candidate)
    lines.append(f"{format_count(len(listings), 'commit')}, {format_count(candidates, 'candidate')}. Nothing was run.")
    print_text("\n".join(lines))


def _print_summary(summary: "HarvestSummary") -> None:
    """Print how many commits became tasks, why the others did not, and where to read more."""
    from taskmine.core import cache

    funnel = (
        format_count(summary.commits, "commit"),
        format_count(summary.candidates, "candidate"),
        format_count(summary.tasks, "task"),
    )
    print_text(f"{summary.source}: {' -> '.join(funnel)} ({summary.ready} ready, {summary.review} to review)")
    judged_earlier = summary.candidates - summary.validated_now
    if judged_earlier:
        print_text(f"{judged_earlier} of the candidates had a verdict already.")
    if summary.reasons:
        print_text("Why the others are no tasks:")
    for reason in summary.reasons:
        print_text(f"  {reason.count:>5}  {reason.code:<16} {reason.advice}".rstrip())
    if summary.errors and summary.tasks:
        print_text(f"{summary.errors} could not be judged, and will be tried again. The latest: {summary.first_error}")
    if summary.errors:
        print_text(f"Logs: {cache.root() / 'logs'}")
    print_text(f"Every verdict, with its reason: {Path(summary.taskset, 'candidates.tsv')}")
