"""Finding a harness by name, among the built-in ones or in `taskmine.yaml`, a Python file or an installed package.

To add a built-in harness, add an entry to `CONFIGURABLE_HARNESSES`, or to `FIXED_HARNESSES` if the harness has no
settings. To add an off-the-shelf agent such as Codex, edit `taskmine.agents.command.presets`.
"""

import difflib
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path

from taskmine.agents.agent import Agent, ModelChoice
from taskmine.agents.command.presets import PRESETS
from taskmine.agents.harness import Harness, harness_variant
from taskmine.agents.loop import LoopAgent
from taskmine.agents.reference import NopAgent, OracleAgent
from taskmine.agents.user_harnesses import class_from_file, load_harness
from taskmine.core.agent_settings import CommandSettings, HarnessSettings, LoopSettings
from taskmine.core.errors import InputError

ENTRY_POINT_GROUP = "taskmine.harnesses"

# A harness is either a class for the built-in loop, or the settings of a program that has a loop of its own.
HarnessDefinition = type[Harness] | CommandSettings


def _make_blind_agent(model: ModelChoice | None) -> Agent:
    from taskmine.agents.blind import BlindAgent  # It loads a parser, which other runs need not wait for.

    return BlindAgent(_require_model("blind", model))


# `taskmine.yaml` may extend or redefine these.
CONFIGURABLE_HARNESSES: dict[str, HarnessDefinition] = {
    "base": harness_variant(Harness, "base", LoopSettings()),
    "with_search": harness_variant(Harness, "with_search", LoopSettings(tools=("search", "shell"))),
    "patch_edit": harness_variant(Harness, "patch_edit", LoopSettings(edit_format="patch")),
    **PRESETS,
}
# These have no settings. Each is a function from the run's model, if it has one, to the agent.
FIXED_HARNESSES: dict[str, Callable[[ModelChoice | None], Agent]] = {
    "oracle": lambda model: OracleAgent(),
    "nop": lambda model: NopAgent(),
    "blind": _make_blind_agent,
}


def find_agent(
    harness: str | type[Harness],
    configured: Mapping[str, HarnessSettings],
    taskset_root: Path,
    model: ModelChoice | None,
) -> Agent:
    """Look up `harness`, and return an agent that runs `model` in that harness.

    `harness` is a name, a `FILE.py:Class` string, or a Harness subclass. `configured` holds the harnesses that
    `taskmine.yaml` defines, whose file paths are relative to `taskset_root`. Raise InputError if the harness is unknown
    or wrongly defined, or if it needs a model and `model` is None.
    """
    reserved_names = configured.keys() & FIXED_HARNESSES.keys()
    if reserved_names:
        raise InputError(
            f"`{min(reserved_names)}` is a built-in harness that has no settings; give yours another name."
        )
    if not isinstance(harness, str):
        harness_class = load_harness(repr(harness), lambda: harness)
        return LoopAgent(harness_class, _require_model(str(harness), model))
    if harness in FIXED_HARNESSES:
        return FIXED_HARNESSES[harness](model)
    definition = _find_definition(harness, configured, Path(), taskset_root)
    if isinstance(definition, CommandSettings):
        from taskmine.agents.command.agent import CommandAgent  # It loads aiohttp, which is slow to import.

        return CommandAgent(harness, definition, _require_model(harness, model))
    return LoopAgent(definition, _require_model(harness, model))


def _require_model(harness: str, model: ModelChoice | None) -> ModelChoice:
    if model is None:
        raise InputError(
            f"The harness {harness} needs a model; pass --model, or try `oracle` and `nop`, which need none."
        )
    return model


def _find_definition(
    name: str, configured: Mapping[str, HarnessSettings], folder: Path, taskset_root: Path
) -> HarnessDefinition:
    """Look up `name`, and return a Harness class or the settings of a command-line agent.

    The search order is `configured` (from `taskmine.yaml`), the built-in harnesses, a `FILE.py[:Class]` path, and the
    entry points of installed packages. Raise InputError if nothing matches.

    A path in `name` is relative to `folder`. A path in `configured` is relative to `taskset_root`.
    """
    if name in configured:
        return _definition_from_settings(name, configured, taskset_root)
    if name in CONFIGURABLE_HARNESSES:
        return CONFIGURABLE_HARNESSES[name]
    stem, extension, rest = name.partition(".py")
    if extension and (not rest or rest.startswith(":")):
        return load_harness(name, lambda: class_from_file(folder / Path(stem + extension).expanduser(), rest[1:]))
    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name in installed.names:
        harness_class = load_harness(name, installed[name].load)
        return harness_variant(harness_class, name, harness_class.design)
    raise _unknown_harness_error(name, [*CONFIGURABLE_HARNESSES, *FIXED_HARNESSES, *configured, *installed.names])


def _definition_from_settings(
    name: str, configured: Mapping[str, HarnessSettings], taskset_root: Path
) -> HarnessDefinition:
    """Build the harness that `taskmine.yaml` defines under `name`.

    Start from the harness that the entry's `extends` key names, and apply the entry's settings on top. Without
    `extends`, a command-line agent starts from any built-in settings for `name`, such as those for "codex".

    Raise InputError if the entry gives command-line settings to a Harness class, or the other way round.
    """
    settings = configured[name]
    overrides = {key: getattr(settings, key) for key in settings.model_fields_set - {"extends"}}
    is_command = any(key in CommandSettings.model_fields for key in overrides)
    base: HarnessDefinition
    if is_command and "extends" not in settings.model_fields_set:
        base = PRESETS.get(name, CommandSettings())
    else:
        # Leaving this entry out lets it extend the built-in harness of the same name, and rules out `extends` loops.
        others = {key: value for key, value in configured.items() if key != name}
        base = _find_definition(settings.extends, others, taskset_root, taskset_root)
    if overrides and is_command != isinstance(base, CommandSettings):
        raise InputError(
            f"The harness {name} sets `{min(overrides)}`, which {settings.extends} does not have; remove it."
        )
    if isinstance(base, CommandSettings):
        return base.model_copy(update=overrides)
    return harness_variant(base, name, base.design.model_copy(update=overrides))


def _unknown_harness_error(name: str, known_names: list[str]) -> InputError:
    similar = difflib.get_close_matches(name, known_names, n=1)
    if similar:
        return InputError(f"There is no harness called {name!r}; did you mean {similar[0]}?")
    return InputError(f"There is no harness called {name!r}; choose from {', '.join(known_names)}.")
