"""Changing top-level values in YAML text while keeping the comments, order, quoting and indentation of the rest."""

import io
import textwrap
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.cyaml import CEmitter  # type: ignore[attr-defined]
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import (
    CollectionEndEvent,
    CollectionStartEvent,
    DocumentStartEvent,
    MappingStartEvent,
    NodeEvent,
)
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from taskmine.core.yaml_text import LINE_WIDTH, TextResolver, dump_yaml, parse_nodes, parse_yaml

# ruamel keeps a list of comment slots for each entry of a collection. These slots hold what follows the entry.
_SLOT_AFTER_MAPPING_VALUE = 2
_SLOT_AFTER_LIST_ITEM = 0
_DOCUMENT_END = "\n...\n"


def replace_values(text: str, values: Mapping[str, object]) -> str | None:
    """Set top-level keys in the YAML `text`, and return the new text. Comments and layout are kept.

    `values` maps each key to its new value. New keys go at the end. If no value changes, `text` comes back as it is.

    Return None if `text` is not a mapping, or if the edited text would not parse to the intended data. Raises ruamel's
    YAMLError if the part of `text` that has to be read is invalid.
    """
    # Round-trip mode is pure Python, and too slow for an edit of a thousand tasks. Most files are as taskmine wrote
    # them, and do not need it. Their long lists of tests come last, and usually need not even be read.
    head = _text_through_keys(text, set(values)) or text
    edited_head = _edit_nodes(head, values)
    if edited_head is not None and not edited_head.endswith(_DOCUMENT_END):
        return edited_head + text.removeprefix(head)
    return _edit_with_comments(text, values)


def _text_through_keys(text: str, keys: set[str]) -> str | None:
    """Return the first lines of the YAML `text`: just enough to hold the top-level `keys` and their values.

    Return None if a key is missing or no other key follows. Also return None if those lines cannot safely be edited on
    their own, as when they define an anchor.
    """
    depth = 0
    is_key = True
    unseen = set(keys)
    try:
        for event in YAML(typ="safe").parse(text):
            if getattr(event, "anchor", None):
                return None  # An alias further down could refer to a value that is about to be replaced.
            if isinstance(event, CollectionEndEvent):
                depth -= 1
            elif isinstance(event, NodeEvent) and depth == 1:
                if is_key and not unseen:
                    return _lines_before(text, event)
                if is_key:
                    unseen.discard(getattr(event, "value", ""))
                is_key = not is_key
            if isinstance(event, CollectionStartEvent):
                if depth == 0 and (event.flow_style or not isinstance(event, MappingStartEvent)):
                    return None
                depth += 1
    except YAMLError:
        return None
    return None


def _lines_before(text: str, key: NodeEvent) -> str | None:
    """Return the lines of `text` above a top-level key, or None if that key does not start at the margin."""
    head = "".join(text.splitlines(keepends=True)[: key.start_mark.line])
    return head if key.start_mark.column == 0 and head.endswith("\n") else None


def _changes_to(old: Mapping[str, object], values: Mapping[str, object]) -> dict[str, object]:
    """Return the entries of `values` that differ from `old`, which is data as `parse_yaml` gives it."""
    new = parse_yaml(dump_yaml(dict(values)))
    return {key: value for key, value in values.items() if key not in old or old[key] != new[key]}


def _edit_with_comments(text: str, values: Mapping[str, object]) -> str | None:
    """Set top-level keys in the YAML `text`, whatever its layout, and return the new text with its comments.

    Return None if `text` is not a mapping, or if the new text would not parse to the intended data.
    """
    old = parse_yaml(text)
    new = parse_yaml(dump_yaml(dict(values)))
    if old is None:
        # The text holds nothing but comments, if anything.
        edited = f"{text.rstrip()}\n{dump_yaml(dict(values))}".lstrip()
        return edited if _parses_as(edited, new) else None
    if not isinstance(old, dict):
        return None
    changes = _changes_to(old, values)
    if not changes:
        return text
    # A comment that lands just after a `|` block can become part of the block. Quoted text is safe beside any comment.
    for quote_text in (False, True):
        edited = _edit_round_trip(text, changes, quote_text)
        if _parses_as(edited, old | new):
            return edited
    return None


def _parses_as(text: str, expected: object) -> bool:
    try:
        return bool(parse_yaml(text) == expected)
    except YAMLError:
        return False


