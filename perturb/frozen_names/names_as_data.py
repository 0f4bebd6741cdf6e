"""Finds the names that must not be renamed because they must keep matching a string or a data file."""

import re
from collections.abc import Iterator

from inflection import underscore

from taskmine.perturb.analysis.codebase import Codebase, NameKey, PythonFile
from taskmine.perturb.frozen_names.inputs import RuleInputs, in_spaces
from taskmine.tasks.twins.patterns import looks_like_identifier

_LOOKS_UP_GLOBALS = re.compile(rb"globals\(|__getattr__")
# Code that reads a class's name: `self.__class__.__name__`, `cls.__qualname__`, `type(x).__name__`.
_READS_CLASS_NAME = re.compile(rb"(__class__|cls|klass|\))\.__(qual)?name__")
# Code that puts a name in another case: `cls.__name__.lower()`.
_RECASES_NAME = re.compile(rb"__name__\)?\.(lower|upper)\(")
# Two or more capitalised words run together, such as `FieldError`.
_CAMEL_CASE_PHRASE = re.compile(r"([A-Z][a-z]+){2,}")
# The last word of a class's name of several words, such as the `Error` of `MissingKeyError`.
_LAST_WORD = re.compile(r"(?<=[a-z])[A-Z][a-z]+$")


def names_in_strings(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names that must not be renamed because the code also handles them as text.

    A string may stand for the name, as a dictionary key or an option does. Or the code may turn the name into text, as
    `f"{size=}"` and `locals()` do.
    """
    code = inputs.code
    yield from in_spaces(code.names_in_strings, "member", "keyword")
    for source in code.python_files:
        yield from in_spaces(source.outline.reflected_names, "local", "keyword", "member", "global")
        yield from in_spaces(_globals_in_strings(code, source), "global")


def _globals_in_strings(code: Codebase, source: PythonFile) -> set[str]:
    """Return the top-level names of `source` that the code may look up through a string."""
    names = source.outline.bindings.keys() & code.names_in_strings
    if not names or source.is_test or source.stem in code.modules_as_values or source.contains(_LOOKS_UP_GLOBALS):
        return names
    # Nothing finds a plain function or a constant by a name that is also an ordinary word.
    registered = {function.name for function in source.outline.functions if function.registering_decorators}
    return {name for name in names if looks_like_identifier(name) or name in registered}


def names_in_other_files(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the names that must not be renamed because they appear in data files, SQL, C code or templates.

    A twin does not rename words in such files, so the Python names must stay too. Attributes in templates are the
    exception, because those attributes are renamed with the code.
    """
    other_files = inputs.other_files
    words = other_files.words.union(filter(looks_like_identifier, other_files.path_parts))
    yield from in_spaces(words, "member", "keyword")
    yield from in_spaces([word for word in words if looks_like_identifier(word) or word[0].isupper()], "global")


def visible_class_names(inputs: RuleInputs) -> Iterator[NameKey]:
    """Yield the classes that must not be renamed because the program may turn their names into text.

    For example, the program may print the name `OrderLine`, shorten the name, or make the key `order_line` from it.
    """
    check = _ClassNameCheck(inputs)
    for name in inputs.classes.by_name:
        if check.is_recased(name) or check.is_shown(name) or check.is_cut_short(name):
            yield "global", name


class _ClassNameCheck:
    """Looks for signs that some string or data file depends on the name of a class."""

    def __init__(self, inputs: RuleInputs) -> None:
        code = inputs.code
        self._classes = inputs.classes
        self._names_in_strings = code.names_in_strings
        self._reads_names = any(source.contains(_READS_CLASS_NAME) for source in code.python_files)
        self._recases_names = any(source.contains(_RECASES_NAME) for source in code.python_files)
        text = " ".join(code.data_strings)
        self._words = {*re.findall(r"\w+", text), *re.findall(r"[a-z]+", text), *inputs.other_files.words}
        self._suffixes = tuple(filter(_CAMEL_CASE_PHRASE.fullmatch, code.names_in_strings))

    def is_recased(self, name: str) -> bool:
        """Return whether a string or data file has `name` in another case style, as `order_line` for `OrderLine`.

        A match counts only if the class extends a library's class, or if the repository has code like
        `__name__.lower()`.
        """
        if not (self._classes.extends_library(name) or self._recases_names):
            return False
        snake_case = underscore(name)
        forms = {name.lower(), name.upper(), snake_case, snake_case.upper()}
        if looks_like_identifier(name):
            return not forms.isdisjoint(self._words)
        # An ordinary word appears in sentences by chance, so it counts only where it is a key.
        return not forms.isdisjoint(self._names_in_strings)

    def is_shown(self, name: str) -> bool:
        """Return whether a string or a test may have to match the class name `name` at run time.

        The answer is True if the name appears in a string, or if the class is a helper in a test file. But something
        must also be able to read the name: either code like `cls.__name__`, or a base class from a library.
        """
        if not (self._reads_names or self._classes.extends_library(name)):
            return False
        # Tests expect all sorts of things that are made from the names of their sample classes.
        is_sample = self._classes.by_name[name][0].source.is_test and "Test" not in name
        return is_sample or name in self._names_in_strings

    def is_cut_short(self, name: str) -> bool:
        """Return whether a string or data file holds the beginning or the end of the class name `name`.

        Examples are `MissingKey` and `KeyError` for `MissingKeyError`. This counts only if the repository has code that
        reads class names, such as `cls.__name__`.
        """
        if not self._reads_names:
            return False
        if name.endswith(self._suffixes):
            return True
        beginning = _LAST_WORD.sub("", name)
        return looks_like_identifier(beginning) and beginning in self._words and beginning not in self._classes.by_name
