"""The options that taskmine varies while it looks for a Python environment in which a commit's tests run."""

from taskmine.core.documents import FrozenModel


class PythonChoice(FrozenModel):
    """The options for one try at installing a Python environment, such as the Python version and packages to add.

    The defaults follow what the repository declares.
    """

    python: str
    use_date: bool = True  # whether releases that are newer than the commit are left out
    use_lock: bool = True  # whether the versions in the repository's lock file are used
    use_test_versions: bool = True  # whether the tests' own requirements keep their version limits
    later_tools: bool = False  # whether pytest is taken from two years after the commit
    build_projects: bool = True  # whether the repository's projects are installed, or only put on the import path
    added: tuple[str, ...] = ()  # further requirements
    dropped: tuple[str, ...] = ()  # the names of packages to do without
    added_for_build: tuple[str, ...] = ()  # further requirements for building the repository's projects
    import_roots: tuple[str, ...] = ()  # further folders for the import path
    variables: tuple[tuple[str, str], ...] = ()  # environment variables for the tests
    commands: tuple[str, ...] = ()  # shell commands that run before the tests
