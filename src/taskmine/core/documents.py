"""Typed records, and the YAML files that hold them."""

import difflib
import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.resolver import VersionedResolver

from taskmine.core.atomic import write_file
from taskmine.core.errors import InputError, one_line

FORMAT = 1
MAX_BYTES = 256 << 20
_SURROGATE = re.compile("[\udc80-\udcff]")


def listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Strings = Annotated[tuple[str, ...], BeforeValidator(listed)]


class FrozenModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Record(FrozenModel):
    """Something stored in a task set, which later releases must be able to open."""

    format: int = FORMAT

    @field_validator("format")
    @classmethod
    def _known(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"version {version} was written by a later taskmine, so upgrade this one")
        return version


M = TypeVar("M", bound=FrozenModel)


class _Representer(SafeRepresenter):
    def text(self, value: str) -> Any:
        if _SURROGATE.search(value):  # a file name that is not UTF-8
            return self.represent_binary(os.fsencode(value))
        return self.represent_scalar("tag:yaml.org,2002:str", value, style="|" if "\n" in value else None)


class _Constructor(SafeConstructor):
    def file_name(self, node: Any) -> str:
        return os.fsdecode(self.construct_yaml_binary(node))


_Representer.add_representer(str, _Representer.text)
_Constructor.add_constructor("tag:yaml.org,2002:binary", _Constructor.file_name)
# Scalars stay as they were typed, so that `python: 3.10` is not 3.1 and an all-digit commit is not a number.
# The models convert the fields that really are numbers.
for _tag in ("int", "float", "bool", "timestamp"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


class _Resolver(VersionedResolver):
    """Only these plain scalars are not text, and telling the others apart would be most of the time to load a task."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and value not in ("", "~", "null", "Null", "NULL", "<<"):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def read_text(path: Path) -> str:
    """A file that a person may have saved: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB; check that it is the right file.")
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}); check the path and its permissions.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}, is not Unicode text; save the file as UTF-8.") from None


def parse(model: type[M], data: object, where: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = error.errors()
        first = min(problems, key=lambda problem: problem["loc"] != ("format",))
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            near = difflib.get_close_matches(str(first["loc"][-1]), list(model.model_fields), n=1)
            cure = f"did you mean `{near[0]}`?" if near else "remove it or check its spelling."
            raise InputError(f"{where} has an unknown key `{key}`; {cure}") from None
        if not key and first["type"] == "model_type":
            raise InputError(f"{where} must hold `key: value` lines; correct it.") from None
        reason = first["msg"].removeprefix("Value error, ")
        raise InputError(
            f"{where}: `{key}` is wrong ({reason}); correct it." if key else f"{where}: {reason}."
        ) from None


def _without_blanks(data: Any) -> Any:
    """A key with nothing after it means the default."""
    if isinstance(data, dict):
        return {key: _without_blanks(value) for key, value in data.items() if value is not None}
    return data


def _parse_yaml(text: str, pure: bool = False) -> Any:
    yaml = YAML(typ="safe", pure=pure)
    yaml.Constructor, yaml.Resolver = _Constructor, _Resolver
    try:
        return yaml.load(text)
    except YAMLError:
        if pure:
            raise
    # The C parser is eight times quicker, but it refuses some valid YAML, such as `[tests/a.py::test_b]`.
    return _parse_yaml(text, pure=True)


def load(model: type[M], path: Path) -> M:
    try:
        data = _parse_yaml(read_text(path))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}," if mark else path
        problem = one_line(getattr(error, "problem", None) or str(error))
        raise InputError(f"{where} is not valid YAML ({problem}); check its indentation and quotes.") from None
    return parse(model, _without_blanks({} if data is None else data), path)


def _dump(data: object) -> bytes:
    yaml = YAML(typ="safe")
    yaml.Representer = _Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 1 << 20
    text = io.BytesIO()
    yaml.dump(data, text)
    return text.getvalue()


def save(record: FrozenModel, path: Path) -> None:
    write_file(path, _dump(record.model_dump(exclude_none=True)))


def amend(path: Path, values: Mapping[str, object]) -> None:
    """Replace some top-level keys, and leave the rest of the file as it was typed, comments included."""
    text = read_text(path).replace("\r\n", "\n").removesuffix("\n") + "\n"
    for key, value in values.items():
        block = _dump({key: value}).decode().removesuffix("...\n")
        old = re.search(rf"(?m)^{key}:.*\n(?:[ \t-].*\n|\n)*", text)
        text = text[: old.start()] + block + text[old.end() :] if old else text + block
    write_file(path, text.encode())


def load_json(model: type[M], path: Path) -> M:
    try:
        return parse(model, json.loads(read_text(path)), path)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, is not valid JSON; restore the file.") from None


def save_json(record: FrozenModel, path: Path) -> None:
    write_file(path, json.dumps(record.model_dump(exclude_none=True), indent=1).encode() + b"\n")
