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
    **running: Any,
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
        repo, taskset, last=last, since=day, commits=commits, paths=paths, progress=True, **running
    )
    if as_json:
        print_json(summary.model_dump())
    else:
        _print_summary(summary)
    if summary.errors and not summary.tasks:
        raise taskmine.MachineryError(summary.first_error)
    return 0


def _print_listings(listings: "list[CommitListing]") -> None:
    lines = []
    for listing in listings:
        verdict = f"candidate, {counted(listing.lines, 'source line')}" if listing.candidate else listing.reason
        lines += [f"{listing.commit[:10]} {listing.date} {listing.subject}", f"    {verdict}"]
        lines += [f"    {kind:<9} {path}" for path, kind in listing.files.items()]
    total = sum(listing.candidate for listing in listings)
    say("\n".join([*lines, f"{counted(len(listings), 'commit')}, {counted(total, 'candidate')}. Nothing was run."]))


def _print_summary(summary: "HarvestSummary") -> None:
    from taskmine.core import cache

    funnel = (
        counted(summary.commits, "commit"),
        counted(summary.candidates, "candidate"),
        counted(summary.tasks, "task"),
    )
    say(f"{summary.source}: {' -> '.join(funnel)} ({summary.ready} ready, {summary.review} to review)")
    if earlier := summary.candidates - summary.validated_now:
        say(f"{earlier} of the candidates had a verdict already.")
    if summary.reasons:
        say("Why the others are no tasks:")
    for reason in summary.reasons:
        say(f"  {reason.count:>5}  {reason.code:<16} {reason.advice}".rstrip())
    if summary.errors and summary.tasks:
        say(f"{summary.errors} could not be judged, and will be tried again. The latest: {summary.first_error}")
    if summary.errors:
        say(f"Logs: {cache.root() / 'logs'}")
    say(f"Every verdict, with its reason: {Path(summary.taskset, 'candidates.tsv')}")
