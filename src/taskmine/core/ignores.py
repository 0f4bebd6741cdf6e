"""Matching paths against the .gitignore files of a tree."""

from collections.abc import Callable

from pathspec import GitIgnoreSpec

from taskmine.core.tree import Tree, ancestors, folder_of


def ignored_by(tree: Tree) -> Callable[[str], bool]:
    """Return a function that says whether the tree's .gitignore files ignore a path. The nearest match decides."""
    specs = {}
    for path, file in tree.items():
        if path.rpartition("/")[2] == ".gitignore":
            specs[folder_of(path)] = GitIgnoreSpec.from_lines(file.text().splitlines())

    def is_ignored(path: str) -> bool:
        for folder in ancestors(path):
            if folder in specs:
                answer = specs[folder].check_file(path.removeprefix(f"{folder}/")).include
                if answer is not None:
                    return answer
        return False

    return is_ignored
