"""The one definition of passing, and of the tree that is graded.

It needs only Python 3.6 and imports nothing of ours, so that an export can carry it. A tree maps paths to files, which
need only compare equal and have `read()`.
"""

from typing import AbstractSet, Dict, Iterable, List, Mapping, TypeVar

F = TypeVar("F")


def _folders(path: str) -> List[str]:
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts))]


def overlay(tree: Mapping[str, F], files: Mapping[str, F], delete: Iterable[str] = ()) -> Dict[str, F]:
    """Lay files over a tree. Whatever stands in their way, such as a link in place of their folder, goes."""
    gone = set(delete).union(*map(_folders, files))
    new = {path for path in files if path not in tree}
    kept = {p: file for p, file in tree.items() if p not in gone and not (new and new.intersection(_folders(p)))}
    kept.update(files)
    return kept


def is_within(path: str, places: AbstractSet[str]) -> bool:
    return path in places or not places.isdisjoint(_folders(path))
