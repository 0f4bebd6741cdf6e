"""Measure `taskmine audit`, which looks for signs that a model was trained on the tasks.

A seeded simulation shows how often the audit raises a false alarm, and how often it detects a model that has memorised
tasks. A second benchmark times its search through a gigabyte of agents' traces.
"""

import json
import random
import resource
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import click

from taskmine.canaries.probe import probe_model
from taskmine.canaries.registry import Canary, mint_canary
from taskmine.canaries.scan import find_unprompted_canaries, scan_traces
from taskmine.canaries.twin_gap import check_twin_gap
from taskmine.tasks.records.episodes import AgentSetup, Episode

TRIALS = 1000
REPEATS = 3
# This is the chance that one grading of a sound task fails by luck.
FLAKINESS = 0.01
_EPISODE = Episode(
    id="e",
    run="r",
    task="t",
    task_version="1",
    setup=AgentSetup(harness="base", model="m"),
    repeat=1,
    started="",
    ended="finished",
    passed=True,
    verdict="",
)
_generator = random.Random(1)


class _SimulatedRun(NamedTuple):
    """A simulated model's attempts at tasks and at their twins.

    `true_gap` is the average of P(solving the original) - P(solving the twin) over the tasks.
    """

    episodes: list[Episode]
    true_gap: float


def _random_reply(_question: str = "") -> str:
    """Return 500 random hexadecimal digits, to stand for a model's reply.

    An audit searches replies for certain random strings (canaries). Hexadecimal noise is the likeliest reply to match
    one by chance.
    """
    return _generator.randbytes(250).hex()


def _pass_chance(ease: float) -> float:
    """Return a random probability that a model solves a task. `ease` is the task's log-odds of being solved.

    Each call adds fresh noise to `ease`, so a task and its twin get different probabilities.
    """
    return float(1 / (1 + 2.718 ** -(ease + _generator.gauss(0, 0.5))))


def _attempts(chance: float, task: str, twin_of: str | None = None) -> list[Episode]:
    """Return REPEATS simulated attempts at `task`, each of which passes with the probability `chance`.

    If the task is a twin, `twin_of` is the id of its original.
    """
    outcomes = [_generator.random() < chance for _ in range(REPEATS)]
    return [_EPISODE.model_copy(update={"task": task, "twin_of": twin_of, "passed": passed}) for passed in outcomes]


def _simulate_run(task_count: int, memorised_share: float) -> _SimulatedRun:
    """Simulate a model's attempts at `task_count` tasks and at their twins.

    The model has memorised about `memorised_share` of the original tasks. It always solves those, but gains nothing on
    their twins.
    """
    episodes = []
    gaps = []
    for number in range(task_count):
        ease = _generator.gauss(0, 2.5)
        original_chance = _pass_chance(ease)
        twin_chance = _pass_chance(ease)
        if _generator.random() < memorised_share:
            original_chance = 1
        gaps.append(original_chance - twin_chance)
        episodes += _attempts(original_chance, str(number))
        episodes += _attempts(twin_chance, "twin", twin_of=str(number))
    return _SimulatedRun(episodes, fmean(gaps))


def _twin_gap_is_found(run: _SimulatedRun) -> bool:
    finding = check_twin_gap(run.episodes)
    return finding is not None and finding.is_alarm


def _clean_audit_raises_alarm(task_count: int, canaries: Sequence[Canary]) -> bool:
    """Simulate the audit of a task set that has not leaked, and tell whether any check raises a false alarm."""
    # The self-check grades each task and each twin, and fails only if a grading fails twice running.
    self_check_fails = any(_generator.random() < FLAKINESS**2 for _ in range(2 * task_count))
    steps = [{"source": "agent", "message": _random_reply()} for _ in range(5)]
    if self_check_fails or find_unprompted_canaries(steps, canaries):
        return True
    if probe_model(_random_reply, canaries).is_alarm:
        return True
    return _twin_gap_is_found(_simulate_run(task_count, memorised_share=0))


def _write_traces(folder: Path, megabytes: int, canary: Canary) -> list[Path]:
    """Fill `folder` with about `megabytes` of made-up agent traces, and return their paths.

    The text comes from the standard library's source. The 101st trace also holds `canary`, a random string that an
    audit should find.
    """
    standard_library = Path(random.__file__).parent
    texts = [path.read_text(errors="replace")[:16_000] for path in sorted(standard_library.glob("*.py"))]
    paths: list[Path] = []
    size = 0
    while size < megabytes * 10**6:
        steps = [{"source": "agent", "message": text} for text in _generator.sample(texts, 30)]
        if len(paths) == 100:
            steps.append({"source": "agent", "message": canary.text})
        path = folder / f"{len(paths)}.json"
        size += path.write_text(json.dumps({"steps": steps}))
        paths.append(path)
    return paths


@click.group()
def main() -> None:
    """Run a benchmark of `taskmine audit`."""


@main.command()
def alarms() -> None:
    """Simulate audits, and print how often they raise a false alarm and how often they detect memorised tasks."""
    canaries = [mint_canary() for _ in range(3)]
    for task_count in (10, 30, 100):
        alarm_rate = fmean(_clean_audit_raises_alarm(task_count, canaries) for _ in range(TRIALS))
        print(f"A clean set of {task_count} tasks: {alarm_rate:.1%} of {TRIALS} audits raise an alarm.")
    for memorised_share in (0.3, 0.4, 0.5, 0.6):
        runs = [_simulate_run(30, memorised_share) for _ in range(TRIALS)]
        gap = fmean(run.true_gap for run in runs)
        power = fmean(_twin_gap_is_found(run) for run in runs)
        print(f"30 tasks, {memorised_share:.0%} memorised, a gap of {100 * gap:.0f} points: found in {power:.0%}.")


@main.command()
@click.option("--megabytes", default=1000)
def scan(megabytes: int) -> None:
    """Print the time and memory that an audit needs to search agents' traces for canaries (planted random strings).

    For comparison, the time to parse the traces without searching is printed too.
    """
    canaries = [mint_canary() for _ in range(5)]
    with tempfile.TemporaryDirectory() as folder:
        paths = _write_traces(Path(folder), megabytes, canaries[0])
        gigabytes = sum(path.stat().st_size for path in paths) / 1e9

        started = time.perf_counter()
        finding = scan_traces(paths, canaries)
        scan_seconds = time.perf_counter() - started

        started = time.perf_counter()
        for path in paths:
            json.loads(path.read_bytes())
        parse_seconds = time.perf_counter() - started

    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{gigabytes:.2f} GB in {len(paths)} traces: {scan_seconds:.1f} s, {peak_megabytes} MB. {finding.reason}")
    print(f"Only parsing them takes {parse_seconds:.1f} s.")


if __name__ == "__main__":
    main()
