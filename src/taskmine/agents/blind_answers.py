"""Turning a model's answer into changed files, when the model could not see the repository.

The answer may hold unified diffs or whole Python functions.
"""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from taskmine.agents.agent_sandbox import ToolError
from taskmine.agents.edits import apply_diff
from taskmine.core.tree import PLAIN, File, Tree, is_safe
from taskmine.languages.python.syntax import members, parse
from taskmine.languages.syntax import field
from taskmine.tasks.changes.classes import FileClassifier
from taskmine.tasks.rules.overlay import overlay

# This captures the lines between an opening fence, such as "```python", and the next "```".
_CODE_BLOCK = re.compile(r"(?ms)^```[^\n]*\n(.*?)^```")
# This captures "src/app.py" from "# file: src/app.py" or "# Path: `src/app.py`".
_FILE_COMMENT = re.compile(r"(?im)^#\s*(?:file|path):\s*`?([^\s`]+)")
_DIFF_HEADER = re.compile(r"(?m)^\+\+\+ ")

_QualifiedName = tuple[str, ...]  # For example, ("Order", "total") names the method `total` of the class `Order`.


@dataclass(frozen=True)
class _DefinitionSpan:
    """The name of a Python function or class, and the range of bytes that it occupies in its source.

    The range starts at the beginning of the definition's first line, which may be a decorator.
    """

    name: _QualifiedName
    is_class: bool
    start: int
    end: int


def apply_answer(answer: str, start: Tree, classify: FileClassifier) -> Tree:
    """Apply each fenced code block of a model's `answer` to the files in `start`, and return the resulting files.

    A block is a unified diff, or whole Python functions or classes. An answer with no fences is taken as one block.
    `classify` tells source files from other files. Raise ToolError if it is unclear where a block belongs, or if the
    answer changes nothing.
    """
    tree: Tree = dict(start)
    for block in _CODE_BLOCK.findall(answer) or [answer]:
        tree = _with_texts(tree, _texts_changed_by(block, tree, classify))
    if tree == start:
        raise ToolError("The answer holds no change.")
    return tree


def _texts_changed_by(block: str, tree: Tree, classify: FileClassifier) -> Mapping[str, str | None]:
    """Apply one code block of a model's answer to `tree` in memory, and return each changed file's new text by path.

    A deleted file maps to None. Only a unified diff or Python definitions can change a file. Python code that contains
    "def test" is ignored. Raise ToolError if the block cannot be applied.
    """
    if _DIFF_HEADER.search(block):
        return apply_diff(block, partial(_read_text, tree))
    code = textwrap.dedent(block).encode()
    if not _definitions(code) or "def test" in block:
        return {}
    sources = {path: file for path, file in tree.items() if path.endswith(".py") and classify(path) == "source"}
    path = _find_target_file(code, sources)
    merged = _merge_imports(_merge_definitions(tree[path].read(), code), code)
    return {path: merged.decode(errors="surrogateescape")}


def _read_text(tree: Tree, path: str) -> str:
    if path not in tree:
        raise ToolError(f"There is no file {path}.")
    return tree[path].read().decode(errors="surrogateescape")


def _with_texts(tree: Tree, texts: Mapping[str, str | None]) -> Tree:
    """Return a copy of `tree` with new file contents. `texts` maps each path to its text, or to None to delete it.

    Raise ToolError if a path is outside the repository.
    """
    written = {}
    for path, text in texts.items():
        if not is_safe(path):
            raise ToolError(f"{path} is outside the repository.")
        if text is not None:
            mode = tree[path].mode if path in tree else PLAIN
            written[path] = File.of(text.encode(errors="surrogateescape"), mode)
    return overlay(tree, written, texts)


def _definitions(source: bytes) -> list[_DefinitionSpan]:
    """Return the name and position of each function, class and method in `source`, except those inside a function."""
    definitions = []
    for owner, statement, node in members(parse(source)):
        if node.type in ("function_definition", "class_definition"):
            name = (*owner, field(node, "name"))
            line_start = source.rfind(b"\n", 0, statement.start_byte) + 1
            definitions.append(_DefinitionSpan(name, node.type == "class_definition", line_start, statement.end_byte))
    return definitions


