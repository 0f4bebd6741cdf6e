"""The `taskmine` command, with one thin file for each of its subcommands."""
