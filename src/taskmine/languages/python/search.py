"""Searching for a Python environment in which a change's tests run, by trying a few and repairing each by rule."""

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
    """A set-up that the search has handed out, with the choice that it was made from."""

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
        self._choice = self._rules.default  # the latest to be tried, from which the rules go on
        self._installed: list[_InstalledChoice] = []
        self._first_failure: InstallFailed | BuildFailed | None = None

    def first(self) -> TaskSetup:
        """Install and return the set-up that worked for similar commits, or else the first that can be installed.

        Raises NoEnvironment if no set-up can be installed.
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
        """Install and return a set-up that may cure the last one's problems, or None if there is no other to try.

        Guesses are made only if the environment may be the reason that no test turned green.
        """
        pins = self._installed[-1].setup.environment.pins
        choice = self._rules.after_trial(self._choice, pins, problems)
        if not choice and problems.broken:
            choice = self._rules.guess(self._choice)
        return self._install_from(choice, may_guess=problems.broken)

    def accept(self, setup: TaskSetup) -> None:
        """Remember the repairs behind a set-up in which the tests worked, so that similar commits start with them."""
        choice = next(installed.choice for installed in self._installed if installed.setup is setup)
        if choice != self._rules.default:
            cache.remember("repairs", self._repair_key, choice.model_dump())

    def explain_missing(self, errors: Sequence[str]) -> str | None:
        """Return a sentence on the package or server that the errors show to be missing, or None if they show none."""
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
        """Try a choice, and then repairs of it, until a set-up installs that has not been handed out before.

        Returns None when the rules have no further choice, or too many have been tried.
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
        """Record a failure of the latest choice, and return the repair that the rules propose, or None."""
        if not self._first_failure:
            self._first_failure = failure
        if isinstance(failure, BuildFailed):
            return self._rules.after_build_failure(self._choice, str(failure))
        return self._rules.after_install_failure(self._choice, str(failure))

    def _key_for_similar_commits(self, layout: PythonLayout, needed: NeededPackages) -> str:
        """Return a cache key that a repository's commits share if they need the same packages in the same quarter."""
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
