"""Lists the names that installed libraries define and look for. Usage: `python scan.py JOB_FILE ANSWER_FILE`.

The job is a JSON object with these fields:

- `names`: the top-level modules to scan;
- `standard`: the modules in `names` that belong to the standard library;
- `known`: the cache keys of the scans that the caller already has;
- `salt`: a text that is hashed into every cache key.

For each module, the answer has a cache key (`key`) and the module's names (`found`). `found` is left out if the cache
key is in `known`. Third-party code is only parsed, never imported.
"""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
import warnings
from collections import defaultdict
from contextlib import suppress
from typing import Any, Dict, Iterator, List, Set

# Names by kind, such as "globals" or "members".
Found = Dict[str, Set[str]]

# One placeholder with a fixed part before or after it: `clean_%s`, `{}_handler`.
_COMPUTED_NAME = re.compile(r"(\w+_)?(?:%s|\{\w*\})(_\w+)?$")
_SKIPPED_FOLDERS = ("tests", "locale", "__pycache__")
_MAX_STRING_LENGTH = 60


def _source_files(module: str) -> List[str]:
    """Return the paths of a top-level module's Python files, skipping folders such as `tests`.

    The list is empty if the module has no such files or is not installed.
    """
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        return []
    if not spec:
        return []
    if not spec.submodule_search_locations:
        # A module that is frozen into the interpreter, such as `os`, names its file in the loader's state.
        origin = getattr(spec.loader_state, "filename", None)
        if not origin:
            origin = spec.origin
        return [origin] if origin and origin.endswith(".py") else []
    paths = []
    for top in spec.submodule_search_locations:
        for folder, subfolders, files in os.walk(top):
            subfolders[:] = [name for name in subfolders if name not in _SKIPPED_FOLDERS]
            paths += [os.path.join(folder, file) for file in files if file.endswith((".py", ".pyi"))]
    return sorted(paths)


def _string_value(node: ast.AST) -> str:
    """Return the value of a string literal, or an empty string for any other node."""
    value = getattr(node, "value" if sys.version_info >= (3, 8) else "s", None)
    return value if isinstance(value, str) else ""


def _names_defined(body: List[Any]) -> Iterator[str]:
    """Yield the names that the statements in `body` define, including under `if` and `try`. Imports do not count."""
    for node in body:
        if isinstance(node, (ast.If, ast.Try)):
            yield from _names_defined(node.body + node.orelse)
        elif isinstance(getattr(node, "name", None), str):
            yield node.name
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for target in targets:
                yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))


def _add_parameters(callee: str, arguments: ast.arguments, found: Found) -> None:
    """Add `callee:NAME` to `found["parameters"]` for each parameter in `arguments` that can be passed by keyword."""
    for argument in arguments.args + arguments.kwonlyargs:
        found["parameters"].add(callee + ":" + argument.arg)


def _add_class(node: ast.ClassDef, found: Found) -> None:
    """Add the names that a class's body defines, and the parameters of its constructor, to `found`.

    The parameters are listed under the class's name, as in `Order:size`, rather than under `__init__`.
    """
    found["members"].update(_names_defined(node.body))
    for method in node.body:
        if isinstance(method, ast.FunctionDef) and method.name in ("__init__", "__new__"):
            _add_parameters(node.name, method.args, found)


def _add_name_pattern(template: str, found: Found) -> None:
    """Add a pattern such as `clean_{}` to `found["name_patterns"]`, if the format string `template` builds names.

    `clean_%s` and `clean_{field}` both give `clean_{}`.
    """
    match = _COMPUTED_NAME.match(template)
    if match and any(match.groups()):
        found["name_patterns"].add("{}".join(match.groups(default="")))


def _add_joined_string(parts: List[ast.expr], found: Found) -> None:
    """Add a pattern such as `clean_{}` to `found["name_patterns"]`, if joining `parts` builds a name.

    `parts` are the pieces of an f-string, or the two sides of an expression such as `"clean_" + field`.
    """
    values = [_string_value(part) for part in parts]
    _add_name_pattern("".join(value if value else "{}" for value in values), found)


def _add_string(value: str, found: Found) -> None:
    """Add the string `value` to `found` if it could be an identifier, or a format that builds one, such as `clean_%s`.

    `".models"` and `"%s.models"` count as the identifier `models`. Long strings are ignored.
    """
    if not value or len(value) >= _MAX_STRING_LENGTH:
        return
    _add_name_pattern(value, found)
    name = re.sub(r"^(%s)?\.", "", value)
    if name.isidentifier():
        found["strings"].add(name)


