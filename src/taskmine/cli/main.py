"""The `taskmine` command, and the one place where errors become a sentence and an exit status."""

import gc
import sys
from importlib import import_module

import click

from taskmine.core.errors import TaskmineError, one_line

_COMMANDS = (
    *("harvest", "package", "review", "curate", "describe", "check", "grade", "twin"),
    *("run", "report", "show", "gate", "canary", "audit", "export", "import", "doctor", "clean"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = "import_" if cmd_name == "import" else cmd_name
        return import_module(f"taskmine.cli.{module}").command if cmd_name in _COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="taskmine")
def cli() -> None:
    """Mine a private git history for coding tasks that no model has seen, and prove each one in a sandbox.

    Exit status: 0 fine, 1 the answer is no, 2 bad usage or input, 3 taskmine's machinery failed.
    """
    import logging
    import signal

    logging.getLogger("taskmine").addHandler(logging.StreamHandler())
    logging.getLogger("taskmine").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def _failure(error: Exception) -> tuple[str, int]:
    if isinstance(error, click.Abort):
        return "Interrupted; the same command carries on from here.", 130
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        return error.format_message(), 2
    if isinstance(error, click.ClickException):
        return f"Error: {error.format_message()} See --help.", 2
    if isinstance(error, TaskmineError):
        return f"Error: {error}", error.exit_status
    if isinstance(error, OSError):
        return f"Error: {error}; check that place's permissions and free space.", 3
    import traceback

    from taskmine.core.cache import write_log

    log = write_log("crash", traceback.format_exc())
    return f"Error: taskmine failed ({one_line(repr(error))}); please report it, with {log}.", 3


def main() -> None:
    gc.set_threshold(50_000)  # imports and long histories make many objects, and hardly any garbage
    for stream in (sys.stdout, sys.stderr):  # a repository's file names need not be text
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = cli.main(prog_name="taskmine", standalone_mode=False)
    except Exception as error:
        message, status = _failure(error)
        click.echo(message, err=True)
    gc.freeze()  # or the interpreter searches them all once more as it ends
    sys.exit(status)
