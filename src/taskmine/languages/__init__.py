"""Everything that depends on a programming language: reading code, building environments and running tests.

Each language is a folder here whose `language.py` satisfies the `Language` Protocol, and has a line in `registry.py`.
The rest of taskmine does not name languages. It calls `code` to read files, `joint_search` to find an environment,
`runner` to run tests, and `portable` to describe all that to an export.
"""