def _add_node(node: ast.AST, found: Found) -> None:
    """Add to `found` the names that one syntax node defines or uses."""
    if isinstance(node, ast.Attribute):
        found["members" if isinstance(node.ctx, ast.Store) else "attributes_read"].add(node.attr)
    elif isinstance(node, ast.ClassDef):
        _add_class(node, found)
    elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        _add_parameters(node.name, node.args, found)
    elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr"):
        if len(node.args) > 1 and _string_value(node.args[1]):
            found["attributes_probed"].add(_string_value(node.args[1]))
    elif isinstance(node, ast.Import):
        found["imports"].update(alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        found["imports"].add(node.module.partition(".")[0])
    elif isinstance(node, ast.JoinedStr):
        _add_joined_string(node.values, found)
    elif isinstance(node, ast.BinOp):
        _add_joined_string([node.left, node.right], found)
    else:
        _add_string(_string_value(node), found)


def _add_file(path: str, found: Found) -> None:
    """Add the names that the Python file at `path` defines and uses to `found`.

    The names of the module and its folder are always added, even if this interpreter cannot parse the file.
    """
    # The module and its package may be reached as attributes of the package above them.
    found["globals"].update(os.path.splitext(path)[0].split(os.sep)[-2:])
    with suppress(SyntaxError, ValueError, RecursionError), open(path, "rb") as source:
        tree = ast.parse(source.read())
        found["globals"].update(_names_defined(tree.body))
        # The strings in `__all__` are the library's own names, not names that it looks for.
        tree.body = [node for node in tree.body if "__all__" not in _names_defined([node])]
        for node in ast.walk(tree):
            _add_node(node, found)


def _add_by_importing(module: str, found: Found) -> None:
    """Import a standard-library module, and add its globals, class members and parameters to `found`.

    Parsing is not enough, because much of the standard library has no Python source.
    """
    for name, value in list(vars(importlib.import_module(module)).items()):
        found["globals"].add(name)
        _add_signature(name, value, found)
        if isinstance(value, type):
            for member_name, member in list(vars(value).items()):
                found["members"].add(member_name)
                _add_signature(member_name, member, found)


def _add_signature(callee: str, value: Any, found: Found) -> None:
    """Add `callee:NAME` to `found["parameters"]` for each parameter of `value`, other than `**kwargs`.

    `callee` is the name of `value`. Nothing is added if `value` cannot be called or has no signature.
    """
    with suppress(TypeError, ValueError, AttributeError):
        for parameter in inspect.signature(value).parameters.values():
            if parameter.kind != parameter.VAR_KEYWORD:
                found["parameters"].add(callee + ":" + parameter.name)


def _scan_module(module: str, job: Dict[str, Any]) -> Dict[str, Any]:
    """Scan one installed top-level module, and return `{"key": ..., "found": ...}`.

    `key` is a cache key, made from the names and sizes of the module's files, the Python version and `job["salt"]`.
    `found` lists the module's names by kind, such as "globals". If the key is in `job["known"]`, the caller already has
    those names, so the scan is skipped and `found` is left out.
    """
    paths = _source_files(module)
    sizes = [(os.path.basename(path), os.path.getsize(path)) for path in paths]
    key = hashlib.sha256(repr((job["salt"], module, sys.version_info[:2], sizes)).encode()).hexdigest()[:24]
    if key in job["known"]:
        return {"key": key}
    found: Found = defaultdict(set)
    for path in paths:
        _add_file(path, found)
    if module in job["standard"] and importlib.util.find_spec(module):
        with suppress(ImportError):
            _add_by_importing(module, found)
    return {"key": key, "found": {kind: sorted(names) for kind, names in found.items()}}


def main() -> None:
    """Scan the modules listed in the JSON file `sys.argv[1]`, and write their names as JSON to `sys.argv[2]`."""
    warnings.simplefilter("ignore")
    # This program's own folder must not be taken for a place where libraries are installed.
    del sys.path[0]
    with open(sys.argv[1]) as stream:
        job = json.load(stream)
    answers = {module: _scan_module(module, job) for module in job["names"]}
    with open(sys.argv[2], "w") as stream:
        json.dump(answers, stream)


if __name__ == "__main__":
    main()
