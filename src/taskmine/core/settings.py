"""The settings in a task set's `taskmine.yaml`, which override what taskmine detects. See docs/settings.md."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from packaging.requirements import Requirement
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from taskmine.core.agent_settings import Budget, HarnessSettings, Price, Sampling
from taskmine.core.documents import FrozenModel, Record, Strings, load, wrap_lone_string

FileClass = Literal["source", "test", "docs", "config", "generated"]
SandboxName = Literal["docker", "bubblewrap"]
SecretDecision = Literal["accept", "replace", "exclude"]
RunnerName = Literal["pytest", "unittest", "django"]


def _check_requirement(text: str) -> str:
    try:
        Requirement(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a requirement such as `name>=1.2`") from None
    return text


def _check_address(url: str) -> str:
    """Return a registry's URL unchanged. Raises ValueError if it is not HTTP or HTTPS, or holds credentials."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError("it must start with https:// or http://")
    if "@" in parts.netloc:
        raise ValueError("credentials must stay out of a task set, so put them in ~/.netrc")
    return url


Address = Annotated[str, AfterValidator(_check_address)]
PythonRequirement = Annotated[str, AfterValidator(_check_requirement)]
PythonVersion = Annotated[str, Field(pattern=r"^3\.\d+$")]  # 3.12
NodeVersion = Annotated[str, Field(pattern=r"^\d+(\.\d+){0,2}$")]  # 20, 20.11 or 20.11.1
GoVersion = Annotated[str, Field(pattern=r"^1\.\d+(\.\d+)?$")]  # 1.22 or 1.22.3
SystemPackage = Annotated[str, Field(pattern=r"^[a-z0-9][\w.+:=~-]*$")]  # libpq-dev, or g++=4:12.2.0-3
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


class Limits(FrozenModel):
    """The most time, memory, disk space and processes that one command in a sandbox may use.

    `run_seconds` applies to the whole command, and `test_seconds` to each single test.
    """

    run_seconds: PositiveInt = 1800
    test_seconds: PositiveInt = 120
    memory_mb: PositiveInt = 4096
    disk_mb: PositiveInt = 4096
    processes: PositiveInt = 1024


class JUnit(FrozenModel):
    """The settings for testing a language that taskmine does not know, with any runner that writes JUnit XML."""

    command: str
    report: str
    tests: Annotated[Strings, Field(min_length=1)]
    image: str | None = None
    tools: Strings = ()
    setup: str | None = None
    manifests: Strings = ()
    restore: Strings = ()

    @field_validator("report")
    @classmethod
    def _check_inside_repository(cls, path: str) -> str:
        if path.startswith("/") or ".." in path.split("/"):
            raise ValueError("it must be a path or pattern inside the repository")
        return path


class RepositorySettings(FrozenModel):
    """The settings that can differ between the repositories of one task set."""

    min_lines: NonNegativeInt = 1
    max_lines: PositiveInt = 500
    files: dict[FileClass, Strings] = Field(default_factory=dict)
    python: PythonVersion | None = None
    node: NodeVersion | None = None
    go: GoVersion | None = None
    junit: JUnit | None = None
    packages: Annotated[tuple[PythonRequirement, ...], BeforeValidator(wrap_lone_string)] = ()
    groups: Strings = ()
    system_packages: Annotated[tuple[SystemPackage, ...], BeforeValidator(wrap_lone_string)] = ()
    index_url: Address | None = None
    npm_registry: Address | None = None
    go_proxy: Address | None = None
    conda_channel: Address | None = None
    runner: RunnerName | None = None
    variables: dict[VariableName, str] = Field(default_factory=dict)
    prepare: str | None = None
    service: str | None = None
    suite_seconds: PositiveInt = 60
    limits: Limits = Field(default_factory=Limits)
    budget: Budget = Field(default_factory=Budget)

    @model_validator(mode="after")
    def _check_size_range(self) -> "RepositorySettings":
        if self.min_lines > self.max_lines:
            raise ValueError("`min_lines` is above `max_lines`, so no change could pass; lower it")
        return self


class Settings(RepositorySettings, Record):
    """All the settings in `taskmine.yaml`. The fields of `RepositorySettings` are the defaults for every repository."""

    sandbox: SandboxName | None = None
    image: str | None = None
    secrets: dict[str, SecretDecision] = Field(default_factory=dict)
    harnesses: dict[str, HarnessSettings] = Field(default_factory=dict)
    sampling: Sampling = Field(default_factory=Sampling)
    prices: dict[str, Price] = Field(default_factory=dict)
    repositories: dict[str, RepositorySettings] = Field(default_factory=dict)

    def for_repository(self, name: str) -> RepositorySettings:
        """Return the settings for the repository `name`: the top-level ones, overridden by `repositories.NAME`.

        An override replaces the whole value of its key. Nested settings such as `limits` are not merged.
        """
        values = {key: getattr(self, key) for key in RepositorySettings.model_fields}
        if name in self.repositories:
            overrides = self.repositories[name]
            values.update({key: getattr(overrides, key) for key in overrides.model_fields_set})
        return RepositorySettings.model_construct(**values)


def load_settings(path: Path) -> Settings:
    """Read a settings file, or return the defaults if it does not exist. Raises InputError if it is invalid."""
    return load(Settings, path) if path.exists() else Settings()
