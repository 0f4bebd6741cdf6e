"""Finds the names and modules that must not be renamed because Python, a tool or a framework expects them."""

import builtins
import re
from collections.abc import Iterator

from taskmine.core.tree import folder_of
from taskmine.perturb.analysis.codebase import NameKey
from taskmine.perturb.analysis.module_index import last_part
from taskmine.perturb.analysis.vocabulary import is_standard_library
from taskmine.perturb.frozen_names.inputs import RuleInputs, in_spaces

_CONVENTIONAL_NAME = re.compile(r"__\w+__|_+|self|cls|mcs|args|kwargs|pytest(mark|_\w+)")
# A private member as code outside its class must spell it: `_Order__total` for `Order.__total`.
_MANGLED_NAME = re.compile(r"_(?P<owner>[A-Z]\w*?)(?P<member>__\w+)")
# An import of a module whose name is computed: `import_module(name)` or `__import__(f"plugins.{name}")`.
_COMPUTED_IMPORT = re.compile(rb"""(import_module|__import__)\(\s*(f['"]|[^'"\s])""")

_CONVENTIONAL_MODULES = {
    "tests",
    "test",
    "testing",
    "conftest",
    "src",
    "setup",
    "manage",
    "docs",
    "examples",
    "scripts",
}
# Frameworks find these packages by name, and every module in them too.
_DISCOVERED_PACKAGES = {"migrations", "versions", "commands", "templatetags"}
# Frameworks find these modules by name.
_DISCOVERED_MODULES = {"models", "admin", "apps", "tasks", "management", *_DISCOVERED_PACKAGES}


def is_conventional(name: str) -> bool:
    """Return whether Python or pytest gives a name its meaning, as they do for `__init__`, `self` and `pytestmark`."""
    return bool(_CONVENTIONAL_NAME.fullmatch(name))


def conventional_names(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names that must not be renamed because Python or its tools give them a meaning.

    Examples are `__init__`, `self`, the module `conftest` and Django's query keyword `size__gt`. The names of builtins
    are included. So is a name that a module imports from a library but also defines itself, as a fallback.
    """
    code = inputs.code
    for space, names in code.defined.items():
        yield from in_spaces(filter(is_conventional, names), space)
    yield from in_spaces([*dir(builtins), *code.modules.conflicting_names], "global", "module")
    yield from in_spaces(_CONVENTIONAL_MODULES, "module")
    # A keyword such as `size__gt` is a query's lookup.
    yield from in_spaces([name for name in code.defined["keyword"] if "__" in name], "keyword")


def mangled_names(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names that must not be renamed because the code spells out a mangled private name.

    If `_Order__total` appears in the code or in a string, both `Order` and `__total` must stay.
    """
    for name in inputs.code.spellings | inputs.code.names_in_strings:
        match = _MANGLED_NAME.fullmatch(name)
        if match:
            # Mangling drops the underscore that a class's name may start with.
            yield from in_spaces([match["owner"], f"_{match['owner']}", match["member"]], "global", "member")


def modules_behind_unresolved_imports(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the modules that an unresolved import may reach, and their globals. These names must not be renamed.

    For example, `import helpers` may match no module on the import path and no installed library. The code may still
    change `sys.path`, and so reach a `helpers.py` anywhere in the repository.
    """
    third_party = {name for name in inputs.code.external_modules if not is_standard_library(name)}
    unresolved = third_party - inputs.vocabulary.installed
    for source in inputs.code.python_files:
        name = last_part(source.stem)
        if name in unresolved:
            yield from in_spaces([name, *source.outline.bindings], "module", "global")


def discovered_modules(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the modules that must not be renamed because something may find them by name.

    One example is `models`, which Django looks for. Another is a package whose name appears in a string. A third is a
    test module that shares its name with a folder of data files.
    """
    code = inputs.code
    discovered = _DISCOVERED_MODULES & inputs.vocabulary.frameworks.strings
    registries = _DISCOVERED_PACKAGES & discovered
    computes_imports = any(source.contains(_COMPUTED_IMPORT) for source in code.python_files if not source.is_test)
    for stem in code.renamable_modules:
        name = last_part(stem)
        is_found_by_framework = name in discovered or last_part(folder_of(stem)) in registries
        # A package's name in a string is often a label, as that of a Django app is.
        is_named_in_string = name in code.names_in_strings and (computes_imports or stem in code.modules.packages)
        # A test module often finds its data files in a folder of its own name.
        has_data_files = name.startswith("test") and name in inputs.other_files.path_parts
        if is_found_by_framework or is_named_in_string or has_data_files:
            yield "module", name
