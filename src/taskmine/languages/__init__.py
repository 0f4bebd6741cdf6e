"""Everything that depends on a programming language: reading code, building environments and running tests.

Each language has a folder here and an entry in `registry.py`. The folder's `language.py` satisfies the `Language`
Protocol.

The rest of taskmine mostly uses four modules that work for any language. `code` reads source files, `joint_search`
finds an environment, and `runner` runs tests. `portable` gives the Dockerfile and shell scripts with which an exported
task runs without taskmine.
"""
