"""How much of a task its twin changed."""

import re
from collections import Counter
from collections.abc import Callable, Collection

from taskmine.core.tree import File, Tree
from taskmine.perturb.analysis.codebase import Unit, is_python
from taskmine.perturb.analysis.freezing import CONVENTIONAL
from taskmine.perturb.analysis.reading import outline
from taskmine.perturb.planning import Plan, Planner
from taskmine.prompts.evidence import statements
from taskmine.tasks.changes.change import Change
from taskmine.tasks.twins.record import Measures, Share


def _code_lines(path: str, file: File | None) -> list[str]:
    if not file or not is_python(path, file):
        return statements(path, file)
    data = bytearray(file.read())
    for start, end, kind, _ in sorted(outline(file, False).texts, reverse=True):
        if kind == "prose":
            del data[start:end]
    return [line for line in (raw.strip(" \t#\"'") for raw in data.decode(errors="replace").splitlines()) if line]


def solution_lines(change: Change, lines_of: Callable[[str, File | None], list[str]] = statements) -> list[str]:
    """Those that a fix adds or, if it adds none, removes."""
    old, new = (
        Counter(line for path in change.source_paths for line in lines_of(path, tree.get(path)))
        for tree in (change.start, change.fix)
    )
    return list(new - old or old - new)


def _changed_lines(change: Change, twin: Change, lines_of: Callable[[str, File | None], list[str]]) -> Share:
    lines = solution_lines(change, lines_of)
    return Share(changed=len(set(lines) - set(solution_lines(twin, lines_of))), of=len(lines))


def _shares(planner: Planner, plan: Plan, units: list[Unit]) -> tuple[Share, Share]:
    """Of names, and of their occurrences. A spelling that is frozen in one use and renamed in another counts twice."""
    uses = Counter[object]()
    for unit in {unit.path: unit for unit in units}.values():
        uses.update({name: len(starts) for name, starts in planner.sites.of[unit].items()})
    defined = {name for unit in units for name in planner.code.defined_in(unit) if uses[name] or name[0] == "module"}
    defined = {(space, name) for space, name in defined if not CONVENTIONAL.fullmatch(name)}
    renamed = {(space, name) for space, name in defined if plan.renaming.names[space][name] != name}
    changed, kept = (len({name for _, name in names}) for names in (renamed, defined - renamed))
    used, all_used = (sum(uses[name] for name in names) for names in (renamed, defined))
    return Share(changed=changed, of=changed + kept), Share(changed=used, of=all_used)


def _leftovers(packages: Collection[str], snapshot: Tree, prompt: str) -> int:
    pattern = re.compile(rf"(?i)(?<![a-z0-9])({'|'.join(packages)})(?![a-z0-9])".encode())
    texts = [f"{prompt} {' '.join(snapshot)}".encode(errors="replace"), *(file.read() for file in snapshot.values())]
    return sum(len(pattern.findall(text)) for text in texts if packages and b"\0" not in text[:8000])


def measure(planner: Planner, plan: Plan, change: Change, twin: Change, prompt: str) -> Measures:
    units = planner.code.units
    names, occurrences = _shares(planner, plan, units)
    return Measures(
        names=names,
        source_names=_shares(planner, plan, [unit for unit in units if change.classify(unit.path) == "source"])[0],
        occurrences=occurrences,
        solution_lines=_changed_lines(change, twin, _code_lines),
        solution_statements=_changed_lines(change, twin, statements),
        packages=planner.packages,
        leftovers=_leftovers(planner.packages, twin.start, prompt),
        modules_regrouped=len(plan.regrouped),
    )
