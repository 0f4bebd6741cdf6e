"""Collecting the source code of the taskmine modules that must run where taskmine is not installed.

Such modules run inside sandboxes and in exported tasks.
"""

import re

from taskmine.core.resources import read_resource

# Portable code names our modules in full, as in `from taskmine.tasks.rules.overlay import overlay`.
_OWN_IMPORT = re.compile(rb"^from (taskmine\.[\w.]+) import ", re.MULTILINE)


def sources_with_imports(*modules: str) -> dict[str, bytes]:
    """Return a dict that maps dotted module names to source code, for `modules` and the taskmine modules they need.

    Each module comes after the modules that it imports, so they can be executed in order.
    """
    sources: dict[str, bytes] = {}
    for module in modules:
        _add_with_imports(module, sources)
    return sources


def _add_with_imports(module: str, sources: dict[str, bytes]) -> None:
    if module in sources:
        return
    source = read_resource(module.removeprefix("taskmine.").replace(".", "/") + ".py")
    for imported in _OWN_IMPORT.findall(source):
        _add_with_imports(imported.decode(), sources)
    sources[module] = source