def _defined_names(source: bytes) -> set[str]:
    """Return the bare names of the functions, methods and classes in `source`: `Order.total` is given as "total"."""
    return {definition.name[-1] for definition in _definitions(source)}


def _find_target_file(code: bytes, sources: Tree) -> str:
    """Return the path of the file in `sources` that the model's Python snippet `code` should change.

    Use the snippet's `# file: PATH` comment if PATH matches exactly one file. Otherwise choose the file that shares the
    most function and class names with the snippet. Raise ToolError on a tie, or if no file shares a name.
    """
    if comment := _FILE_COMMENT.search(code.decode()):
        named_paths = [path for path in sources if f"/{path}".endswith(f"/{comment[1]}")]
        if len(named_paths) == 1:
            return named_paths[0]
    names = _defined_names(code)
    shared_names = {}
    for path, file in sources.items():
        source = file.read()
        if any(name.encode() in source for name in names):  # This spares parsing most files.
            shared_names[path] = len(names & _defined_names(source))
    most = max(shared_names.values(), default=0)
    best_paths = [path for path, count in shared_names.items() if count == most and count > 0]
    if len(best_paths) != 1:
        raise ToolError(f"{len(best_paths)} files define what a block of the answer does.")
    return best_paths[0]


def _merge_definitions(source: bytes, code: bytes) -> bytes:
    """Merge the functions and classes of `code` into `source`, and return the result.

    A function or method replaces the existing one of the same name. A new definition goes at the end of its class or of
    the file. Raise ToolError if a function's name matches several definitions in `source`.
    """
    added: set[_QualifiedName] = set()
    for definition in _definitions(code):
        name = definition.name
        if any(name[:depth] in added for depth in range(1, len(name))):
            continue  # It came along with its class, which was added whole.
        existing = {found.name: found for found in _definitions(source)}
        namesakes = _namesakes(name, existing)
        if definition.is_class and namesakes:
            continue  # Its methods are merged one by one, so that the class keeps its other members.
        if len(namesakes) > 1:
            raise ToolError(f"{'.'.join(name)} could be any of {len(namesakes)} functions.")
        text = textwrap.dedent(code[definition.start : definition.end].decode())
        if namesakes:
            source = _replace_definition(source, namesakes[0], text)
        else:
            owner = existing.get(name[:-1])
            position = owner.end if owner else len(source)
            addition = "\n\n" + textwrap.indent(text, "    " * (len(name) - 1))
            source = source[:position] + addition.encode() + source[position:]
            added.add(name)
    return source


def _namesakes(name: _QualifiedName, existing: Mapping[_QualifiedName, _DefinitionSpan]) -> list[_DefinitionSpan]:
    """Return the definitions in `existing` that the qualified name `name` could refer to.

    An exact match is returned alone. Otherwise return every definition whose name ends in `name`: for example,
    `("total",)` matches both `("Order", "total")` and `("Cart", "total")`.
    """
    if name in existing:
        return [existing[name]]
    return [found for found in existing.values() if found.name[-len(name) :] == name]


def _replace_definition(source: bytes, old: _DefinitionSpan, text: str) -> bytes:
    old_code = source[old.start : old.end]
    indentation = old_code.removesuffix(old_code.lstrip(b" \t")).decode()
    return source[: old.start] + textwrap.indent(text, indentation).encode() + source[old.end :]


def _merge_imports(source: bytes, code: bytes) -> bytes:
    """Copy into `source` each top-level import of `code` that `source` lacks, and return the result.

    The new imports go before the first existing import, or else at the very top.
    """
    imports = [node.text or b"" for node in parse(code).named_children if node.type.startswith("import_")]
    missing = b"".join(line + b"\n" for line in imports if line not in source)
    import_starts = [node.start_byte for node in parse(source).named_children if node.type.startswith("import_")]
    position = min(import_starts, default=0)
    return source[:position] + missing + source[position:]
