"""Programs that travel with an export, and run as root in its images.

Each needs only Python 3.6, and the few modules of ours that `taskmine.formats.bundle` carries with it.
"""
