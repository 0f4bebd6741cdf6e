"""Finding the modules, names and parameters that a fix adds and its tests use."""

import re
from collections.abc import Sequence

from taskmine.core.tree import folder_of
from taskmine.languages import code
from taskmine.languages.parsed import ParsedCode, Symbol
from taskmine.languages.registry import language_of
from taskmine.prompts.graded_code import GradedCodeUsage
from taskmine.prompts.reading import ParsedEdit
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Need

_MAX_SUMMARY_CHARACTERS = 240
# Matches where a docstring's summary ends: at a blank line, or at a field such as `:param x:`.
_END_OF_SUMMARY = re.compile(r"\n\s*\n|\n\s*:")
_NO_PARAMETERS = Symbol("function")  # This stands for the constructor of a class that defines none.


class NeededNameFinder:
    """Finds the modules, names and parameters that a fix adds and that the task's tests use.

    Call `examine` for each changed file. Public names, which the prompt has to mention, are collected in `needs`.
    Private names and mocked imports, which another correct fix may not have, are collected in `internals`.
    """

    def __init__(self, change: Change, usage: GradedCodeUsage, old_source: str, import_roots: Sequence[str]) -> None:
        self._change = change
        self._usage = usage
        self._old_source = old_source
        self._import_roots = import_roots
        self.needs: list[Need] = []
        self.internals: set[str] = set()

    def examine(self, edit: ParsedEdit) -> None:
        """Record the modules, names and parameters that the fix adds in one file, if the tests use them.

        Public names go in `self.needs`. Private names go in `self.internals`. So does a new import that the tests mock.
        """
        module = code.module_name(edit.path, self._import_roots)
        if self._is_new_module(edit.path, module) and self._is_used_module(module):
            self.needs.append(Need(kind="module", keys=(_last_part(module),), statement=f"`{module}`: a new module."))
        for name, symbol in edit.new.symbols.items():
            if name in edit.old.symbols:
                self._examine_signature(module, name, edit.old.symbols[name], symbol)
            else:
                self._examine_new_symbol(edit, module, name)

    def _is_new_module(self, path: str, module: str) -> bool:
        """Return whether the file at `path` creates `module`, meaning that the module did not exist before the fix.

        A new file is not always a new module. In Go, for example, all the files of a folder belong to one module.
        """
        if path in self._change.start:
            return False
        for other in self._change.start:
            is_sibling = folder_of(other) == folder_of(path) and language_of(other) == language_of(path)
            if is_sibling and code.module_name(other, self._import_roots) == module:
                return False
        return True

    def _is_used_module(self, module: str) -> bool:
        """Return whether the tests import `module`, mock it or use one of its members.

        Only the last part of the module's name is compared, such as `tax` for `shop.tax`.
        """
        return any(_last_part(module) in pair for pair in self._usage.qualified_members | self._usage.mocked_members)

    def _examine_new_symbol(self, edit: ParsedEdit, module: str, name: str) -> None:
        """Record `name`, a new symbol of `module` such as `Cart.total`, if the tests depend on it.

        A public symbol goes in `self.needs`, which lists what the prompt must mention. A private symbol goes in
        `self.internals`. So does a new import that the tests mock.
        """
        symbol = edit.new.symbols[name]
        owner, _, short_name = name.rpartition(".")
        # Tests reach a method through its class, and a top-level name through its module.
        qualifier = owner.rpartition(".")[2] if owner else _last_part(module)
        is_mocked = (qualifier, short_name) in self._usage.mocked_members

        if is_mocked and (symbol.kind == "import" or _is_private(short_name)):
            self.internals.add(_full_name(module, name))
        elif symbol.kind == "import":
            if (qualifier, short_name) in self._usage.qualified_members:
                statement = f"`{short_name}` can be imported from `{module}`."
                self.needs.append(Need(kind="name", keys=(short_name,), statement=statement))
        elif short_name == "__init__" and owner in edit.old.symbols:
            self._examine_signature(module, name, _NO_PARAMETERS, symbol)
        elif self._is_used_symbol(edit.new, name, is_mocked):
            self._record_used_symbol(edit, module, name)

    def _is_used_symbol(self, parsed: ParsedCode, name: str, is_mocked: bool) -> bool:
        """Return whether the tests use the new symbol `name`, such as `Cart.total`.

        `parsed` is the symbol's file after the fix. `is_mocked` says whether the tests mock the symbol, and mocking
        counts as a use. The answer is always False for a special method such as `__eq__`.
        """
        owner, _, short_name = name.rpartition(".")
        if short_name.endswith("__"):
            return False
        if _is_private(owner) and owner not in self._usage.all_names:
            return False
        if short_name not in self._usage.all_names and not is_mocked:
            return False
        # With `Cart(limit=1)`, the tests use the parameter `limit`, and not the attribute that stores its value.
        constructor = parsed.symbols.get(f"{owner}.__init__", parsed.symbols[name])
        return not (short_name in constructor.parameters and self._usage.uses_only_as_keyword(short_name))

    def _record_used_symbol(self, edit: ParsedEdit, module: str, name: str) -> None:
        """Add a new symbol that the tests use to `self.needs` if it is public, or to `self.internals` if it is private.

        Nothing is added if the tests seem to refer to another symbol that already had the same name.
        """
        owner, _, short_name = name.rpartition(".")
        is_new_word = short_name not in self._old_source
        if _is_private(short_name):
            if is_new_word and (short_name in self._usage.members or short_name in self._usage.called):
                self.internals.add(_full_name(module, name))
            return
        is_reachable = not owner or owner in edit.old.symbols or owner.partition(".")[0] in self._usage.all_names
        if is_reachable or is_new_word:
            self.needs.append(self._need_for_symbol(edit.new, module, name))

    def _need_for_symbol(self, parsed: ParsedCode, module: str, name: str) -> Need:
        """Return a `Need`, an item that the prompt has to mention, for a symbol that the fix adds.

        Its text gives the symbol's name, signature and kind, and then the summary of its docstring. An example is
        "`shop.Cart.total(tax)`: a new method. Return the price."
        """
        symbol = parsed.symbols[name]
        description: str = symbol.kind
        signature = symbol.signature
        if symbol.kind == "function" and "." in name:
            description = "method"
        elif symbol.kind == "class":
            if bases := symbol.signature.strip("() "):
                description = f"class, based on `{bases}`"
            signature = parsed.symbols.get(f"{name}.__init__", _NO_PARAMETERS).signature
        statement = f"`{_full_name(module, name)}{signature}`: a new {description}."
        if summary := _docstring_summary(symbol.doc):
            statement += f" {summary}"
        parameters = parsed.symbols.get(f"{name}.__init__", symbol).parameters
        keywords = [parameter for parameter in parameters if parameter in self._usage.keywords]
        return Need(kind="name", keys=(name.rpartition(".")[2], *keywords), statement=statement)

    def _examine_signature(self, module: str, name: str, old: Symbol, new: Symbol) -> None:
        """Record a change to the signature of the function or class `name`, if the tests depend on that change.

        `old` and `new` are the definitions before and after the fix. A public signature goes in `self.needs`, which
        lists what the prompt must mention. A private function or class goes in `self.internals`, but only if the tests
        call it.
        """
        name = name.removesuffix(".__init__")
        short_name = name.rpartition(".")[2]
        added = [
            parameter for parameter in new.parameters if parameter not in old.parameters and parameter.isidentifier()
        ]
        named_in_tests = [
            parameter for parameter in added if parameter in self._usage.keywords or parameter in self._usage.strings
        ]
        is_called = short_name in self._usage.called
        is_changed = bool(added) or old.types != new.types
        if not named_in_tests and not (is_changed and is_called):
            return
        if _is_private(name):
            if is_called:
                self.internals.add(_full_name(module, name))
            return
        if short_name.startswith("_"):
            # The language itself calls a special method such as `__call__`.
            return
        if added:
            keys = named_in_tests if named_in_tests else added
            description = "takes " + ", ".join(f"`{parameter}`" for parameter in keys)
        else:
            keys = [short_name]
            description = "a new signature"
        statement = f"`{_full_name(module, name)}{new.signature}`: {description}."
        self.needs.append(Need(kind="parameter", keys=tuple(keys), statement=statement))


def _is_private(name: str) -> bool:
    """Return whether any part of a dotted name is private. `_cache` is private, but `__init__` is not."""
    return any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def _full_name(module: str, name: str) -> str:
    """Return a name with its module in front, such as `shop.tax.rate`."""
    return f"{module}.{name}" if module else name


def _last_part(module: str) -> str:
    """Return the last part of a module's name: `tax` for both `shop.tax` and `shop/tax`."""
    return re.split(r"[./]", module)[-1]


def _docstring_summary(docstring: str) -> str:
    """Return a docstring's first paragraph on one line, cut to 240 characters.

    The result is "" if the docstring is empty or starts with a field such as `:param x:`.
    """
    summary = " ".join(_END_OF_SUMMARY.split(docstring)[0].split())
    if summary.startswith(":"):
        return ""
    return summary[:_MAX_SUMMARY_CHARACTERS]
