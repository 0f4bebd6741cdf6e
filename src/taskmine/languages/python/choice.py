"""The decisions that set one candidate Python environment apart from another."""

from taskmine.core.documents import FrozenModel


class PythonChoice(FrozenModel):
    """One way to make an environment for a change. The defaults follow what the repository declares."""

    python: str
    use_date: bool = True  # whether releases that are newer than the commit are left out
    use_lock: bool = True
    use_test_versions: bool = True  # whether the tests' own requirements keep their version limits
    later_tools: bool = False  # whether pytest is taken from two years after the commit
    build_projects: bool = True  # whether the repository's projects are installed, or only put on the import path
    added: tuple[str, ...] = ()  # further requirements
    dropped: tuple[str, ...] = ()  # the names of packages to do without
    added_for_build: tuple[str, ...] = ()
    import_roots: tuple[str, ...] = ()  # further folders for the import path
    variables: tuple[tuple[str, str], ...] = ()  # environment variables for the tests
    commands: tuple[str, ...] = ()  # shell commands that run before the tests
