"""Converting Harbor's record of one attempt (a trial) into taskmine's record of that attempt (an episode)."""

import re
from datetime import timezone

from taskmine.core.agent_settings import Budget
from taskmine.core.cache import digest
from taskmine.core.patches import make_patch
from taskmine.core.tree import File, is_safe
from taskmine.formats.carried.files import unpack
from taskmine.formats.harbor_trials import HarborResult, HarborTrial, HarborUsage
from taskmine.formats.manifest import ExportedTask
from taskmine.tasks.records.episodes import AgentSetup, Ending, Episode, Usage
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.rules.overlay import overlay

_NO_TURN_LIMIT = 1_000_000
# With these exceptions the attempt itself hit a limit. Any other exception says nothing about the attempt.
_ENDING_BY_EXCEPTION: dict[str, Ending] = {
    "AgentTimeoutError": "time",
    "ContextLengthExceededError": "context",
    "ContextWindowExceededError": "context",
    "OutputLengthExceededError": "tokens",
    "OutputTokenExceededError": "tokens",
}


def episode_id_of(trial: HarborTrial) -> str:
    """Return the id under which a Harbor trial (one attempt at one task) is recorded in taskmine.

    It is the trial's name, cut to 100 characters, with `-` for each character that is unsafe in a file name.
    """
    return re.sub(r"[^A-Za-z0-9._-]", "-", trial.result.trial_name)[:100]


def agent_setup_of(result: HarborResult) -> AgentSetup:
    """Return the harness, model and settings that a Harbor result was produced with.

    A report groups together the attempts for which all of these are equal.
    """
    agent = result.agent_info
    variables = {"runner": "harbor", "version": agent.version or "unknown"}
    options = result.config.agent.model_dump(
        include={"import_path", "options", "skills", "mcp_servers"}, exclude_defaults=True
    )
    options |= result.config.model_dump(
        include={"extra_instructions", "extra_instruction_paths"}, exclude_defaults=True
    )
    if options:
        variables["options"] = digest(options)[:8]  # Only a digest is kept, since the options may hold an API key.
    model = None
    if agent.model_info:
        model = "/".join(filter(None, (agent.model_info.provider, agent.model_info.name)))
    return AgentSetup(harness=agent.name, model=model, variables=variables)


def episode_of(trial: HarborTrial, exported: ExportedTask, run: str, repeat: int) -> Episode:
    """Convert a Harbor trial into an episode, taskmine's record of one attempt at one task.

    `exported` identifies the task, `run` names the run that the episode joins, and `repeat` says which attempt at that
    task this is. If the trial does not count as an attempt, for instance because it was never graded, the episode's
    verdict is `error`.
    """
    result = trial.result
    usage = result.agent_result or HarborUsage()
    error = _why_no_attempt(trial)
    return Episode(
        id=episode_id_of(trial),
        run=run,
        task=exported.task,
        task_version=exported.version,
        twin_of=exported.twin_of,
        setup=agent_setup_of(result),
        budget=_budget_of(result, exported),
        repeat=repeat,
        started=result.started_at.astimezone(timezone.utc).isoformat(timespec="seconds"),
        ended="error" if error else _ending_of(result),
        passed=None if error else result.reward == 1,
        verdict="error" if error else _verdict_of(trial),
        tampered=bool(trial.grade and trial.grade.tampered),
        detail=error,
        seconds=result.seconds,
        usage=Usage(
            input_tokens=usage.n_input_tokens,
            cached_tokens=usage.n_cache_tokens,
            output_tokens=usage.n_output_tokens,
            cost=usage.cost_usd,
        ),
    )


def patch_of(trial: HarborTrial, stored: StoredTask) -> bytes | None:
    """Return the changes that the agent made in a Harbor trial, as a patch against the task's start.

    Return None if the trial has no grade, if the task has changed since it was exported, or if the trial's file of
    changes was not kept.
    """
    if not trial.grade or trial.grade.exported.version != stored.version:
        return None
    changes = trial.read_changes()
    if changes is None:
        return None
    if not changes:
        return b""
    written = {path: File.of(file.data, file.mode) for path, file in unpack(changes).items() if is_safe(path)}
    return make_patch(stored.start, overlay(stored.start, written, delete=changes))


def _why_no_attempt(trial: HarborTrial) -> str:
    """Return why a Harbor trial cannot be counted as a pass or a failure, or an empty string if it can.

    If Harbor recorded an exception, only its type is named, since its message may hold an API key.
    """
    result = trial.result
    if result.exception_info and result.exception_info.exception_type not in _ENDING_BY_EXCEPTION:
        return f"Harbor recorded {result.exception_info.exception_type}."
    if trial.oracle_failed:
        return "The solution's script failed."
    if result.reward is None:
        return "It was not verified."
    if result.reward not in (0, 1):
        return f"Our verifier gives no reward of {result.reward}."
    return ""


def _ending_of(result: HarborResult) -> Ending:
    """Return why the agent stopped: "finished", or the limit that the agent hit ("time", "context" or "tokens").

    Raises KeyError if Harbor recorded an exception that stands for none of those limits.
    """
    if result.exception_info:
        return _ENDING_BY_EXCEPTION[result.exception_info.exception_type]
    return "finished"


def _verdict_of(trial: HarborTrial) -> str:
    if trial.grade:
        return trial.grade.verdict
    return "passed" if trial.result.reward else "failed"


def _budget_of(result: HarborResult, exported: ExportedTask) -> Budget:
    """Return the limits on time and turns that Harbor really gave the agent.

    The time limit comes from the exported task, but Harbor's settings can override, cap and multiply that limit. The
    turn limit is the agent's `max_turns` option, or a million by default.
    """
    config = result.config
    seconds = config.agent.override_timeout_sec or exported.wall_seconds
    if config.agent.max_timeout_sec:
        seconds = min(seconds, config.agent.max_timeout_sec)
    if config.agent_timeout_multiplier is None:
        seconds *= config.timeout_multiplier
    else:
        seconds *= config.agent_timeout_multiplier
    max_turns = _NO_TURN_LIMIT
    given_turns = str(config.agent.options.get("max_turns"))
    if given_turns.isdecimal() and int(given_turns) > 0:
        max_turns = int(given_turns)
    return Budget(max_turns=max_turns, wall_seconds=max(round(seconds), 1))
