"""Reading and writing YAML and JSON files as pydantic models, and the base classes of those models."""

import difflib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from taskmine.core.atomic import write_file
from taskmine.core.errors import InputError, one_line
from taskmine.core.yaml_editing import replace_values
from taskmine.core.yaml_text import dump_yaml, parse_yaml

FORMAT = 1
MAX_BYTES = 256 << 20


def wrap_lone_string(value: object) -> object:
    """Return `[value]` if `value` is a string, and otherwise return `value` unchanged.

    This lets a user write `pip: flask` in a YAML file in place of `pip: [flask]`.
    """
    return [value] if isinstance(value, str) else value


# A field of this type accepts a list of strings, or a single string.
Strings = Annotated[tuple[str, ...], BeforeValidator(wrap_lone_string)]


class FrozenModel(BaseModel):
    """An immutable pydantic model that refuses unknown keys.

    Its validator is built on first use and not on import, so that taskmine starts quickly.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Record(FrozenModel):
    """The base class of the pydantic models that are saved as files in a task set.

    `format` is the version of the file format, so that later releases of taskmine can open old files. A file with a
    newer format than this release knows is refused.
    """

    format: int = FORMAT

    @field_validator("format")
    @classmethod
    def _refuse_later_format(cls, version: int) -> int:
        if version > FORMAT:
            raise ValueError(f"version {version} was written by a later taskmine, so upgrade this one")
        return version


Model = TypeVar("Model", bound=FrozenModel)


def read_text(path: Path) -> str:
    """Read a text file that a person may have saved as UTF-8, UTF-16 or UTF-32, with or without a byte order mark.

    Raises InputError if the file cannot be read, is larger than `MAX_BYTES` or has another encoding.
    """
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


def parse(model: type[Model], data: object, where: object) -> Model:
    """Validate `data` against the pydantic class `model`, and return the instance.

    Raises InputError if the data does not fit. `where` names the data's origin in that message, and is usually a path.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InputError(_describe_first_problem(error, model, where)) from None


def _describe_first_problem(error: ValidationError, model: type[FrozenModel], where: object) -> str:
    # A format that is too new would explain every other problem, so it is reported first.
    problem = min(error.errors(), key=lambda problem: problem["loc"] != ("format",))
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(str(problem["loc"][-1]), list(model.model_fields), n=1)
        advice = f"did you mean `{similar[0]}`?" if similar else "remove it or check its spelling."
        return f"{where} has an unknown key `{key}`; {advice}"
    reason = problem["msg"].removeprefix("Value error, ")
    if key:
        return f"{where}: `{key}` is wrong ({reason}); correct it."
    if problem["type"] == "model_type":
        return f"{where} must hold `key: value` lines; correct it."
    return f"{where}: {reason}."


def _without_blanks(data: Any) -> Any:
    """Return `data` without the keys whose value is None, in nested dicts too. Lists are left as they are.

    A key that is left blank in a YAML file then gets its default value.
    """
    if isinstance(data, dict):
        return {key: _without_blanks(value) for key, value in data.items() if value is not None}
    return data


def _invalid_yaml(path: Path, text: str, error: YAMLError) -> InputError:
    """Return an InputError for a YAML syntax error. The message names the file and, if known, the line."""
    where = str(path)
    problem = str(error)
    if isinstance(error, MarkedYAMLError):
        problem = error.problem or problem
        if error.problem_mark:
            where = f"{path}, line {error.problem_mark.line + 1},"
    advice = "check its indentation and quotes"
    # Text that is pasted from a web page can hold this character, which looks like a space but is not one to YAML.
    if ":\N{NO-BREAK SPACE}" in text:
        advice = "replace the non-breaking space after a colon with an ordinary space"
    return InputError(f"{where} is not valid YAML ({one_line(problem)}); {advice}.")


def load(model: type[Model], path: Path) -> Model:
    """Read a YAML file into the pydantic class `model`. Raises InputError if it is unreadable or does not fit."""
    text = read_text(path)
    try:
        data = parse_yaml(text)
    except YAMLError as error:
        raise _invalid_yaml(path, text, error) from None
    if data is None:
        data = {}
    return parse(model, _without_blanks(data), path)


def save(record: FrozenModel, path: Path) -> None:
    """Write a pydantic model to a YAML file atomically, leaving out the fields that are None."""
    write_file(path, dump_yaml(record.model_dump(exclude_none=True)).encode())


def amend(path: Path, values: Mapping[str, object]) -> None:
    """Set top-level keys in a YAML file, and keep the file's comments, order and quoting.

    `values` maps each key to its new value. If no value changes, the file is not rewritten, so its hash stays the same.
    Raises InputError, without writing, if the file is invalid or cannot be edited safely.
    """
    text = read_text(path).replace("\r\n", "\n")
    try:
        edited = replace_values(text, values)
    except YAMLError as error:
        raise _invalid_yaml(path, text, error) from None
    if edited is None:
        keys = " and ".join(f"`{key}`" for key in values)
        raise InputError(f"{path} has a layout in which {keys} cannot be changed safely; make the change by hand.")
    if edited != text:
        write_file(path, edited.encode())


def load_json(model: type[Model], path: Path) -> Model:
    """Read a JSON file into the pydantic class `model`. Raises InputError if it is unreadable or does not fit."""
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, is not valid JSON; restore the file.") from None
    return parse(model, data, path)


def save_json(record: FrozenModel, path: Path) -> None:
    """Write a pydantic model to a JSON file atomically, leaving out the fields that are None."""
    text = json.dumps(record.model_dump(exclude_none=True), indent=1)
    write_file(path, text.encode() + b"\n")
