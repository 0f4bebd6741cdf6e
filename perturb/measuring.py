"""How much of a task its twin changed."""

import re
from collections import Counter
from collections.abc import Collection

from perturb.analysis.codebase import Unit
from perturb.analysis.freezing import CONVENTIONAL
from perturb.planning import Plan, Planner
from sandbox.tree import Tree
from tasks.soundness.gathering import statements
from tasks.twins.record import Measures, Share
from tasks.validation.change import Change


def solution_lines(change: Change) -> list[str]:
    """The statements that a fix adds or, if it adds none, removes."""
    old, new = (
        Counter(line for path in change.source_paths for line in statements(path, tree.get(path)))
        for tree in (change.start, change.fix)
    )
    return list(new - old or old - new)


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
    units, lines = planner.code.units, solution_lines(change)
    names, occurrences = _shares(planner, plan, units)
    return Measures(
        names=names,
        source_names=_shares(planner, plan, [unit for unit in units if change.classify(unit.path) == "source"])[0],
        occurrences=occurrences,
        solution_lines=Share(changed=len(set(lines) - set(solution_lines(twin))), of=len(lines)),
        packages=planner.packages,
        leftovers=_leftovers(planner.packages, twin.start, prompt),
        modules_regrouped=len(plan.regrouped),
    )
