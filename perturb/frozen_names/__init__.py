"""The rules that say which of a repository's names cannot safely be renamed. Such a name is called frozen.

Each rule is a function that yields the names that it freezes. `rules.py` lists the rules and applies them.
"""
