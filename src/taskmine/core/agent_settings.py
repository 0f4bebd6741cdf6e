"""The part of `taskmine.yaml` that says which agents run, and on what terms."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from taskmine.core.documents import FrozenModel, Strings

Tool = Literal["shell", "files", "search"]
Api = Literal["openai", "anthropic"]
Money = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _words(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class Budget(FrozenModel):
    """What an agent may spend on a task."""

    max_turns: PositiveInt = 60
    wall_seconds: PositiveInt = 900
    max_tokens: PositiveInt | None = None  # read and written, over all its calls


class Sampling(FrozenModel):
    """Sent with every call, whatever the harness. None leaves it to the provider."""

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    reasoning_effort: str | None = None
    reply_tokens: PositiveInt = 8192


class Price(FrozenModel):
    """For a million tokens."""

    input: Money
    output: Money
    cached_input: Money | None = None


class LoopSettings(FrozenModel):
    """The variables of a harness that runs in our own loop."""

    system_prompt: Literal["minimal", "workflow", "repository_map"] = "minimal"
    tools: Annotated[tuple[Tool, ...], BeforeValidator(_words), AfterValidator(lambda t: tuple(sorted(set(t))))] = (
        "shell",
    )
    edit_format: Literal["none", "whole_file", "search_replace", "patch"] = "none"
    context: Literal["keep_all", "truncate", "summarise"] = "keep_all"
    context_tokens: PositiveInt = 64_000  # past this, the older turns are dropped or summarised
    feedback: Literal["none", "test_names", "tracebacks"] = "none"
    retries: NonNegativeInt = 0


class CommandSettings(FrozenModel):
    """An agent that is a program of its own."""

    pip: Strings = ()
    npm: Strings = ()
    command: str | None = None
    apis: Annotated[tuple[Api, ...], BeforeValidator(_words)] = ("openai", "anthropic")
    variables: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str] = Field(default_factory=dict)
    scratch: Strings = ()  # patterns for what it leaves in the work tree that is no part of its answer


class HarnessSettings(LoopSettings, CommandSettings):
    extends: str = "base"  # another harness, or `file.py:Class`

    @model_validator(mode="after")
    def _one_kind(self) -> "HarnessSettings":
        ours, theirs = (
            sorted(self.model_fields_set & kind.model_fields.keys()) for kind in (LoopSettings, CommandSettings)
        )
        if ours and theirs:
            raise ValueError(f"`{theirs[0]}` is for an agent with a loop of its own, which `{ours[0]}` cannot change")
        return self
