"""The checks that only advise: tasks solved blind, a model that changed, and tasks that tell no harness apart."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from taskmine.canaries.findings import Finding
from taskmine.tasks.records.episodes import Episode

_ENOUGH_EPISODES = 5


def blind(episodes: Sequence[Episode], tasks: Collection[str]) -> Finding:
    solved = {episode.task: episode.setup.model for episode in episodes if episode.passed}
    applied = {episode.task for episode in episodes if episode.verdict != "did_not_apply"}
    reason = f"{len(solved)} of {len(tasks)} tasks were solved from the prompt alone."
    if unknown := len(tasks) - len(applied):
        reason += f" {unknown} had no answer that could be applied, which says nothing of them."
    return Finding(
        name="blind",
        status="failed" if solved else "inconclusive" if unknown else "passed",
        reason=reason,
        advice={task: f"Retire it: {model} solves it without the repository." for task, model in solved.items()},
        examined=tuple(sorted(applied)),
        figures={"solved": len(solved), "applied": len(applied)},
    )


def drift(episodes: Sequence[Episode], since: str) -> Finding:
    """A change is told until a whole period has passed without one."""
    by_model = defaultdict(list)
    for episode in sorted((episode for episode in episodes if episode.model_ids), key=lambda e: e.started):
        by_model[episode.setup.model].append(episode)
    changes = []
    for model, own in by_model.items():
        older = sum(episode.started < since for episode in own)
        watched, by_run = own[older - 1 :] if 0 < older < len(own) else own, defaultdict[str, set[str]](set)
        for episode in watched:
            by_run[episode.run].update(episode.model_ids)
        if len(ids := dict.fromkeys(name for episode in watched for name in episode.model_ids)) > 1:
            mixed = [run for run, names in by_run.items() if len(names) > 1]
            changes.append(
                f"{model} answered as {', then '.join(ids)}, {f'within run {mixed[0]}' if mixed else 'across runs'}."
            )
    if changes:
        return Finding(name="drift", status="failed", reason=f"{' '.join(changes)} Do not pool those results.")
    if not any(own[1:] for own in by_model.values()):
        return Finding(name="drift", status="not_run", reason="No model has two episodes whose replies name it.")
    return Finding(name="drift", status="passed", reason="Each model's replies gave one id throughout.")


def saturation(episodes: Sequence[Episode], since: str) -> Finding:
    by_task = defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: episode.started):
        by_task[episode.task].append(episode)
    advice, examined = {}, []
    for task, own in sorted(by_task.items()):
        recent = [episode for episode in own if episode.started >= since]
        examined += [task] * (len(own) >= _ENOUGH_EPISODES)
        if len(recent) >= _ENOUGH_EPISODES and all(episode.passed for episode in recent):
            own = recent
        if len(own) >= _ENOUGH_EPISODES and len({episode.passed for episode in own}) == 1:
            kind = "Too easy: every one of" if own[0].passed else "Check that it is fair: none of"
            advice[task] = f"{kind} {len(own)} episodes solves it."
    if not examined:
        reason = f"No task has {_ENOUGH_EPISODES} episodes yet."
        return Finding(name="saturation", status="inconclusive" if episodes else "not_run", reason=reason)
    easy = sum(text.startswith("Too easy") for text in advice.values())
    return Finding(
        name="saturation",
        status="failed" if advice else "passed",
        reason=f"Of {len(examined)} tasks run often enough, {easy} are always solved, {len(advice) - easy} never.",
        advice=advice,
        examined=tuple(examined),
        figures={"always": easy, "never": len(advice) - easy},
    )
