"""What a tree's own `.gitignore` files leave out."""

from collections.abc import Callable

from pathspec import GitIgnoreSpec

from taskmine.core.tree import Tree, ancestors, folder_of


def ignored_by(tree: Tree) -> Callable[[str], bool]:
    ignores = (path for path in tree if path.rpartition("/")[2] == ".gitignore")
    specs = {folder_of(path): GitIgnoreSpec.from_lines(tree[path].text().splitlines()) for path in ignores}

    def ignored(path: str) -> bool:
        answers = (
            specs[top].check_file(path.removeprefix(f"{top}/")).include for top in ancestors(path) if top in specs
        )
        return next((answer for answer in answers if answer is not None), False)

    return ignored
