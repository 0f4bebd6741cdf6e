"""Converting between plain data and YAML text, with ruamel's quick C parser and emitter.

Two things differ from standard YAML. First, scalars are read as strings, so that `python: 3.10` does not become the
number 3.1 and an all-digit commit id does not become an integer. The pydantic models convert the fields that really are
numbers. Second, a file name that is not UTF-8 is stored as `!!binary`.
"""

import io
import os
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver

# Long lines are never folded, so that a test id can be found with grep.
LINE_WIDTH = 1 << 20

# Python holds each byte of a file name that is not UTF-8 as one of these characters: 0xE9 becomes U+DCE9.
_UNDECODABLE_BYTE = re.compile("[\udc80-\udcff]")
# These are the spellings of null, and the merge key.
_SPECIAL_SCALARS = ("", "~", "null", "Null", "NULL", "<<")


class TextResolver(VersionedResolver):
    """A YAML resolver that reads every untagged scalar as a string, except for null and the merge key `<<`.

    So `3.10` and `true` stay strings. This also saves time: matching each scalar against the patterns of other types
    would be most of the cost of loading a file.
    """

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Return the YAML tag (the type) for a node that has no explicit tag.

        Every scalar gets the string tag, except for null and the merge key `<<`.
        """
        if kind is ScalarNode and value not in _SPECIAL_SCALARS:
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _TextConstructor(SafeConstructor):
    """A YAML constructor that reads explicitly typed scalars as strings.

    `!!int 3` becomes "3". The bytes of a `!!binary` scalar are decoded as a file name.
    """

    def construct_file_name(self, node: Any) -> str:
        """Return the bytes of a `!!binary` YAML scalar as a file name, decoded with `os.fsdecode`."""
        return os.fsdecode(self.construct_yaml_binary(node))


_TextConstructor.add_constructor("tag:yaml.org,2002:binary", _TextConstructor.construct_file_name)
for _tag in ("int", "float", "bool", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


class _TextRepresenter(SafeRepresenter):
    """A YAML representer that writes multi-line strings as `|` blocks, and non-UTF-8 file names as `!!binary`."""

    def represent_text(self, value: str) -> Any:
        """Return the YAML node for a string.

        Text of several lines becomes a `|` block, and a file name that is not UTF-8 becomes `!!binary`.
        """
        if _UNDECODABLE_BYTE.search(value):
            return self.represent_binary(os.fsencode(value))
        return self.represent_scalar("tag:yaml.org,2002:str", value, style="|" if "\n" in value else None)


_TextRepresenter.add_representer(str, _TextRepresenter.represent_text)


def parse_yaml(text: str) -> Any:
    """Parse YAML into dicts, lists, strings and None. Raises ruamel's YAMLError if the text is invalid."""
    try:
        return _text_loader(pure=False).load(text)
    except YAMLError:
        # The C parser is eight times quicker, but it refuses some valid YAML, such as `[tests/a.py::test_b]`.
        return _join_surrogate_pairs(_text_loader(pure=True).load(text))


def parse_nodes(text: str) -> Any:
    """Parse YAML with the C parser into ruamel's tree of nodes, which records quoting but not comments or spacing."""
    return _text_loader(pure=False).compose(text)


def _join_surrogate_pairs(data: Any) -> Any:
    """Return `data` with each UTF-16 surrogate pair in its string values joined into one character.

    JSON writes a character such as an emoji as two escapes, and ruamel reads those as two separate characters.
    """
    if isinstance(data, str):
        return data.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if isinstance(data, list):
        return [_join_surrogate_pairs(item) for item in data]
    if isinstance(data, dict):
        return {key: _join_surrogate_pairs(value) for key, value in data.items()}
    return data


def _text_loader(pure: bool) -> YAML:
    yaml = YAML(typ="safe", pure=pure)
    yaml.Constructor = _TextConstructor
    yaml.Resolver = TextResolver
    return yaml


def dump_yaml(data: object) -> str:
    """Return plain data as YAML text in block style, with keys in their given order.

    The hash that identifies a version of a task is computed from this text, so the layout must never change.
    """
    yaml = YAML(typ="safe")
    yaml.Representer = _TextRepresenter
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = LINE_WIDTH
    stream = io.BytesIO()
    yaml.dump(data, stream)
    return stream.getvalue().decode()
