"""Fetching a repository that is given by URL into a bare clone in the cache."""

import re
from pathlib import Path

from taskmine.core import cache
from taskmine.core.errors import InputError
from taskmine.mining.git_commands import git_error_message, load_gitpython, without_credentials

# This matches the start of `https://host/repository` and of `git@host:repository`.
_URL = re.compile(r"[a-z][\w+.-]*://|[\w.-]+@[\w.-]+:")
_MAINLINE = "taskmine-mainline"  # This branch of the clone follows the remote's default branch.
_REFSPECS = (f"+HEAD:refs/heads/{_MAINLINE}", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")


def is_url(location: str) -> bool:
    """Return whether a repository's location is written as a URL, or in the `user@host:path` form of SSH."""
    return bool(_URL.match(location))


def fetch_into_cache(url: str) -> Path:
    """Create or update the cached clone of a URL, and return its path. Raises InputError if the fetch fails."""
    git = load_gitpython()
    public_url = without_credentials(url)
    key = cache.digest(public_url)
    folder = cache.root() / "clones" / key
    with cache.lock(key), git.Repo.init(folder, bare=True, initial_branch=_MAINLINE) as clone:
        # No other process is using the clone, so any git lock file in it was left by a fetch that was killed.
        for stale in folder.rglob("*.lock"):
            stale.unlink()
        try:
            # The address is saved neither as a remote nor in FETCH_HEAD, since it may hold a token.
            clone.git.execute(
                ["git", "fetch", "--quiet", "--update-shallow", "--no-write-fetch-head", "--", url, *_REFSPECS]
            )
        except git.GitCommandError as error:
            cure = "check the address, your access, and that it has a commit"
            raise InputError(f"{public_url} cannot be fetched ({git_error_message(error)}); {cure}.") from None
    return folder
