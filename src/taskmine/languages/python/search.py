"""Searching for a Python environment in which a change's tests run.

The search starts from what the repository declares. After each failure, rules choose what to alter for the next try.
"""

from collections.abc import Sequence
from typing import NamedTuple

from taskmine.core import cache
from taskmine.languages.python import run_errors
from taskmine.languages.python.choice import PythonChoice
from taskmine.languages.python.installer_errors import installer_error_summary, unbuildable_package
from taskmine.languages.python.interpreters import usable_pythons
from taskmine.languages.python.layout import PythonLayout
from taskmine.languages.python.missing_packages import MissingPackageFinder, folders_with_module
from taskmine.languages.python.needed_packages import NeededPackages, needed_packages
from taskmine.languages.python.repairs import PythonRepairRules
from taskmine.languages.python.setup_builder import PythonSetupBuilder
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.run_records import BuildFailed
from taskmine.languages.search import ChangeUnderTest, EnvironmentSearch, NoEnvironment, TrialProblems
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

_MAX_CHOICES = 12


class _InstalledChoice(NamedTuple):
    """The options for an environment (`choice`), and the result of installing that environment (`setup`)."""

    choice: PythonChoice
    setup: TaskSetup


class PythonSearch(EnvironmentSearch):
    """Installs Python environments for one change, one after another, as `PythonRepairRules` proposes them."""

    def __init__(self, sandbox: Sandbox, change: ChangeUnderTest) -> None:
        super().__init__(sandbox, change)
        layout = PythonLayout(change)
        needed = needed_packages(layout, change.settings.groups)
        self._pythons = usable_pythons(sandbox, change, layout, needed.project_folders)
        self._builder = PythonSetupBuilder(sandbox, change, layout)
        finder = MissingPackageFinder(change, layout, self._builder)
        self._rules = PythonRepairRules(change, layout, self._pythons, finder)
        self._repair_key = self._key_for_similar_commits(layout, needed)
        self._choice = self._rules.default  # the options tried last, on which the next proposal is based
        self._installed: list[_InstalledChoice] = []
        self._first_failure: InstallFailed | BuildFailed | None = None

    def first(self) -> TaskSetup:
        """Install the first environment to try, and return it with the instructions for running the tests.

        Options that worked for similar commits are reused. Otherwise the repository's declared dependencies are
        installed. If the installation fails, other options are tried. Raises NoEnvironment if every try fails.
        """
        remembered = cache.recall("repairs", self._repair_key)
        if remembered and remembered["python"] in self._pythons.versions:
            self._choice = PythonChoice.model_validate(remembered)
        if setup := self._install_from(self._choice, may_guess=True):
            return setup
        log = str(self._first_failure)
        summary = installer_error_summary(log)
        if isinstance(self._first_failure, BuildFailed):
            raise NoEnvironment(f"The project does not build ({summary}); set `system_packages`.", log)
        cure = "`system_packages`" if unbuildable_package(log) else "`index_url`, `python` or `packages`"
        raise NoEnvironment(f"The dependencies cannot be installed ({summary}); set {cure}.", log)

    def repair(self, problems: TrialProblems) -> TaskSetup | None:
        """Install and return another environment, given the problems of the last test run.

        When the errors do not say what to change, other Python versions and release dates are tried. That happens only
        if the environment may have caused the problems (`problems.broken`). Returns None if nothing is left to try.
        """
        pins = self._installed[-1].setup.environment.pins
        choice = self._rules.after_trial(self._choice, pins, problems)
        if not choice and problems.broken:
            choice = self._rules.guess(self._choice)
        return self._install_from(choice, may_guess=problems.broken)

    def accept(self, setup: TaskSetup) -> None:
        """Cache the options that produced `setup`, as the starting point for similar commits.

        Call this once the tests have worked in `setup`. The default options are never cached.
        """
        choice = next(installed.choice for installed in self._installed if installed.setup is setup)
        if choice != self._rules.default:
            cache.remember("repairs", self._repair_key, choice.model_dump())

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return advice for the user if `errors` show a missing or broken package or a missing server, else None."""
        for module in run_errors.missing_modules(errors):
            if not folders_with_module(self.change.fix, module):
                return f"The tests import `{module}`, which the environment lacks; name its package under `packages`."
        for error in errors:
            if package := run_errors.unimportable_package(error):
                summary = installer_error_summary(errors[0])
                return f"The installed `{package}` cannot be imported ({summary}); set `python` or `packages`."
        if run_errors.lacks_a_server(errors):
            return "The tests need a server that is not there; start it with `service`, and point `variables` at it."
        return None

    def _install_from(self, choice: PythonChoice | None, may_guess: bool) -> TaskSetup | None:
        """Install an environment, starting with the options `choice` and changing the options after each failure.

        The search never returns the same environment twice. `may_guess` allows other Python versions and release dates
        when the errors do not say what to change. Returns None if `choice` is None, or if the search runs out of
        options or of tries.
        """
        before = self._choice
        while choice and len(self._rules.tried) < _MAX_CHOICES:
            self._rules.tried.append(choice)
            self._choice = choice
            try:
                setup = self._builder.build(choice)
            except (InstallFailed, BuildFailed) as failure:
                choice = self._choice_after(failure)
                if not choice and may_guess:
                    if self._installed:  # An earlier choice did install, so go on without the repair that broke it.
                        self._choice = before
                    choice = self._rules.guess(self._choice)
                continue
            if all(setup != installed.setup for installed in self._installed):
                self._installed.append(_InstalledChoice(choice, setup))
                return setup
            choice = self._rules.guess(choice) if may_guess else None
        return None

    def _choice_after(self, failure: InstallFailed | BuildFailed) -> PythonChoice | None:
        """Return the options to try after `self._choice` failed to install or build, or None if no rule suggests any.

        The search's first failure is kept in `self._first_failure`, for the error message if every try fails.
        """
        if not self._first_failure:
            self._first_failure = failure
        if isinstance(failure, BuildFailed):
            return self._rules.after_build_failure(self._choice, str(failure))
        return self._rules.after_install_failure(self._choice, str(failure))

    def _key_for_similar_commits(self, layout: PythonLayout, needed: NeededPackages) -> str:
        """Return the cache key under which working environment options are shared between similar commits.

        Commits are similar if they are in the same repository, date from roughly the same quarter, and have the same
        dependencies, preferred Python version and settings.
        """
        change = self.change
        quarter = (change.day.year, change.day.month // 3) if change.day else None
        return cache.digest(
            # A repair names folders, variables and commands, which mean nothing in another repository.
            change.repository or sorted(change.fix),
            self.sandbox.backend.name,
            self._pythons.preferred,
            quarter,
            needed,
            sorted(layout.own_projects),
            change.settings.model_dump(include={"packages", "groups", "system_packages", "index_url"}),
        )
