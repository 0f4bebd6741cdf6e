import click


@click.group("export")
def command() -> None:
    """Other tools' formats."""
