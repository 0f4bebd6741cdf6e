"""The commits that a harvest is asked to look at."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import chain
from posixpath import normpath

from taskmine.core.errors import InputError
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import is_within
from taskmine.mining import history
from taskmine.mining.measures import fingerprints
from taskmine.mining.pairs import Miner, Pair
from taskmine.mining.repository import Repository
from taskmine.mining.summary import CommitListing
from taskmine.tasks.changes.classes import Classifier
from taskmine.tasks.rejection import Rejected

log = logging.getLogger("taskmine")


@dataclass(frozen=True)
class Selection:
    last: int | None = None
    since: date | None = None
    commits: Sequence[str] = ()
    paths: Sequence[str] = ()

    def pairs(self, repository: Repository, settings: RepositorySettings) -> list[Pair]:
        """Oldest first, with the rejected ones."""
        if self.commits and (self.last or self.since):
            raise InputError("--commit cannot be combined with --last or --since; give one or the other.")
        if self.last is not None and self.last < 1:
            raise InputError("--last must be at least 1; leave it out for the default.")
        found = (
            history.pick(repository, self.commits) if self.commits else history.scan(repository, self.last, self.since)
        )
        tree = repository.files(found.mainline[-1] if found.mainline else "HEAD")
        folders = [normpath(path) for path in self.paths]
        for folder in folders:
            known = chain(tree, *(commit.lines for commit in found.commits.values()))
            if not any(is_within(path, folder) for path in known):
                raise InputError(f"{repository.name} has no folder {folder}; give --path from the repository's top.")
        classify = Classifier(settings, lambda: tree)
        if not any(map(classify.is_test_module, tree)):
            cure = (
                "if it has some, list them under `files.test` in taskmine.yaml, or describe their runner under `junit`"
            )
            raise InputError(f"{repository.name} has no tests that taskmine can run; {cure}.")
        pairs = Miner(repository, found, settings, folders, named=bool(self.commits)).pairs()
        rootless = any(not commit.parents for commit in found.commits.values())
        if rootless and repository.run("rev-parse", "--is-shallow-repository").strip() == "true":
            log.info(
                "This clone is shallow, so its oldest commits are skipped; `git fetch --unshallow` brings the rest."
            )
        return pairs


def duplicate_of(original: str) -> Rejected:
    return Rejected("duplicate", f"It is the same change as {original}.")


def dry_run(repository: Repository, pairs: Sequence[Pair]) -> list[CommitListing]:
    """Newest first."""
    alike: dict[object, list[Pair]] = {}
    for pair in (pair for pair in pairs if not pair.rejected):
        # Only changes to the same files, with tests of the same size, are compared. That spares nearly all the diffs.
        kin = alike.setdefault((*pair.paths("source"), *(pair.commit.lines[path] for path in pair.paths("test"))), [])
        kin.append(pair)
    suspects = [pair for kin in alike.values() if len(kin) > 1 for pair in kin]
    marks, first = fingerprints(repository, suspects), dict[str, Pair]()
    for pair in suspects:
        if (original := first.setdefault(marks[pair.commit.sha], pair)) is not pair:
            pair.rejected = duplicate_of(original.id)
    return [
        CommitListing(
            id=pair.id,
            commit=pair.commit.sha,
            date=pair.commit.moment.date().isoformat(),
            subject=pair.commit.subject,
            lines=pair.lines,
            candidate=not pair.rejected,
            reason=f"{pair.rejected.code}: {pair.rejected}" if pair.rejected else "",
            files=pair.classes,
        )
        for pair in reversed(pairs)
    ]
