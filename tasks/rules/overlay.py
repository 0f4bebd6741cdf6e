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
    """Return a copy of a tree without the paths in `delete`, and with `files` laid over it.

    Whatever stands in the way of those files is removed: a file or link in place of one of their folders, or a folder
    in place of one of them.
    """
    removed = set(delete).union(*map(folders_above, files))
    added = {path for path in files if path not in tree}
    result = {path: file for path, file in tree.items() if path not in removed}
    if added:
        result = {path: file for path, file in result.items() if added.isdisjoint(folders_above(path))}
    result.update(files)
    return result


def is_within(path: str, places: AbstractSet[str]) -> bool:
    """Return whether a path is one of `places`, or lies in a folder that is."""
    return path in places or not places.isdisjoint(folders_above(path))
