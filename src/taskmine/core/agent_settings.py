"""The settings in `taskmine.yaml` for running agents: harnesses, budgets, sampling options and model prices."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from taskmine.core.documents import FrozenModel, Strings

Api = Literal["openai", "anthropic"]
ToolGroup = Literal["shell", "files", "search"]
EditFormat = Literal["none", "whole_file", "search_replace", "patch"]
Money = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


def _split_words(value: object) -> object:
    """Turn a string such as "shell, search" into a list of its words, and return any other value unchanged."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return value


def _sort_groups(groups: tuple[ToolGroup, ...]) -> tuple[ToolGroup, ...]:
    """Return the names of tool groups, such as `shell` and `search`, sorted and without repeats.

    Two harnesses that list the same groups in a different order then count as the same harness.
    """
    return tuple(sorted(set(groups)))


class Budget(FrozenModel):
    """The turns, time and tokens that an agent may spend on one attempt at a task."""

    max_turns: PositiveInt = 60
    wall_seconds: PositiveInt = 900
    max_tokens: PositiveInt | None = None  # This counts input and output, over all calls. None means no limit.


class Sampling(FrozenModel):
    """The options, such as temperature, that are sent with every call to a model, whatever the harness.

    An option that is None is left at the provider's default.
    """

    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    reasoning_effort: str | None = None
    reply_tokens: PositiveInt = 8192


class Price(FrozenModel):
    """A model's prices per million tokens. If `cached_input` is None, cached tokens cost the `input` price."""

    input: Money
    output: Money
    cached_input: Money | None = None


class LoopSettings(FrozenModel):
    """The settings of a harness that runs in taskmine's own agent loop. docs/running.md explains each value."""

    system_prompt: Literal["minimal", "workflow", "repository_map"] = "minimal"
    tools: Annotated[tuple[ToolGroup, ...], BeforeValidator(_split_words), AfterValidator(_sort_groups)] = ("shell",)
    edit_format: EditFormat = "none"
    context: Literal["keep_all", "truncate", "summarise"] = "keep_all"
    context_tokens: PositiveInt = 64_000  # Past this many tokens, older turns are dropped or summarised.
    feedback: Literal["none", "test_names", "tracebacks"] = "none"
    retries: NonNegativeInt = 0  # How often a model that stops too early is sent back to work.


class CommandSettings(FrozenModel):
    """The settings of an off-the-shelf agent, such as Codex: a program that is installed and run in the sandbox."""

    pip: Strings = ()
    npm: Strings = ()
    command: str | None = None
    apis: Annotated[tuple[Api, ...], BeforeValidator(_split_words)] = ("openai", "anthropic")
    variables: dict[_VariableName, str] = Field(default_factory=dict)
    scratch: Strings = ()  # These .gitignore patterns match the agent's leftover files, which are not graded.


class HarnessSettings(LoopSettings, CommandSettings):
    """One entry under `harnesses` in `taskmine.yaml`. A harness is the program that drives a model through a task.

    `extends` names another harness to start from. The other keys either adjust taskmine's own agent (`LoopSettings`) or
    describe an off-the-shelf agent (`CommandSettings`). An entry cannot mix the two kinds of key.
    """

    extends: str = "base"  # This is another harness's name, or `file.py:Class`.

    @model_validator(mode="after")
    def _refuse_both_kinds(self) -> "HarnessSettings":
        loop_keys = self.model_fields_set & LoopSettings.model_fields.keys()
        command_keys = self.model_fields_set & CommandSettings.model_fields.keys()
        if loop_keys and command_keys:
            raise ValueError(
                f"`{min(command_keys)}` is for an agent with a loop of its own, which `{min(loop_keys)}` cannot change"
            )
        return self
