"""Loading a Harness subclass that a user wrote, from a Python file or from an installed package's entry point."""

import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeGuard

from taskmine.agents.harness import Harness, harness_variant
from taskmine.core.cache import digest
from taskmine.core.errors import InputError, one_line


def load_harness(label: str, load: Callable[[], object]) -> type[Harness]:
    """Call `load`, check that it returns a Harness subclass, and return that harness.

    If the class does not set `name`, return a subclass whose `name` is the class's Python name. Raise InputError if
    `load` fails or returns anything else. `label` identifies the harness in the error's message.
    """
    try:
        loaded = load()
    except Exception as error:
        raise InputError(f"The harness {label} cannot be loaded ({one_line(repr(error))}); correct it.") from None
    if not _is_harness_class(loaded):
        raise InputError(f"{label} is not one subclass of taskmine.Harness; name one as FILE.py:Class.")
    if "name" in vars(loaded):
        return loaded
    return harness_variant(loaded, loaded.__name__, loaded.design)


def class_from_file(path: Path, class_name: str) -> object:
    """Run the Python file at `path`, and return the object named `class_name`.

    If `class_name` is empty, return the file's only Harness subclass. None means that the file does not define exactly
    one.
    """
    spec = importlib.util.spec_from_file_location(f"harness_{digest(str(path.resolve()))}", path)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    # An ordinary import would leave a __pycache__ folder beside the file, which may be in a task set.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if class_name:
        return getattr(module, class_name)
    harnesses = [value for value in vars(module).values() if _is_harness_class(value) and value.__module__ == spec.name]
    if len(harnesses) != 1:
        return None
    return harnesses[0]


def _is_harness_class(value: object) -> TypeGuard[type[Harness]]:
    return isinstance(value, type) and issubclass(value, Harness)
