import click


@click.group("import")
def command() -> None:
    """Other tools' formats."""
