"""Playing one episode: an agent attempts a task in one sandbox, and its work is graded in another."""

import traceback
from dataclasses import dataclass
from importlib.metadata import version

from taskmine.agents.agent import Agent, AgentTask, Assignment, Attempt
from taskmine.agents.meter import Meter, RunBudget, RunStopped
from taskmine.agents.trace import Trace, timestamp
from taskmine.core.agent_settings import Price
from taskmine.core.atomic import write_file
from taskmine.core.cache import write_log
from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.core.patches import make_patch
from taskmine.runs.schedule import PlannedEpisode, setup_of
from taskmine.tasks.grader import Grade
from taskmine.tasks.records.episodes import Episode, Purpose, RunFolder
from taskmine.tasks.records.task import task_digest

_TRIES = 3  # An attempt, or its grading, is tried up to this many times if it ends in an error.


@dataclass(frozen=True)
class _MeteredAttempt:
    """An agent's attempt, with the measurements and the trace that were taken while it worked."""

    attempt: Attempt
    started: str
    seconds: float
    meter: Meter
    trace: Trace


def play_episode(
    planned: PlannedEpisode,
    task: AgentTask,
    folder: RunFolder,
    run_budget: RunBudget,
    price: Price | None,
    purpose: Purpose,
) -> Episode:
    """Let the agent attempt the task, grade the work, and return the record of this attempt (an episode).

    The attempt's patch and trace (the log of messages) are written to `folder`. Tokens are charged to `run_budget` at
    `price`. `purpose` says what the run is for, and is only copied into the record.

    Raise RunStopped if the run is aborted, or if `run_budget` runs out before the agent has finished.
    """
    metered = _run_agent(planned, task, folder, run_budget, price)
    patch = _save_patch(planned, task, metered.attempt, folder)
    grade = _grade_attempt(task, metered.attempt)
    if run_budget.aborted.is_set():
        raise RunStopped  # Aborting closes every sandbox, so the attempt and its grade cannot be trusted.
    episode = _build_record(planned, purpose, metered, grade)
    _finish_trace(metered.trace, episode, patch, grade)
    return episode


def _run_agent(
    planned: PlannedEpisode, task: AgentTask, folder: RunFolder, run_budget: RunBudget, price: Price | None
) -> _MeteredAttempt:
    """Have the agent attempt the task, and return the attempt with its timing, token counts and trace.

    If taskmine, the model's provider or the harness fails, the attempt starts again, for three tries in all. Raise
    RunStopped if the run is aborted or reaches its cap on tokens or cost.
    """
    for _ in range(_TRIES):
        if run_budget.is_spent:
            raise RunStopped
        started = timestamp()
        meter = Meter(planned.budget, run_budget, price)
        trace = _start_trace(planned, folder)
        attempt = _attempt_or_error(planned.agent, Assignment(task, meter, trace))
        if attempt.ended != "error":
            break
    return _MeteredAttempt(attempt, started, meter.seconds, meter, trace)


def _start_trace(planned: PlannedEpisode, folder: RunFolder) -> Trace:
    """Create the trace (the log of messages) for an episode, with a header that names its task, agent and budget."""
    stored = planned.stored
    setup = setup_of(planned.agent)
    agent = {"name": setup.harness, "version": setup.harness_digest or version("taskmine"), "model_name": setup.model}
    facts = {
        "task": stored.task.id,
        "task_digest": task_digest(stored.folder),
        "task_version": stored.version,
        "harness_digest": setup.harness_digest,
        "environment": stored.task.environment,
        "variables": setup.variables,
        "budget": planned.budget.model_dump(),
    }
    return Trace(folder.trace(planned.id), planned.id, agent, facts)


def _attempt_or_error(agent: Agent, assignment: Assignment) -> Attempt:
    """Let the agent make its attempt. If the agent raises an exception, return an Attempt with the verdict "error".

    InputError and RunStopped are raised again instead.
    """
    try:
        return agent.attempt(assignment)
    except MachineryError as error:
        detail = str(error)
    except (InputError, RunStopped):
        raise
    except Exception as error:  # This is most likely a bug in a user's own harness.
        log_path = write_log("harness", traceback.format_exc())
        detail = f"The harness failed ({one_line(repr(error))}); see {log_path}."
    return Attempt(None, ended="error", verdict="error", detail=detail)


def _save_patch(planned: PlannedEpisode, task: AgentTask, attempt: Attempt, folder: RunFolder) -> bytes:
    """Write the attempt's changes to `folder` as a patch, and return the patch.

    The patch is empty if `attempt.tree` is None, as it is after an error.
    """
    patch = b""
    if attempt.tree is not None:
        patch = make_patch(task.stored.start, attempt.tree)
    write_file(folder.patch(planned.id), patch)
    return patch


def _grade_attempt(task: AgentTask, attempt: Attempt) -> Grade | None:
    """Grade the files in `attempt.tree`. Return None if `attempt.tree` is None.

    If the grader itself fails, grade the same files again, for three tries in all. The agent is not run again, because
    an agent could then earn a second chance by breaking the grader.
    """
    if attempt.tree is None:
        return None
    for _ in range(_TRIES):
        try:
            grade = task.grader.grade(attempt.tree)
        except MachineryError as error:
            grade = Grade(task=task.stored.task.id, passed=None, verdict="error", detail=str(error))
        if grade.passed is not None:
            break
    return grade


def _build_record(planned: PlannedEpisode, purpose: Purpose, metered: _MeteredAttempt, grade: Grade | None) -> Episode:
    """Combine an attempt, its measurements and its grade into the `Episode` record that is stored.

    `grade` is None if the attempt produced no files. The episode then counts as failed, unless the attempt ended in an
    error, in which case `passed` is None.
    """
    attempt = metered.attempt
    detail = attempt.detail
    if grade is None:
        passed = None if attempt.ended == "error" else False
        verdict = attempt.verdict
    else:
        passed = grade.passed
        verdict = grade.verdict
        if grade.passed is None:
            detail = grade.detail
    return Episode(
        id=planned.id,
        run=planned.run,
        purpose=purpose,
        task=planned.stored.task.id,
        task_version=planned.stored.version,
        twin_of=planned.stored.task.twin_of,
        setup=setup_of(planned.agent),
        budget=planned.budget,
        repeat=planned.repeat,
        started=metered.started,
        ended=attempt.ended,
        passed=passed,
        verdict=verdict,
        tampered=grade is not None and bool(grade.tampered),
        detail=one_line(detail, 600),
        turns=metered.meter.turns,
        seconds=round(metered.seconds, 3),
        usage=metered.meter.usage,
        model_ids=tuple(metered.meter.model_ids),
        conditions=grade.conditions if grade else None,
    )


def _finish_trace(trace: Trace, episode: Episode, patch: bytes, grade: Grade | None) -> None:
    """Add the episode's outcome, patch and grade to its trace, and save it."""
    trace.finish(
        episode.usage,
        **episode.model_dump(include={"ended", "passed", "verdict", "detail", "seconds"}),
        patch=patch.decode(errors="replace"),
        grade=grade.model_dump() if grade else None,
    )
