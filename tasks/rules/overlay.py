"""Laying the files of one tree over another. A tree is a mapping from slash-separated paths to files."""

from typing import AbstractSet, Dict, Iterable, List, Mapping, TypeVar

AnyFile = TypeVar("AnyFile")


def folders_above(path: str) -> List[str]:
    """Return the folders that hold a path, outermost first: `a/b/c` gives `a` and `a/b`."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def overlay(
    tree: Mapping[str, AnyFile], files: Mapping[str, AnyFile], delete: Iterable[str] = ()
) -> Dict[str, AnyFile]:
    """Return a copy of `tree` with the paths in `delete` removed, and then `files` added or overwritten.

    Anything that conflicts with a path in `files` is removed too. For example, adding `a/b` removes a file or link
    named `a`, and everything in a folder named `a/b`.
    """
    removed = set(delete).union(*map(folders_above, files))
    added = {path for path in files if path not in tree}
    result = {path: file for path, file in tree.items() if path not in removed}
    if added:
        result = {path: file for path, file in result.items() if added.isdisjoint(folders_above(path))}
    result.update(files)
    return result


def is_within(path: str, places: AbstractSet[str]) -> bool:
    """Return whether `path` is in `places`, or lies below a folder that is in `places`."""
    return path in places or not places.isdisjoint(folders_above(path))
