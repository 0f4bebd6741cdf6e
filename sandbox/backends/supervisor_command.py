"""The command line that starts the supervisor, the first process of every sandbox."""

from taskmine.core.portable_modules import sources_with_imports

_SUPERVISOR = "taskmine.sandbox.inside.supervisor"
_LOADER = """\
import sys, types
for name, source in {sources!a}:
    sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name, "exec"), vars(sys.modules[name]))
sys.modules[{supervisor!a}].main()
"""


def supervisor_command(python: str) -> list[str]:
    """Return the arguments that run the supervisor with the given interpreter.

    A sandbox sees none of our files, so the source of the supervisor's modules travels in the last argument.
    """
    sources = list(sources_with_imports(_SUPERVISOR).items())
    return [python, "-I", "-S", "-c", _LOADER.format(sources=sources, supervisor=_SUPERVISOR)]
