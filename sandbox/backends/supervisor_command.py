"""The command line that starts the supervisor inside a sandbox."""

from taskmine.core.resources import read_resource


def supervisor_command(python: str) -> list[str]:
    """Return the arguments that run the supervisor with the given interpreter."""
    return [python, "-I", "-S", "-c", read_resource("sandbox/inside/supervisor.py").decode()]
