"""The entry point of the `taskmine` command, and the one place where an exception becomes a message and exit status."""

import gc
import sys
from importlib import import_module
from typing import NamedTuple

import click

from taskmine.core.errors import TaskmineError, one_line

# These are in the order of `taskmine --help`. Each is the `command` of the module of that name in this package.
_COMMAND_NAMES = (
    "harvest",
    "package",
    "review",
    "curate",
    "describe",
    "check",
    "grade",
    "twin",
    "run",
    "report",
    "show",
    "gate",
    "canary",
    "audit",
    "export",
    "import",
    "doctor",
    "clean",
)


class _LazyCommandGroup(click.Group):
    """The group of taskmine's commands, which imports a command's module only when that command is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the commands' names, in the order in which the help lists them."""
        return list(_COMMAND_NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the named command, or return None if there is no such command."""
        if cmd_name not in _COMMAND_NAMES:
            return None
        # A module cannot be called `import`, which is a keyword.
        module_name = "import_" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"taskmine.cli.{module_name}").command
        return command


class _ErrorExit(NamedTuple):
    """What the user is told about an error, and the status that the process exits with."""

    message: str
    status: int


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="taskmine")
def cli() -> None:
    """Mine a private git history for coding tasks that no model has seen, and prove each one in a sandbox.

    Exit status: 0 fine, 1 the answer is no, 2 bad usage or input, 3 taskmine's machinery failed.
    """
    # `taskmine --help` never gets here, and so starts without these imports.
    import logging
    import signal

    log = logging.getLogger("taskmine")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    # SIGTERM is treated like Ctrl-C, so that sandboxes are closed on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _explain(error: Exception) -> _ErrorExit:
    """Return the message to show the user for `error`, and the status to exit with.

    If the error is unexpected, its traceback is also written to a log file, which the message names.
    """
    if isinstance(error, click.Abort):
        return _ErrorExit("Interrupted; the same command carries on from here.", 130)
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        return _ErrorExit(error.format_message(), 2)
    if isinstance(error, click.ClickException):
        return _ErrorExit(f"Error: {error.format_message()} See --help.", 2)
    if isinstance(error, TaskmineError):
        return _ErrorExit(f"Error: {error}", error.exit_status)
    if isinstance(error, OSError):
        return _ErrorExit(f"Error: {error}; check that place's permissions and free space.", 3)

    # Only a crash needs these imports, which would slow the start of every command.
    import traceback

    from taskmine.core.cache import write_log

    log_path = write_log("crash", traceback.format_exc())
    return _ErrorExit(f"Error: taskmine failed ({one_line(repr(error))}); please report it, with {log_path}.", 3)


def main() -> None:
    """Run the command that the process's arguments name, and exit with its status."""
    # Imports and long histories make many objects and hardly any garbage, so frequent collection only costs time.
    gc.set_threshold(50_000)
    # A repository's file names need not be valid text.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = cli.main(prog_name="taskmine", standalone_mode=False)
    except Exception as error:
        error_exit = _explain(error)
        click.echo(error_exit.message, err=True)
        status = error_exit.status
    # Without this, the interpreter would search every object for garbage once more as it ends.
    gc.freeze()
    sys.exit(status)
