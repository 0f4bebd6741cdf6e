"""The programs that are copied into exported Docker images, where they run as root.

They need only Python 3.6 and its standard library. Any taskmine module that they import is copied with them. The
exporter finds such a module only if it is imported in the form `from taskmine.package.module import name`.
"""
