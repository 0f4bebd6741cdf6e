"""The programs that an export carries, and that run as root in its images.

They need only Python 3.6 and its standard library. Any module of ours that they import is carried with them, and must
be imported in the form `from taskmine.package.module import name`, so that it is found.
"""
