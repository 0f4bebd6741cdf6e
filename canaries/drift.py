"""The audit's `drift` check: noticing that a provider has put another model behind the same name."""

from collections import defaultdict
from collections.abc import Sequence

from taskmine.canaries.findings import Finding
from taskmine.tasks.records.episodes import Episode


def check_drift(episodes: Sequence[Episode], since: str) -> Finding:
    """Run the audit's `drift` check, which fails if a provider swapped the model behind a name.

    Each attempt in `episodes` records the model ids that the provider reported. One name should always give one id.

    `since` is an ISO time. The check compares a model's attempts since then, plus the last attempt before then. If a
    model has no attempt since then, all its attempts are compared.
    """
    episodes_by_model = defaultdict(list)
    for episode in sorted(episodes, key=lambda episode: episode.started):
        if episode.model_ids:
            episodes_by_model[episode.setup.model].append(episode)

    changes = []
    for model, model_episodes in episodes_by_model.items():
        change = _describe_change(_episodes_to_watch(model_episodes, since))
        if change:
            changes.append(f"{model} {change}.")

    if changes:
        return Finding(name="drift", status="failed", reason=f"{' '.join(changes)} Do not pool those results.")
    if all(len(model_episodes) < 2 for model_episodes in episodes_by_model.values()):
        return Finding(name="drift", status="not_run", reason="No model has two episodes whose replies name it.")
    return Finding(name="drift", status="passed", reason="Each model's replies gave one id throughout.")


def _episodes_to_watch(episodes: Sequence[Episode], since: str) -> Sequence[Episode]:
    """Return the attempts that started at or after the ISO time `since`, preceded by the last earlier attempt.

    If no attempt is that recent, all of them are returned. `episodes` must be sorted by start time.
    """
    older_count = sum(episode.started < since for episode in episodes)
    if 0 < older_count < len(episodes):
        return episodes[older_count - 1 :]
    return episodes


def _describe_change(episodes: Sequence[Episode]) -> str | None:
    """Return a phrase that says how the model id reported by the provider changed during these attempts.

    An example is "answered as m-1, then m-2, across runs". Return None if the id never changed.
    """
    model_ids: list[str] = []
    ids_by_run: defaultdict[str, set[str]] = defaultdict(set)
    for episode in episodes:
        model_ids.extend(episode.model_ids)
        ids_by_run[episode.run].update(episode.model_ids)
    distinct_ids = list(dict.fromkeys(model_ids))
    if len(distinct_ids) < 2:
        return None
    mixed_runs = [run for run, ids in ids_by_run.items() if len(ids) > 1]
    when = f"within run {mixed_runs[0]}" if mixed_runs else "across runs"
    return f"answered as {', then '.join(distinct_ids)}, {when}"
