"""`taskmine.yaml`: overrides for whatever is detected."""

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
from taskmine.core.documents import FrozenModel, Record, Strings, listed, load

FileClass = Literal["source", "test", "docs", "config", "generated"]
SandboxName = Literal["docker", "bubblewrap"]
SecretDecision = Literal["accept", "replace", "exclude"]
RunnerName = Literal["pytest", "unittest", "django"]


def _requirement(text: str) -> str:
    try:
        Requirement(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a requirement such as `name>=1.2`") from None
    return text


def _without_password(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError("it must start with https:// or http://")
    if "@" in parts.netloc:
        raise ValueError("credentials must stay out of a task set, so put them in ~/.netrc")
    return url


Address = Annotated[str, AfterValidator(_without_password)]
PythonVersion = Annotated[str, Field(pattern=r"^3\.\d+$")]
SystemPackage = Annotated[str, Field(pattern=r"^[a-z0-9][\w.+:=~-]*$")]


class Limits(FrozenModel):
    """What one run in a sandbox may use."""

    run_seconds: PositiveInt = 1800
    test_seconds: PositiveInt = 120
    memory_mb: PositiveInt = 4096
    disk_mb: PositiveInt = 4096
    processes: PositiveInt = 1024


class JUnit(FrozenModel):
    """A language that taskmine does not know, by way of any runner that writes JUnit XML."""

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
    def _inside(cls, path: str) -> str:
        if path.startswith("/") or ".." in path.split("/"):
            raise ValueError("it must be a path or pattern inside the repository")
        return path


class RepositorySettings(FrozenModel):
    """The settings that can differ between the repositories of one task set."""

    min_lines: NonNegativeInt = 1
    max_lines: PositiveInt = 500
    files: dict[FileClass, Strings] = Field(default_factory=dict)
    python: PythonVersion | None = None
    node: Annotated[str, Field(pattern=r"^\d+(\.\d+){0,2}$")] | None = None
    go: Annotated[str, Field(pattern=r"^1\.\d+(\.\d+)?$")] | None = None
    junit: JUnit | None = None
    packages: Annotated[tuple[Annotated[str, AfterValidator(_requirement)], ...], BeforeValidator(listed)] = ()
    groups: Strings = ()
    system_packages: Annotated[tuple[SystemPackage, ...], BeforeValidator(listed)] = ()
    index_url: Address | None = None
    npm_registry: Address | None = None
    go_proxy: Address | None = None
    conda_channel: Address | None = None
    runner: RunnerName | None = None
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    prepare: str | None = None
    service: str | None = None
    suite_seconds: PositiveInt = 60
    limits: Limits = Field(default_factory=Limits)
    budget: Budget = Field(default_factory=Budget)

    @model_validator(mode="after")
    def _ordered(self) -> "RepositorySettings":
        if self.min_lines > self.max_lines:
            raise ValueError("`min_lines` is above `max_lines`, so no change could pass; lower it")
        return self


class Settings(RepositorySettings, Record):
    sandbox: SandboxName | None = None
    image: str | None = None
    secrets: dict[str, SecretDecision] = Field(default_factory=dict)
    harnesses: dict[str, HarnessSettings] = Field(default_factory=dict)
    sampling: Sampling = Field(default_factory=Sampling)
    prices: dict[str, Price] = Field(default_factory=dict)
    repositories: dict[str, RepositorySettings] = Field(default_factory=dict)

    def for_repository(self, name: str) -> RepositorySettings:
        own = self.repositories.get(name)
        values = {key: getattr(self, key) for key in RepositorySettings.model_fields}
        values.update({key: getattr(own, key) for key in own.model_fields_set} if own else {})
        return RepositorySettings.model_construct(**values)


def load_settings(path: Path) -> Settings:
    return load(Settings, path) if path.exists() else Settings()
