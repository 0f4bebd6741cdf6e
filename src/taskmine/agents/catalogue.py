"""Finding a harness by name: in `taskmine.yaml`, built in, in a user's file, or through an entry point."""

import difflib
import importlib.util
import sys
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path

from taskmine.agents.agent import Agent, ModelChoice, ReferenceAgent
from taskmine.agents.command.presets import PRESETS
from taskmine.agents.harness import Harness
from taskmine.agents.loop import LoopAgent
from taskmine.core.agent_settings import CommandSettings, HarnessSettings, LoopSettings
from taskmine.core.cache import digest
from taskmine.core.errors import InputError, one_line

ENTRY_POINTS = "taskmine.harnesses"
_DESIGNS = {
    "base": LoopSettings(),
    "with_search": LoopSettings(tools=("search", "shell")),
    "patch_edit": LoopSettings(edit_format="patch"),
}
_OWN_KIND = ("oracle", "nop", "blind")


def _variant(kind: type[Harness], name: str, design: LoopSettings) -> type[Harness]:
    return type(kind.__name__, (kind,), {"name": name, "design": design, "__module__": __name__})


def _loaded(where: str, load: Callable[[], object]) -> type[Harness]:
    try:
        found = load()
    except Exception as error:
        raise InputError(f"The harness {where} cannot be loaded ({one_line(repr(error))}); correct it.") from None
    if not (isinstance(found, type) and issubclass(found, Harness)):
        raise InputError(f"{where} is not one subclass of taskmine.Harness; name one as FILE.py:Class.")
    return found if "name" in vars(found) else _variant(found, found.__name__, found.design)


def _from_file(path: Path, name: str) -> object:
    spec = importlib.util.spec_from_file_location(f"harness_{digest(str(path.resolve()))}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # which leaves no bytecode in a task set
    own = [
        v for v in vars(module).values() if isinstance(v, type) and issubclass(v, Harness) and v.__module__ == spec.name
    ]
    return getattr(module, name) if name else own[0] if len(own) == 1 else None


def _find(
    name: str, defined: Mapping[str, HarnessSettings], folder: Path, home: Path
) -> type[Harness] | CommandSettings:
    """Files are looked for from `folder`, and those that the settings name from `home`."""
    if settings := defined.get(name):
        given = {key: getattr(settings, key) for key in settings.model_fields_set - {"extends"}}
        is_command = bool(given.keys() & CommandSettings.model_fields.keys())
        others = {key: value for key, value in defined.items() if key != name}
        stands_alone = is_command and "extends" not in settings.model_fields_set
        base = PRESETS.get(name, CommandSettings()) if stands_alone else _find(settings.extends, others, home, home)
        if given and is_command != isinstance(base, CommandSettings):
            raise InputError(
                f"The harness {name} sets `{min(given)}`, which {settings.extends} does not have; remove it."
            )
        if isinstance(base, CommandSettings):
            return base.model_copy(update=given)
        return _variant(base, name, base.design.model_copy(update=given))
    if name in _DESIGNS:
        return _variant(Harness, name, _DESIGNS[name])
    if name in PRESETS:
        return PRESETS[name]
    path, dot, kind = name.partition(".py")
    if dot and kind[:1] in ("", ":"):
        return _loaded(name, lambda: _from_file(folder / Path(path + dot).expanduser(), kind[1:]))
    shipped = entry_points(group=ENTRY_POINTS)
    if name in shipped.names:
        found = _loaded(name, shipped[name].load)
        return _variant(found, name, found.design)
    known = [*_DESIGNS, *PRESETS, *_OWN_KIND, *defined, *shipped.names]
    near = difflib.get_close_matches(name, known, n=1)
    raise InputError(
        f"There is no harness called {name!r}; "
        + (f"did you mean {near[0]}?" if near else f"choose from {', '.join(known)}.")
    )


def find_agent(
    wanted: str | type[Harness], defined: Mapping[str, HarnessSettings], home: Path, model: ModelChoice | None
) -> Agent:
    if reserved := defined.keys() & set(_OWN_KIND):
        raise InputError(f"`{min(reserved)}` is a built-in harness that has no settings; give yours another name.")
    if wanted in ("oracle", "nop"):
        return ReferenceAgent(str(wanted))
    if not isinstance(wanted, str):
        found: type[Harness] | CommandSettings | None = _loaded(repr(wanted), lambda: wanted)
    else:
        found = None if wanted == "blind" else _find(wanted, defined, Path(), home)
    if not model:
        raise InputError(
            f"The harness {wanted} needs a model; pass --model, or try `oracle` and `nop`, which need none."
        )
    if isinstance(found, CommandSettings):
        from taskmine.agents.command.agent import CommandAgent

        return CommandAgent(str(wanted), found, model)
    if found:
        return LoopAgent(found, model)
    from taskmine.agents.blind import BlindAgent

    return BlindAgent(model)
