"""Episodes on a task set, with the tests' scripted server as the model. It works on a copy of the task set."""

import base64
import io
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Any

import click

import taskmine
from taskmine.api.tasksets import open_taskset
from taskmine.core.archives import write_archive
from taskmine.tasks.records.episodes import RunFolder
from taskmine.tasks.records.task import StoredTask
from tests.support import model_server as scripted

TASKMINE = str(Path(sys.executable).with_name("taskmine"))
_CALLER = """
import http.client, json, statistics, sys, time
link, times = http.client.HTTPConnection(sys.argv[1]), []
for turn in range(50):
    body = json.dumps({"stream": True, "messages": [{"role": "user", "content": f"{n} " * 1000} for n in range(turn)]})
    began = time.perf_counter()
    link.request("POST", "/v1/chat/completions", body.encode())
    link.getresponse().read()
    times.append(1000 * (time.perf_counter() - began))
print(statistics.median(times), max(times))
"""


@contextmanager
def copy_of(taskset: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copytree(taskset, Path(folder, "set"), ignore=shutil.ignore_patterns("results")))


def solver(taskset: Path, solves: Callable[[str], bool]) -> Callable[[dict[str, Any]], object]:
    """Applies the real fix to some tasks, and only looks at the others, through whichever tools it is offered."""
    home = open_taskset(taskset)
    prompts = {json.dumps(taskmine.load_task(name, taskset).prompt.strip())[1:-1]: name for name in home.task_ids()}

    def script(request: dict[str, Any]) -> object:
        whole, turn = json.dumps(request), scripted.turn_of(request)
        name = next(name for prompt, name in prompts.items() if prompt in whole)
        patch, offered = home.task(name).solution.read_text(), json.dumps(request["tools"])
        stored, archive = StoredTask.load(home, name), io.BytesIO()
        write_archive(
            {path: file for path, file in (stored.solution or {}).items() if stored.start.get(path) != file}, archive
        )
        command = (
            f"echo {base64.b64encode(archive.getvalue()).decode()} | base64 -d | tar -xz" if solves(name) else "ls"
        )
        if '"bash"' in offered:
            return scripted.call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if turn else command)
        if turn:
            return scripted.call("search_code", pattern="def ") if turn == 1 and "search_code" in offered else "Done."
        if '"run_shell"' in offered and '"apply_patch"' in offered and solves(name):
            return scripted.call("apply_patch", patch=patch)
        return scripted.call("run_shell" if '"run_shell"' in offered else "exec_command", cmd=command)

    return script


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--harness", "harnesses", multiple=True, default=["base", "with_search", "patch_edit"])
@click.option("--api", "apis", multiple=True, default=["openai", "anthropic"])
@click.option("--tasks", "count", default=4)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder for the results.")
def faults(taskset: Path, harnesses: tuple[str, ...], apis: tuple[str, ...], count: int, keep: Path | None) -> None:
    """A third of the calls are refused, and each run is killed once."""
    with copy_of(taskset) as copy:
        ids, dice = open_taskset(copy).task_ids()[:count], random.Random(1)
        script = solver(copy, ids[::2].__contains__)
        for api in apis:
            with scripted.ModelServer(lambda r: dice.choice([429, 500, 0, 0, 0, 0]) or script(r)) as server:
                command = [TASKMINE, "run", f"--model={api}/m", f"--base-url={server.url(api)}", f"--taskset={copy}"]
                command += ["--repeats=1", *(f"--harness={h}" for h in harnesses), *(f"--task={name}" for name in ids)]
                process, before = subprocess.Popen(command), len(taskmine.episodes(copy))
                while len(taskmine.episodes(copy)) < before + 2 and process.poll() is None:
                    time.sleep(0.1)
                process.kill()
                subprocess.run(command, check=True)
        episodes = taskmine.episodes(copy)
        lines = (copy / "results/main/episodes.jsonl").read_text().count("\n")
        right = sum(episode.passed == (episode.task in ids[::2]) for episode in episodes)
        print(f"{len(ids) * len(harnesses) * len(apis)} planned, {lines} recorded, {right} with the scripted verdict.")
        print(Counter((episode.setup.harness, episode.passed) for episode in episodes))
        subprocess.run([TASKMINE, "report", f"--taskset={copy}"], check=True)
        if keep:
            shutil.copytree(copy, keep)


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
def overhead(taskset: Path) -> None:
    """Wall time for an episode, less the tests' own."""
    with copy_of(taskset) as copy, scripted.ModelServer(solver(copy, lambda name: True)) as server:
        ids = open_taskset(copy).task_ids()[:6]
        for name in ("warm-up", "timed"):
            began = time.perf_counter()
            taskmine.run(
                "patch_edit", copy, model="openai/m", base_url=server.url(), tasks=ids, repeats=1, jobs=1, name=name
            )
        seconds, episodes = (time.perf_counter() - began) / len(ids), taskmine.episodes(copy, runs=["timed"])
        tests = fmean(taskmine.trace(episode.id, copy)["extra"]["grade"]["seconds"] for episode in episodes)
        assert all(episode.passed for episode in episodes)
        print(f"{seconds:.2f} s an episode, {seconds - tests:.2f} s of it ours.")


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
def gateway(taskset: Path) -> None:
    """Fifty streamed calls that grow to 150 kB: from the host directly, and from a sandbox."""
    with copy_of(taskset) as copy, scripted.ModelServer(lambda request: "Yes. " * 200) as server:
        caller = {"command": 'python -c "$CALLER" 127.0.0.1:47821', "variables": {"CALLER": _CALLER}}
        (copy / "taskmine.yaml").write_text(json.dumps({"harnesses": {"caller": caller}}))
        taskmine.run(
            "caller", copy, model="openai/m", base_url=server.url(), tasks=open_taskset(copy).task_ids()[:1], repeats=1
        )
        through = taskmine.trace(taskmine.episodes(copy)[0].id, copy)["extra"]["output"]
        direct = subprocess.check_output([sys.executable, "-c", _CALLER, server.url().split("/")[2]], text=True)
        for way, times in (("Directly", direct), ("Through the gateway", through)):
            print("{}: median {:.1f} ms, worst {:.1f} ms.".format(way, *map(float, times.split())))


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--episodes", "count", default=10_000)
def report(taskset: Path, count: int) -> None:
    """The whole command, on five set-ups and five repeats."""
    with copy_of(taskset) as copy:
        taskmine.run("nop", copy, tasks=open_taskset(copy).task_ids()[:1], repeats=1)
        (first,), dice, made = taskmine.episodes(copy), random.Random(1), []
        for number in range(count):
            setup = first.setup.model_copy(update={"harness": f"harness-{number % 5}"})
            fields = {"id": f"{number}", "task": f"task-{number // 25}", "passed": dice.random() < 0.5, "setup": setup}
            made.append(first.model_copy(update=fields))
        RunFolder.named(open_taskset(copy), "main").record(made)
        times = []
        for _ in range(3):
            began = time.perf_counter()
            subprocess.run([TASKMINE, "report", f"--taskset={copy}"], check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - began)
        print(f"{count:,} episodes: {median(times):.2f} s.")


if __name__ == "__main__":
    main()
