"""Support for any language whose test command writes JUnit XML.

Nothing is detected automatically: the tools and commands all come from the user's `junit` settings.
"""