def _edit_nodes(text: str, values: Mapping[str, object]) -> str | None:
    """Set top-level keys in the YAML `text` with ruamel's fast C code, and return the new text.

    Return None if the C code cannot parse `text`, or would lose a comment or change the layout.
    """
    try:
        root = parse_nodes(text)
    except YAMLError:
        return None
    if not isinstance(root, MappingNode) or _emit_nodes(root) != text:
        return None
    changes = _changes_to(parse_yaml(text), values)
    if not changes:
        return text
    new_entries = parse_nodes(dump_yaml(changes)).value
    entries = {key.value: (key, value) for key, value in (*root.value, *new_entries)}
    root.value = list(entries.values())
    return _emit_nodes(root)


class _NodeEmitter(CEmitter, TextResolver):  # type: ignore[misc]
    """A YAML writer, built on ruamel's C emitter, that does not add quotes to values which were parsed without them."""

    def __init__(self, stream: io.StringIO) -> None:
        CEmitter.__init__(self, stream, width=LINE_WIDTH, allow_unicode=True)
        TextResolver.__init__(self, loadumper=self)


def _emit_nodes(root: object) -> str:
    stream = io.StringIO()
    emitter = _NodeEmitter(stream)
    emitter.open()
    emitter.serialize(root)
    emitter.close()
    return stream.getvalue()


def _edit_round_trip(text: str, changes: Mapping[str, object], quote_text: bool) -> str:
    """Set top-level keys in the YAML `text`, and return the new text. This is slow, but keeps comments.

    If `quote_text` is true, the new string values are written in double quotes.
    """
    yaml = YAML()
    yaml.Resolver = TextResolver
    yaml.preserve_quotes = True
    yaml.width = LINE_WIDTH

    # ruamel moves indented keys to the margin but leaves their comments where they were.
    if text.startswith(" "):
        text = textwrap.dedent(text)
    # ruamel drops the comments above a `---` line, so that part of the text is carried over as it is.
    start = next(event for event in YAML().parse(text) if isinstance(event, DocumentStartEvent))
    header = text[: start.start_mark.index] if start.explicit else ""
    yaml.explicit_start = start.explicit
    document = yaml.load(text.removeprefix(header))
    _copy_indentation(document, yaml)
    # A file that was saved as JSON would otherwise come out as one long line.
    document.fa.set_block_style()

    # The new values go through `dump_yaml`, so that they are quoted as in the files that taskmine writes.
    for key, value in yaml.load(dump_yaml(dict(changes))).items():
        if quote_text and isinstance(value, str):
            value = DoubleQuotedScalarString(value)
        _set_keeping_comments(document, key, value)
    stream = io.StringIO()
    yaml.dump(document, stream)
    return header + stream.getvalue()


def _is_block_collection(value: object) -> bool:
    """Tell whether a value is a list or mapping that is written with one entry on each line."""
    return isinstance(value, (CommentedMap, CommentedSeq)) and bool(value) and not value.fa.flow_style()


def _copy_indentation(document: CommentedMap, yaml: YAML) -> None:
    """Set the indentation of `yaml`, the writer, to match the first nested mapping and the first list in `document`.

    This is needed because ruamel does not remember a document's indentation by itself.
    """
    for value in reversed(list(document.values())):
        if not _is_block_collection(value):
            continue
        column = value.lc.col - document.lc.col
        if isinstance(value, CommentedMap):
            yaml.indent(mapping=column)
        else:
            yaml.indent(sequence=column + len("- "), offset=column)


def _set_keeping_comments(document: CommentedMap, key: str, value: object) -> None:
    """Set `document[key]` to `value`, and keep the comments that followed the old value.

    Those comments often describe the next key.
    """
    if key not in document:
        document[key] = value
        return
    slots, index = _last_comment_slot(document, key)
    comment = slots[index]
    slots[index] = None
    document[key] = value
    slots, index = _last_comment_slot(document, key)
    slots[index] = comment


def _last_comment_slot(collection: Any, key: object) -> tuple[list[Any], int]:
    """Find where ruamel stores the comments that follow the last line of `collection[key]`.

    Return `(slots, index)`, such that `slots[index]` holds those comments and can be assigned to.
    """
    value = collection[key]
    if _is_block_collection(value):
        last_key = list(value)[-1] if isinstance(value, CommentedMap) else len(value) - 1
        return _last_comment_slot(value, last_key)
    slots = collection.ca.items.setdefault(key, [None, None, None, None])
    if isinstance(collection, CommentedMap):
        return slots, _SLOT_AFTER_MAPPING_VALUE
    return slots, _SLOT_AFTER_LIST_ITEM
