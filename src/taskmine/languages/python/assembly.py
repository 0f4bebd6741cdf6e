"""Turning one choice of interpreter, date and packages into an installed set-up."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from packaging.version import Version

from taskmine.core.documents import FrozenModel
from taskmine.core.tree import File, join
from taskmine.languages.python import diagnosis, projects, pytest_settings, releases, runners
from taskmine.languages.python.installer import Installer
from taskmine.languages.python.requirements import Group, name_of, parse, without_versions
from taskmine.languages.python.survey import Survey
from taskmine.languages.recipe import Environment, Recipe, TaskSetup
from taskmine.languages.search import ChangeUnderTest
from taskmine.sandbox import indexes
from taskmine.sandbox.isolation import Sandbox
from taskmine.sandbox.volumes import InstallFailed

_VERSION_FROM_TAGS = re.compile(rb"scm|vcs|versioning|pbr")
# The same code from the same makers, already compiled.
_BINARY_BUILDS = {"psycopg2": "psycopg2-binary", "psycopg-c": "psycopg-binary"}


class Choice(FrozenModel):
    """One rung of the ladder."""

    python: str
    dated: bool = True
    locked: bool = True
    loose: bool = False  # whether the tests' own requirements give up their versions
    later_tools: bool = False
    build: bool = True
    added: tuple[str, ...] = ()
    dropped: tuple[str, ...] = ()
    build_added: tuple[str, ...] = ()
    import_roots: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    commands: tuple[str, ...] = ()


@dataclass
class Assembler:
    sandbox: Sandbox
    subject: ChangeUnderTest
    survey: Survey

    @cached_property
    def _version(self) -> str | None:
        """A version just past the last tag, for projects that would ask git."""
        paths = (join(folder, name) for folder in self.survey.needs()[2] for name in projects.PACKAGING_FILES)
        if not any(
            _VERSION_FROM_TAGS.search(self.subject.fix[path].read()) for path in paths if path in self.subject.fix
        ):
            return None
        tagged = re.search(r"\d+(\.\d+)+|\d+$", self.subject.last_tag() or "")
        last = Version(tagged[0] if tagged else "0")
        return f"{last.major}.{last.minor}.{last.micro + 1}.dev0"

    @cached_property
    def _indexes(self) -> tuple[str, ...]:
        required, testing, _ = self.survey.needs()
        return indexes.private_indexes(required.indexes + testing.indexes)

    def _installer(self, choice: Choice) -> Installer:
        settings = self.subject.settings
        runtime = self.sandbox.runtime(choice.python, settings.system_packages)
        return Installer(self.sandbox, runtime, settings.index_url, self._indexes)

    def brought_in(self, choice: Choice) -> set[str]:
        """All that the declared packages depend on. Tests often import what a developer only has by that way."""
        names, pins = self.survey.declared_anywhere().keys() - {*choice.dropped}, self.survey.locked()
        with suppress(InstallFailed):
            pins += self._installer(choice).resolve(names, self.subject.day, (), self.survey.own_names)[0]
        return set(map(name_of, pins))

    def assemble(self, choice: Choice) -> TaskSetup:
        """Raises InstallFailed or BuildFailed."""
        subject, survey, settings = self.subject, self.survey, self.subject.settings
        runtime = self.sandbox.runtime(choice.python, settings.system_packages)
        required, testing, folders = survey.needs()
        installer = self._installer(choice)
        as_of = subject.day if choice.dated else None
        built: list[str] = []
        build_pins: tuple[str, ...] = ()
        products: dict[str, File] = {}
        # A project's metadata can name further projects of the repository, which then have to be built as well.
        while choice.build and (wanted := [f for f in folders if survey.declared(f).installable]) != built:
            built = wanted
            build_pins, builder = self._build_tools(installer, choice, built, as_of)
            for folder in built:
                products |= (own := builder.build(subject.fix, folder))
                if metadata := projects.metadata(own):
                    survey.declared(folder).add_metadata(metadata)
                    survey.own_names[survey.declared(folder).name or ""] = folder
            required, testing, folders = survey.needs()
        suites = tuple(runners.suite(subject, survey, root) for root in survey.suite_roots)
        if choice.loose:
            testing = Group([without_versions(text) for text in testing.requirements])
        requirements = required.requirements + testing.requirements
        for suite in (suite for suite in suites if suite.runner == "pytest"):
            requirements += ["pytest", *diagnosis.tools_for(pytest_settings.find(subject.fix, suite.root)[1])]
        if as_of and as_of < releases.released("3.12"):  # until then every virtual environment had it
            requirements.append("setuptools")
        constraints = required.constraints + testing.constraints + (survey.locked() if choice.locked else [])
        overridden = {*choice.dropped, *map(name_of, settings.packages)}
        requirements = [*_adjusted(requirements + list(choice.added), choice, overridden), *settings.packages]
        constraints = [_as_constraint(text) for text in _adjusted(constraints, choice, overridden)]
        never = {*survey.own_names, *choice.dropped}
        pins, as_of = installer.resolve(requirements, as_of, set(constraints) - {""}, never, choice.later_tools)
        installer.install(pins, as_of)
        environment = Environment(
            interpreter=choice.python,
            pins=pins,
            build_pins=build_pins,
            system_packages=settings.system_packages,
            indexes=self._indexes,
            resolved_as_of=as_of and as_of.isoformat(),
            platform=runtime.platform,
            image=runtime.image,
        )
        recipe = Recipe(
            suites=suites,
            projects=tuple(built),
            import_roots=tuple(dict.fromkeys([*survey.import_roots(folders), *choice.import_roots])),
            version=self._version if built else None,
            plugins=tuple(projects.pytest_plugins(products)),
            variables=dict(choice.variables) | settings.variables,
            prepare="\n".join(filter(None, [*choice.commands, settings.prepare])) or None,
            service=settings.service,
            limits=settings.limits,
        )
        return TaskSetup(
            environment, recipe, {s.settings_file: subject.fix[s.settings_file] for s in suites if s.settings_file}
        )

    def _build_tools(
        self, installer: Installer, choice: Choice, folders: list[str], as_of: date | None
    ) -> tuple[tuple[str, ...], projects.Builder]:
        fix, limits = self.subject.fix, self.subject.settings.limits
        runtime = self.sandbox.runtime(choice.python, self.subject.settings.system_packages)
        day = as_of and releases.build_tools_date(as_of, choice.python)

        def tools(requirements: list[str]) -> tuple[tuple[str, ...], projects.Builder]:
            pins, dated = installer.resolve(requirements, day)
            volume = installer.install(pins, dated)
            return pins, projects.Builder(self.sandbox, runtime, volume, self._version, limits, trusted=True)

        declared = [text for folder in folders for text in projects.build_requirements(fix, folder)]
        # The start must build too, and the fix may have moved to another back end.
        earlier = (text for folder in folders for text in projects.build_requirements(self.subject.start, folder))
        declared += [text for text in earlier if name_of(text) not in set(map(name_of, declared))]
        declared = [text for text in (*declared, *choice.build_added) if parse(text)]
        pins, builder = tools(declared)
        asked = [text for folder in folders for text in builder.further_requirements(fix, folder)]
        return tools(declared + asked) if set(map(name_of, asked)) - set(map(name_of, pins)) else (pins, builder)


def _adjusted(requirements: list[str], choice: Choice, overridden: set[str]) -> list[str]:
    kept = []
    for text in requirements:
        name = name_of(text)
        if name in choice.dropped and name in _BINARY_BUILDS:
            kept.append(_BINARY_BUILDS[name] + text[len(name) :])
        elif name not in overridden:
            kept.append(name if choice.later_tools and name in ("pytest", "pluggy", "py") else text)
    return kept


def _as_constraint(text: str) -> str:
    """Constraints can hold neither extras nor addresses."""
    requirement = parse(text)
    if not requirement or requirement.url:
        return ""
    return f"{requirement.name}{requirement.specifier}" + (f" ; {requirement.marker}" if requirement.marker else "")
