"""The entry point of `python -m taskmine`, which is the same as the `taskmine` command."""

from taskmine.cli.main import main

main()
