"""One episode: an agent's attempt in one sandbox, and its grade in another."""

import traceback
from datetime import datetime, timezone
from importlib.metadata import version

from taskmine.agents.agent import AgentTask, Assignment, Attempt
from taskmine.agents.meter import Meter, RunBudget, Stopped
from taskmine.agents.trace import Trace
from taskmine.core.agent_settings import Price
from taskmine.core.atomic import write_file
from taskmine.core.cache import write_log
from taskmine.core.errors import InputError, MachineryError, one_line
from taskmine.core.patches import make_patch
from taskmine.core.tree import Tree
from taskmine.runs.schedule import PlannedEpisode, setup_of
from taskmine.tasks.grader import Grade
from taskmine.tasks.records.episodes import Episode, Purpose, RunFolder
from taskmine.tasks.records.task import task_digest

TRIES = 3  # for an error of ours, in the attempt or in grading it


def _open_trace(job: PlannedEpisode, folder: RunFolder) -> Trace:
    stored, setup = job.stored, setup_of(job.agent)
    agent = {"name": setup.harness, "version": setup.harness_digest or version("taskmine"), "model_name": setup.model}
    facts = {
        "task": stored.task.id,
        "task_digest": task_digest(stored.folder),
        "task_version": stored.version,
        "harness_digest": setup.harness_digest,
        "environment": stored.task.environment,
        "variables": setup.variables,
        "budget": job.budget.model_dump(),
    }
    return Trace(folder.trace(job.id), job.id, agent, facts)


def _attempt(job: PlannedEpisode, assignment: Assignment) -> Attempt:
    try:
        return job.agent.attempt(assignment)
    except MachineryError as error:
        detail = str(error)
    except (InputError, Stopped):
        raise
    except Exception as error:  # most likely in a user's own harness
        detail = f"The harness failed ({one_line(repr(error))}); see {write_log('harness', traceback.format_exc())}."
    return Attempt(None, "error", "error", detail)


def _graded(problem: AgentTask, tree: Tree) -> Grade:
    """The same work is graded again: a new attempt would give a second chance to whatever upsets the grader."""
    for _ in range(TRIES):
        try:
            grade = problem.grader.grade(tree)
        except MachineryError as error:
            grade = Grade(task=problem.stored.task.id, passed=None, verdict="error", detail=str(error))
        if grade.passed is not None:
            break
    return grade


def play(
    job: PlannedEpisode,
    problem: AgentTask,
    folder: RunFolder,
    run_budget: RunBudget,
    price: Price | None,
    purpose: Purpose,
) -> Episode:
    """Raises Stopped if the run ends first."""
    for _ in range(TRIES):
        if run_budget.is_empty:
            raise Stopped
        started = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        meter, trace = Meter(job.budget, run_budget, price), _open_trace(job, folder)
        attempt = _attempt(job, Assignment(problem, meter, trace))
        if attempt.ended != "error":
            break
    seconds, task = meter.seconds, job.stored.task
    patch = b"" if attempt.tree is None else make_patch(problem.stored.start, attempt.tree)
    write_file(folder.patch(job.id), patch)
    grade = None if attempt.tree is None else _graded(problem, attempt.tree)
    if run_budget.closed.is_set():  # its sandbox may have been closed under it
        raise Stopped
    episode = Episode(
        id=job.id,
        run=job.run,
        purpose=purpose,
        task=task.id,
        task_version=job.stored.version,
        twin_of=task.twin_of,
        setup=setup_of(job.agent),
        budget=job.budget,
        repeat=job.repeat,
        started=started,
        ended=attempt.ended,
        passed=grade.passed if grade else None if attempt.ended == "error" else False,
        verdict=grade.verdict if grade else attempt.verdict,
        tampered=bool(grade and grade.tampered),
        detail=one_line(grade.detail if grade and grade.passed is None else attempt.detail, 600),
        turns=meter.turns,
        seconds=round(seconds, 3),
        usage=meter.usage,
        model_ids=tuple(meter.model_ids),
        conditions=grade and grade.conditions,
    )
    outcome = episode.model_dump(include={"ended", "passed", "verdict", "detail", "seconds"})
    trace.finish(episode.usage, **outcome, patch=patch.decode(errors="replace"), grade=grade and grade.model_dump())
    return episode
