"""Finds the names that must not be renamed because a library also uses them, or may look for them in the code."""

import re
from collections.abc import Iterable, Iterator

from taskmine.perturb.analysis.codebase import NameKey, PythonFile
from taskmine.perturb.analysis.vocabulary import is_standard_library
from taskmine.perturb.frozen_names.inputs import RuleInputs, in_spaces
from taskmine.perturb.outline.records import ClassOutline, FunctionOutline, NameReference

# A module of settings: `settings.py`, `settings/production.py`, `docs/conf.py`, `app_config.py`.
_SETTINGS_MODULE = re.compile(r"(^|/)(\w*settings|conf|\w*config)(/\w+)?\.py$")
# What Django reads from a management command, a migration and a library of template tags.
_ENTRY_POINTS = {"Command", "Migration", "register"}
# The base classes of these modules do not turn a class's fields into data.
_BASES_WITHOUT_DATA_FIELDS = {"builtins", "abc", "typing", "collections", "unittest"}


def _public(names: Iterable[str]) -> set[str]:
    """Return the names that do not start with an underscore."""
    return {name for name in names if not name.startswith("_")}


def library_attributes(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the attribute names that must not be renamed because a library may define or look up those names.

    For example, `x.read` must stay if the type of `x` is unknown and a library's class has a `read`. A public attribute
    must also stay if a framework looks the attribute up with `getattr` or `hasattr`.
    """
    libraries = inputs.vocabulary.libraries
    frameworks = inputs.vocabulary.frameworks
    untyped = inputs.occurrences.constraints.untyped_attributes | inputs.other_files.template_attributes
    yield from in_spaces(_public(untyped) & libraries.members, "member")
    yield from in_spaces(inputs.globals_used_as_attributes & libraries.members, "member", "global")
    # A constant that a framework spells in a string is one of its settings.
    yield from in_spaces(filter(str.isupper, inputs.code.defined["member"] & frameworks.strings), "member")
    yield from in_spaces(_public(frameworks.attributes_probed), "member")
    for source in inputs.code.python_files:
        for known in (libraries.members, libraries.attributes_read, libraries.attributes_probed):
            yield from in_spaces(source.outline.assigned_attributes & known, "member")


def members_used_by_libraries(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the methods and attributes that must not be renamed because a library may use them.

    These include methods that override a library's, and the fields of a model, form or enumeration.
    """
    for source in inputs.code.python_files:
        for definition in source.outline.classes:
            yield from in_spaces(_members_used_by_libraries(inputs, definition), "member")
            if inputs.classes.ancestry(definition.name).external_bases - _BASES_WITHOUT_DATA_FIELDS:
                # The fields of a model, a form or an enumeration are data.
                yield from in_spaces(definition.fields, "member")


def _members_used_by_libraries(inputs: RuleInputs, definition: ClassOutline) -> set[str]:
    """Return the methods and attributes of the class `definition` whose names a library also uses.

    Usually only public methods can be returned. Any member can be returned if the class extends a library's class, is
    nested in another class, or has a name that ends in `Mixin`.
    """
    libraries = inputs.vocabulary.libraries
    if inputs.classes.extends_library(definition.name) or definition.is_nested or definition.name.endswith("Mixin"):
        members = definition.members
        used = (members & libraries.attributes_read) | (members & libraries.strings)
    else:
        # Any object may be handed to a library as a file, a mapping or the like, and have its public methods called.
        members = {name for name in _public(definition.members) if name in inputs.code.functions}
        used = set()
    return used | (members & libraries.members) | (members & libraries.attributes_probed)


def globals_used_by_frameworks(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the top-level names that must not be renamed because a framework may read them.

    Examples are the constants in `settings.py`, and the `Command` class of a Django management command.
    """
    code = inputs.code
    frameworks = inputs.vocabulary.frameworks
    yield from in_spaces(frameworks.attributes_probed | (_ENTRY_POINTS & frameworks.attributes_read), "global")
    for source in code.python_files:
        names = source.outline.bindings.keys()
        positions = inputs.occurrences.by_file[source]
        # What a module defines and nothing uses may be there for a framework.
        unused = {name for name in names if len(positions.get(("global", name), ())) == 1} - code.imported_names
        yield from in_spaces((unused & frameworks.attributes_read) | (unused & frameworks.strings), "global")
        if _SETTINGS_MODULE.search(source.path):
            is_imported = source.stem in code.renamable_modules
            yield from in_spaces([name for name in names if name.isupper() or not is_imported], "global")


def runner_hooks(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names in test files that must not be renamed because the test runner may depend on them.

    A top-level name such as `setup_module` must stay if a library mentions the name in a string. A fixture must stay if
    a library has a global of the same name, because the fixture may override one of pytest's, such as `tmp_path`.
    """
    libraries = inputs.vocabulary.libraries
    for source in inputs.code.python_files:
        if source.is_test:
            yield from in_spaces(source.outline.bindings.keys() & libraries.strings, "global")
            yield from in_spaces(source.outline.fixtures & libraries.globals, "global", "member")


def overridden_parameters(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the parameters that a method shares with the library method which it overrides.

    They must not be renamed, because the library may pass them by keyword.
    """
    libraries = inputs.vocabulary.libraries
    for name, functions in inputs.code.functions.items():
        for function in functions:
            if function.owner and inputs.classes.extends_library(function.owner.name):
                shared = [parameter for parameter in function.parameters if libraries.takes_parameter(name, parameter)]
                yield from in_spaces(shared, "keyword")


def registered_functions(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names of the functions that a framework's decorator registers, and of their parameters.

    They must not be renamed, because a decorator such as `@click.command()` may turn them into commands, options and
    routes. Test files are skipped.
    """
    for source in inputs.code.python_files:
        if source.is_test:
            continue
        for function in source.outline.functions:
            if _is_registered(inputs, source, function):
                yield ("member" if function.owner else "global"), function.name
                yield from in_spaces(function.parameters, "keyword")


def _is_registered(inputs: RuleInputs, source: PythonFile, function: FunctionOutline) -> bool:
    """Return whether `function` has a third-party decorator that may register it, such as `@app.route("/")`.

    `source` is the file that defines the function. A decorator that is a bare name, such as `@cache`, does not count.
    """
    return any(_is_framework_decorator(inputs, source, decorator) for decorator in function.registering_decorators)


def _is_framework_decorator(inputs: RuleInputs, source: PythonFile, decorator: NameReference) -> bool:
    """Return whether `decorator`, as it is used in the file `source`, comes from a third-party package.

    For a method of an unknown object, as in `@app.route`, this is guessed from the method's name.
    """
    target = inputs.code.resolve(source, decorator)
    if target and target.space != "attribute":
        return target.value == "external" and not is_standard_library(target.module)
    # It is a method of an object of unknown type, as in `@app.route`. A property's `@size.setter` registers nothing.
    return decorator.name in inputs.vocabulary.frameworks.members and decorator.name != "setter"
