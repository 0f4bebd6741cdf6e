"""The Python API, with one thin file for each command. `taskmine` imports each file when its name is first used."""
