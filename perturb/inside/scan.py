"""Lists the names that installed packages have and look for. Its arguments are a job file and the file to write."""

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
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

_AFFIXED = re.compile(r"(\w+_)?(?:%s|\{\w*\})(_\w+)?$")


def _sources(name: str) -> list[str]:
    spec = importlib.util.find_spec(name)
    if not spec or not spec.submodule_search_locations:
        origin = getattr(spec and spec.loader_state, "filename", None) or (spec and spec.origin)
        return [origin] if origin and origin.endswith(".py") else []
    found = []
    for top in spec.submodule_search_locations:
        for folder, inner, files in os.walk(top):
            inner[:] = [name for name in inner if name not in ("tests", "locale", "__pycache__")]
            found += [os.path.join(folder, file) for file in files if file.endswith((".py", ".pyi"))]
    return sorted(found)


def _text(node: Any) -> Any:
    value = getattr(node, "value" if sys.version_info >= (3, 8) else "s", None)
    return value if isinstance(value, str) else None


def _defined(body: list[Any]) -> Iterator[str]:
    for node in body:
        if isinstance(node, (ast.If, ast.Try)):
            yield from _defined(node.body + node.orelse)
        elif hasattr(node, "name") and isinstance(node.name, str):
            yield node.name
        elif isinstance(node, (ast.Assign, ast.AnnAssign)):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from (name.id for target in targets for name in ast.walk(target) if isinstance(name, ast.Name))


def _parameters(function: Any) -> Iterator[str]:
    return (function.name + ":" + argument.arg for argument in function.args.args + function.args.kwonlyargs)


def _read(tree: ast.Module, found: dict[str, set[str]]) -> None:
    found["globals"].update(_defined(tree.body))
    tree.body = [node for node in tree.body if "__all__" not in _defined([node])]
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            found["members" if isinstance(node.ctx, ast.Store) else "sought"].add(node.attr)
        elif isinstance(node, ast.ClassDef):
            found["members"].update(_defined(node.body))
            for method in (inner for inner in node.body if getattr(inner, "name", "") in ("__init__", "__new__")):
                if isinstance(method, ast.FunctionDef):
                    found["parameters"].update(node.name + ":" + p.partition(":")[2] for p in _parameters(method))
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
            found["parameters"].update(_parameters(node))
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr"):
            found["looked_up"].update(filter(None, map(_text, node.args[1:2])))
        elif isinstance(node, ast.Import):
            found["imports"].update(alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found["imports"].add(node.module.partition(".")[0])
        elif isinstance(node, (ast.JoinedStr, ast.BinOp)):
            parts = node.values if isinstance(node, ast.JoinedStr) else [node.left, node.right]
            _note_family("".join(_text(part) or "{}" for part in parts), found)
        elif _text(node) and len(_text(node)) < 60:
            _note_family(_text(node), found)
            found["strings"].update(
                word for word in (_text(node), re.sub(r"^(%s)?\.", "", _text(node))) if word.isidentifier()
            )


def _note_family(template: str, found: dict[str, set[str]]) -> None:
    match = _AFFIXED.match(template)
    if match and any(match.groups()):
        found["families"].add("{}".join(part or "" for part in match.groups()))


def _inspect(name: str, found: dict[str, set[str]]) -> None:
    """For the standard library, much of which has no Python source."""
    for label, value in list(vars(importlib.import_module(name)).items()):
        found["globals"].add(label)
        methods = list(vars(value).items()) if isinstance(value, type) else []
        found["members"].update(key for key, _ in methods)
        for key, function in [(label, value), *methods]:
            with suppress(TypeError, ValueError, AttributeError):
                declared = inspect.signature(function).parameters.values()
                found["parameters"].update(key + ":" + p.name for p in declared if p.kind != p.VAR_KEYWORD)


def main() -> None:
    warnings.simplefilter("ignore")
    del sys.path[0]
    with open(sys.argv[1]) as stream:
        job = json.load(stream)
    answers: dict[str, Any] = {}
    for name in job["names"]:
        try:
            paths = _sources(name)
        except (ImportError, ValueError):
            paths = []
        sizes = [(os.path.basename(path), os.path.getsize(path)) for path in paths]
        key = hashlib.sha256(repr((job["salt"], name, sys.version_info[:2], sizes)).encode()).hexdigest()[:24]
        answers[name] = {"key": key}
        if key in job["known"]:
            continue
        found: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            found["globals"].update(os.path.splitext(path)[0].split(os.sep)[-2:])  # it may be reached as an attribute
            with suppress(SyntaxError, ValueError, RecursionError), open(path, "rb") as source:
                _read(ast.parse(source.read()), found)
        if name in job["standard"] and importlib.util.find_spec(name):
            with suppress(ImportError):
                _inspect(name, found)
        answers[name]["found"] = {kind: sorted(names) for kind, names in found.items()}
    with open(sys.argv[2], "w") as stream:
        json.dump(answers, stream)


if __name__ == "__main__":
    main()
