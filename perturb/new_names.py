"""Chooses the packages to rename, and a new spelling for every name that is free to change."""

import re
from collections.abc import Collection, Sequence
from functools import partial

from taskmine.core.tree import folder_of, is_within
from taskmine.perturb.analysis.codebase import Codebase, NameKey
from taskmine.perturb.analysis.module_index import last_part
from taskmine.perturb.analysis.vocabulary import Vocabulary, is_standard_library
from taskmine.perturb.name_generator import NameGenerator
from taskmine.tasks.twins.record import Space

# A top-level folder or module that is part of a project's layout, and not its product.
_NOT_A_PRODUCT = re.compile(r"(^|/)(src|lib|setup|conftest)$")


def find_main_packages(code: Codebase, changed_paths: Sequence[str]) -> list[str]:
    """Return the names of the top-level packages and modules that contain any of `changed_paths`.

    If there are none, the result names the top-level package or module with the most source files. Modules that cannot
    be renamed are ignored, and so are `src`, `lib`, `setup` and `conftest`.
    """
    containers = code.modules.packages | code.renamable_modules
    source_counts = {}
    for stem in sorted(code.renamable_modules):
        if folder_of(stem) in containers or _NOT_A_PRODUCT.search(stem):
            continue
        count = sum(not source.is_test and is_within(source.stem, stem) for source in code.python_files)
        if count:
            source_counts[stem] = count

    changed = [path.removesuffix(".py") for path in changed_paths]
    main = [stem for stem in source_counts if any(is_within(path, stem) for path in changed)]
    if not main and source_counts:
        main = [max(source_counts, key=lambda stem: source_counts[stem])]
    return sorted({last_part(stem) for stem in main})


def rename_packages(
    code: Codebase, vocabulary: Vocabulary, generator: NameGenerator, packages: list[str]
) -> dict[str, str]:
    """Return a dict that maps each name in `packages` to a new name that neither the code nor a library uses."""
    is_available = partial(_is_available, code, vocabulary, ["module", "member"])
    return {name: generator.rename_package(name, is_available) for name in packages}


def rename_definitions(
    code: Codebase, vocabulary: Vocabulary, generator: NameGenerator, frozen: set[NameKey], packages: Collection[str]
) -> dict[str, str]:
    """Choose a new spelling for each name that the code defines, and return a dict from old to new.

    An entry `("member", "size")` in `frozen` means that `size` must not change as an attribute. The dict omits a name
    that may not change anywhere, and omits the names in `packages`. A name maps to itself if no new spelling is found.
    """
    names = set[str]().union(*code.defined.values()).difference(packages)
    new_names = {}
    # Short names choose first, so that a word gets its best synonym where it stands alone.
    for name in sorted(names, key=lambda name: (len(name), name)):
        spaces = [space for space, defined in code.defined.items() if name in defined and (space, name) not in frozen]
        if spaces:
            is_available = partial(_is_available, code, vocabulary, spaces)
            new_names[name] = generator.rename(name, name in code.functions, is_available)
    return new_names


def _is_available(code: Codebase, vocabulary: Vocabulary, spaces: list[Space], name: str) -> bool:
    """Return whether `name` can be used as a new name without clashing with a name in the code or in a library.

    `spaces` lists the ways in which the name would be used, such as "local" for a local variable, "member" for an
    attribute or method, and "module". They decide which existing names count as a clash.
    """
    if spaces == ["local"]:
        return name not in code.variables
    if name in code.spellings or name in code.names_in_strings:
        return False
    libraries = vocabulary.libraries
    if "module" in spaces:
        is_imported = name in libraries.imports or name in code.external_modules
        if is_imported or is_standard_library(name) or name in vocabulary.frameworks.strings:
            return False
    if "member" in spaces:
        return not (
            name in libraries.members or name in libraries.attributes_probed or name in libraries.attributes_read
        )
    return True
