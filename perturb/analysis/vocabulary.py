"""The names of other people's code, read from the task's own environment rather than guessed."""

import json
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields

from taskmine.core import cache
from taskmine.core.errors import MachineryError, last_error, one_line
from taskmine.core.resources import read_resource
from taskmine.core.tree import File
from taskmine.languages.running import StagedTree
from taskmine.sandbox.backends import TASK
from taskmine.sandbox.isolation import Sandbox

# Their objects reach code that never imports them.
_ALWAYS = ("builtins", "collections", "datetime", "io", "os", "re", "types", "unittest", "pytest")
_KIND = "vocabulary"


@dataclass
class Words:
    globals: set[str] = field(default_factory=set)
    members: set[str] = field(default_factory=set)
    sought: set[str] = field(default_factory=set)  # attributes that it reads, from anybody's objects
    looked_up: set[str] = field(default_factory=set)  # those that it is prepared not to find
    strings: set[str] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)  # as `function:parameter`
    families: set[str] = field(default_factory=set)  # computed names, such as `clean_{}`
    imports: set[str] = field(default_factory=set)


@dataclass
class Vocabulary:
    everything: Words = field(default_factory=Words)
    frameworks: Words = field(default_factory=Words)  # third-party packages that the source imports, and theirs
    installed: set[str] = field(default_factory=set)
    importers: dict[str, str] = field(default_factory=dict)  # a top-level name, and an installed package importing it


def is_standard(name: str) -> bool:
    return name in sys.stdlib_module_names


def _scan(sandbox: Sandbox, stage: StagedTree, names: Collection[str]) -> dict[str, dict[str, list[str]]]:
    program = read_resource("perturb/inside/scan.py")
    salt = cache.digest(program)
    places = {name: cache.digest(salt, stage.spec.runtime.identity, stage.spec.volumes, name) for name in names}
    keys = {name: cache.recall(f"{_KIND}-keys", place) for name, place in places.items()}
    found = {name: key and cache.recall(_KIND, key) for name, key in keys.items()}
    if due := sorted(name for name in names if found[name] is None):
        known = [path.name for path in (cache.root() / _KIND).glob("*")]
        job = {"names": due, "standard": list(filter(is_standard, due)), "known": known, "salt": salt}
        with sandbox.open(stage.spec) as session:
            session.lay({"io/scan.py": File.of(program), "io/job.json": File.of(json.dumps(job).encode())})
            done = session.run(f"python {TASK}/io/scan.py {TASK}/io/job.json {TASK}/io/answer.json")
            collected = session.collect("io")
        if done.status != 0 or not collected:
            raise MachineryError(f"The environment's names cannot be listed ({one_line(last_error(done.output))}).")
        for name, answer in json.loads(collected.written["io/answer.json"].read()).items():
            if "found" in answer:
                cache.remember(_KIND, answer["key"], answer["found"])
            cache.remember(f"{_KIND}-keys", places[name], answer["key"])
            found[name] = cache.recall(_KIND, answer["key"])
    return found


def _merged(parts: Iterable[dict[str, list[str]]]) -> Words:
    words = Words()
    for part in parts:
        for kind in fields(Words):
            getattr(words, kind.name).update(part.get(kind.name, ()))
    return words


def read_vocabulary(
    sandbox: Sandbox, stage: StagedTree, of_source: set[str], of_tests: set[str], as_values: set[str]
) -> Vocabulary:
    """From the top-level modules that the source and the tests import, some of which they use as objects."""
    direct = {*of_source, *of_tests, *_ALWAYS} - {"antigravity", "this", "__main__"}
    # `_pytest` and `_datetime` hold what `pytest` and `datetime` offer.
    found = _scan(sandbox, stage, {*direct, *(f"_{name}" for name in direct if not name.startswith("_"))})
    frameworks: set[str] = set()
    reached = of_source & direct
    while new := {name for name in reached - frameworks if not is_standard(name)}:
        found |= _scan(sandbox, stage, new - found.keys())
        frameworks |= new
        reached = _merged(found[name] for name in new).imports - {"pytest", "_pytest", "setuptools", "pkg_resources"}
    importers = {top: name for name in sorted(found) if not is_standard(name) for top in found[name].get("imports", ())}
    everything = _merged(found.values())
    everything.members |= _merged(found[name] for name in as_values & found.keys()).globals
    return Vocabulary(everything, _merged(found[name] for name in frameworks), set(filter(found.get, found)), importers)
