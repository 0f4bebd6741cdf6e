"""Converting between plain data and YAML text, with ruamel's quick C parser and emitter.

Two things differ from standard YAML. Scalars are read as text, so that `python: 3.10` is not the number 3.1 and a
commit id of digits alone is no number; the models convert the fields that really are numbers. And a file name that
is not UTF-8 is stored as `!!binary`.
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
    """The rule that every untagged scalar is text, except for null and the merge key `<<`.

    It also saves time: matching each scalar against the patterns of other types would be most of the cost of a load.
    """

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Return the YAML tag for a node that has none of its own."""
        if kind is ScalarNode and value not in _SPECIAL_SCALARS:
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _TextConstructor(SafeConstructor):
    """A builder of Python values that reads `!!binary` as a file name, and keeps even `!!int 3` as text."""

    def construct_file_name(self, node: Any) -> str:
        """Decode a `!!binary` scalar as Python decodes file names."""
        return os.fsdecode(self.construct_yaml_binary(node))


_TextConstructor.add_constructor("tag:yaml.org,2002:binary", _TextConstructor.construct_file_name)
for _tag in ("int", "float", "bool", "timestamp"):
    _TextConstructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


class _TextRepresenter(SafeRepresenter):
    """The rules for writing strings."""

    def represent_text(self, value: str) -> Any:
        """Write text of several lines as a `|` block, and a file name that is not UTF-8 as `!!binary`."""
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
    """Repair the characters, such as emoji, that JSON writes as two escapes and ruamel reads as two halves."""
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
    """Write plain data as YAML in block style, with keys in their given order.

    A task's digest is a hash of this text, so the layout must not change.
    """
    yaml = YAML(typ="safe")
    yaml.Representer = _TextRepresenter
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = LINE_WIDTH
    stream = io.BytesIO()
    yaml.dump(data, stream)
    return stream.getvalue().decode()
