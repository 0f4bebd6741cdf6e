"""The command line that starts the supervisor, the program in each sandbox that writes files and runs commands."""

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
    """Return the command line that starts the supervisor, the program that serves the host's requests in a sandbox.

    `python` is the path of the interpreter inside the sandbox. A sandbox cannot see taskmine's files, so the last
    argument holds the source code of the supervisor and of the modules that it imports.
    """
    sources = list(sources_with_imports(_SUPERVISOR).items())
    return [python, "-I", "-S", "-c", _LOADER.format(sources=sources, supervisor=_SUPERVISOR)]
