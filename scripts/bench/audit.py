"""The audit's false alarms and its power, in a seeded simulation, and its scan of a gigabyte of traces."""

import json
import random
import resource
import sys
import tempfile
import time
from pathlib import Path

import click

from taskmine.canaries.probe import probe
from taskmine.canaries.registry import mint
from taskmine.canaries.scan import scan, unprompted
from taskmine.canaries.twin_gap import twin_gap
from taskmine.tasks.records.episodes import AgentSetup, Episode

REPEATS, FLAKY = 3, 0.01  # a grading of a sound task fails once in a hundred
_TEMPLATE = Episode(
    id="e", run="r", task="t", task_version="1", setup=AgentSetup(harness="base", model="m"), repeat=1, started="",
    ended="finished", passed=True, verdict="",
)  # fmt: skip
dice = random.Random(1)


def _noise(_: str = "") -> str:
    return dice.randbytes(250).hex()


def _episodes(tasks: int, memorised: float) -> tuple[list[Episode], float]:
    """A memorised original is always solved. Gives the true gap too."""
    episodes, gap = [], 0.0
    for task in range(tasks):
        ease = dice.gauss(0, 2.5)
        chances = [1 / (1 + 2.718 ** -(ease + dice.gauss(0, 0.5))) for _ in range(2)]
        chances[0] = 1 if dice.random() < memorised else chances[0]
        gap += (chances[0] - chances[1]) / tasks
        for chance, names in zip(chances, ({"task": f"{task}"}, {"task": "twin", "twin_of": f"{task}"}), strict=True):
            episodes += [
                _TEMPLATE.model_copy(update={**names, "passed": dice.random() < chance}) for _ in range(REPEATS)
            ]
    return episodes, gap


def _gap_is_found(episodes: list[Episode]) -> bool:
    return bool((finding := twin_gap(episodes)) and finding.is_alarm)


@click.group()
def main() -> None:
    pass


@main.command()
def alarms(trials: int = 1000) -> None:
    canaries = [mint() for _ in range(3)]
    for tasks in (10, 30, 100):
        raised = 0
        for _ in range(trials):
            by_luck = any(dice.random() < FLAKY**2 for _ in range(2 * tasks))
            scanned = any(unprompted([{"source": "agent", "message": _noise()} for _ in range(5)], canaries))
            raised += by_luck or scanned or probe(_noise, canaries).is_alarm or _gap_is_found(_episodes(tasks, 0)[0])
        print(f"A clean set of {tasks} tasks: {raised / trials:.1%} of {trials} audits raise an alarm.")
    for memorised in (0.3, 0.4, 0.5, 0.6):
        drawn = [_episodes(30, memorised) for _ in range(trials)]
        gap, found = sum(gap for _, gap in drawn) / trials, sum(_gap_is_found(e) for e, _ in drawn) / trials
        print(f"30 tasks, {memorised:.0%} memorised, a gap of {100 * gap:.0f} points: found in {found:.0%}.")


@main.command("scan")
@click.option("--megabytes", default=1000)
def scan_traces(megabytes: int) -> None:
    canaries, library = [mint() for _ in range(5)], Path(sys.modules["json"].__path__[0]).parent
    texts = [path.read_text(errors="replace")[:16_000] for path in sorted(library.glob("*.py"))]
    with tempfile.TemporaryDirectory() as folder:
        paths, size = list[Path](), 0
        while size < megabytes * 10**6:
            steps = [{"source": "agent", "message": text} for text in dice.sample(texts, 30)]
            steps += [{"source": "agent", "message": canaries[0].text}] * (len(paths) == 100)
            paths.append(Path(folder, f"{len(paths)}.json"))
            size += paths[-1].write_text(json.dumps({"steps": steps}))
        began = time.perf_counter()
        finding = scan(paths, canaries)
        seconds, began = time.perf_counter() - began, time.perf_counter()
        for path in paths:
            json.loads(path.read_bytes())
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{size / 1e9:.2f} GB in {len(paths)} traces: {seconds:.1f} s, {peak} MB. {finding.reason}")
        print(f"Only parsing them takes {time.perf_counter() - began:.1f} s.")


if __name__ == "__main__":
    main()
