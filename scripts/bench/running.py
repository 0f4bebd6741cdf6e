"""Benchmarks of having agents attempt tasks. Each works on a copy of a task set.

No real model is called. The test suite's fake model server gives scripted replies instead.
"""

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
from collections.abc import Callable, Collection, Iterator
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
from tests.support.model_server import ModelServer, call, turn_of

TASKMINE = str(Path(sys.executable).with_name("taskmine"))
Script = Callable[[dict[str, Any]], object]

# This program makes fifty streamed calls to the address that it is given, and prints the median and worst times in ms.
_CALLER = """
import http.client, json, statistics, sys, time
connection = http.client.HTTPConnection(sys.argv[1])
times = []
for turn in range(50):
    body = json.dumps({"stream": True, "messages": [{"role": "user", "content": f"{n} " * 1000} for n in range(turn)]})
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body.encode())
    connection.getresponse().read()
    times.append(1000 * (time.perf_counter() - began))
print(statistics.median(times), max(times))
"""


@contextmanager
def temporary_copy(taskset: Path) -> Iterator[Path]:
    """Yield the path of a temporary copy of a task set, made without its `results` folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(shutil.copytree(taskset, Path(folder, "set"), ignore=shutil.ignore_patterns("results")))


def solving_script(taskset: Path, tasks_to_solve: Collection[str]) -> Script:
    """Return a function that answers requests as a fake model, which solves exactly the tasks in `tasks_to_solve`.

    On those tasks it applies the real fix, and on any other it only runs `ls`. It uses whichever tools the request
    offers: those of a built-in harness, of mini-swe-agent or of Codex.
    """
    opened = open_taskset(taskset)
    task_by_prompt = {}
    for task_id in opened.task_ids():
        escaped_prompt = json.dumps(taskmine.load_task(task_id, taskset).prompt.strip())[1:-1]
        task_by_prompt[escaped_prompt] = task_id

    def script(request: dict[str, Any]) -> object:
        request_text = json.dumps(request)
        task_id = next(task_id for prompt, task_id in task_by_prompt.items() if prompt in request_text)
        solves = task_id in tasks_to_solve
        command = _command_that_fixes(StoredTask.load(opened, task_id)) if solves else "ls"
        tools = json.dumps(request["tools"])
        turn = turn_of(request)
        if '"bash"' in tools:
            return call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT" if turn else command)
        if turn == 1 and "search_code" in tools:
            return call("search_code", pattern="def ")
        if turn:
            return "Done."
        if '"run_shell"' not in tools:
            return call("exec_command", cmd=command)
        if solves and '"apply_patch"' in tools:
            return call("apply_patch", patch=opened.task(task_id).solution.read_text())
        return call("run_shell", cmd=command)

    return script


def _command_that_fixes(stored: StoredTask) -> str:
    """Return a shell command that writes the files that a task's real fix changes."""
    fixed_files = {path: file for path, file in (stored.solution or {}).items() if stored.start.get(path) != file}
    archive = io.BytesIO()
    write_archive(fixed_files, archive)
    return f"echo {base64.b64encode(archive.getvalue()).decode()} | base64 -d | tar -xz"


def with_random_failures(script: Script) -> Script:
    """Wrap a fake model's reply function, `script`, so that a random third of requests get HTTP 429 or 500."""
    dice = random.Random(1)

    def failing_script(request: dict[str, Any]) -> object:
        status = dice.choice([429, 500, None, None, None, None])
        return script(request) if status is None else status

    return failing_script


def kill_and_resume(command: list[str], taskset: Path) -> None:
    """Start `command`, kill it once it has recorded two attempts in `taskset`, and then rerun it to the end.

    `command` is a `taskmine run` command line.
    """
    episodes_before = len(taskmine.episodes(taskset))
    process = subprocess.Popen(command)
    while len(taskmine.episodes(taskset)) < episodes_before + 2 and process.poll() is None:
        time.sleep(0.1)
    process.kill()
    subprocess.run(command, check=True)


@click.group()
def main() -> None:
    """Run a benchmark in which agents attempt tasks against a fake model."""


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--harness", "harnesses", multiple=True, default=["base", "with_search", "patch_edit"])
@click.option("--api", "apis", multiple=True, default=["openai", "anthropic"])
@click.option("--tasks", "count", default=4)
@click.option("--keep", type=click.Path(path_type=Path), help="A folder for the results.")
def faults(taskset: Path, harnesses: tuple[str, ...], apis: tuple[str, ...], count: int, keep: Path | None) -> None:
    """Count how many attempts still get the right verdict when `taskmine run` is disrupted.

    A third of the model calls fail, and each run is killed once and then resumed.
    """
    with temporary_copy(taskset) as copy:
        ids = open_taskset(copy).task_ids()[:count]
        ids_to_solve = ids[::2]
        script = with_random_failures(solving_script(copy, ids_to_solve))
        options = [f"--taskset={copy}", "--repeats=1"]
        options += [f"--harness={harness}" for harness in harnesses]
        options += [f"--task={task_id}" for task_id in ids]
        for api in apis:
            with ModelServer(script) as server:
                kill_and_resume([TASKMINE, "run", f"--model={api}/m", f"--base-url={server.url(api)}", *options], copy)
        episodes = taskmine.episodes(copy)
        planned = len(ids) * len(harnesses) * len(apis)
        recorded = (copy / "results/main/episodes.jsonl").read_text().count("\n")
        right = sum(episode.passed == (episode.task in ids_to_solve) for episode in episodes)
        print(f"{planned} planned, {recorded} recorded, {right} with the scripted verdict.")
        print(Counter((episode.setup.harness, episode.passed) for episode in episodes))
        subprocess.run([TASKMINE, "report", f"--taskset={copy}"], check=True)
        if keep:
            shutil.copytree(copy, keep)


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
def overhead(taskset: Path) -> None:
    """Print the average time of an attempt, and how much of that time is spent outside the task's tests."""
    ids = open_taskset(taskset).task_ids()[:6]
    with temporary_copy(taskset) as copy, ModelServer(solving_script(copy, ids)) as server:
        for name in ("warm-up", "timed"):
            began = time.perf_counter()
            taskmine.run(
                "patch_edit", copy, model="openai/m", base_url=server.url(), tasks=ids, repeats=1, jobs=1, name=name
            )
        seconds = (time.perf_counter() - began) / len(ids)
        episodes = taskmine.episodes(copy, runs=["timed"])
        test_seconds = fmean(taskmine.trace(episode.id, copy)["extra"]["grade"]["seconds"] for episode in episodes)
        assert all(episode.passed for episode in episodes)
        print(f"{seconds:.2f} s an episode, {seconds - test_seconds:.2f} s of it ours.")


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
def gateway(taskset: Path) -> None:
    """Measure the delay added by the gateway, the proxy through which a sandboxed agent calls its model.

    Fifty calls of up to 150 kB are timed through the gateway, and again without the gateway.
    """
    with temporary_copy(taskset) as copy, ModelServer(lambda request: "Yes. " * 200) as server:
        caller = {"command": 'python -c "$CALLER" 127.0.0.1:47821', "variables": {"CALLER": _CALLER}}
        (copy / "taskmine.yaml").write_text(json.dumps({"harnesses": {"caller": caller}}))
        one_task = open_taskset(copy).task_ids()[:1]
        taskmine.run("caller", copy, model="openai/m", base_url=server.url(), tasks=one_task, repeats=1)
        gateway_times = taskmine.trace(taskmine.episodes(copy)[0].id, copy)["extra"]["output"]
        server_address = server.url().split("/")[2]
        direct_times = subprocess.check_output([sys.executable, "-c", _CALLER, server_address], text=True)
        for route, times in (("Directly", direct_times), ("Through the gateway", gateway_times)):
            median_ms, worst_ms = map(float, times.split())
            print(f"{route}: median {median_ms:.1f} ms, worst {worst_ms:.1f} ms.")


@main.command()
@click.argument("taskset", type=click.Path(path_type=Path))
@click.option("--episodes", "count", default=10_000)
def report(taskset: Path, count: int) -> None:
    """Time `taskmine report` on a large number of made-up attempts."""
    with temporary_copy(taskset) as copy:
        taskmine.run("nop", copy, tasks=open_taskset(copy).task_ids()[:1], repeats=1)
        (template,) = taskmine.episodes(copy)
        dice = random.Random(1)
        episodes = []
        for number in range(count):
            setup = template.setup.model_copy(update={"harness": f"harness-{number % 5}"})
            fields = {"id": f"{number}", "task": f"task-{number // 25}", "passed": dice.random() < 0.5, "setup": setup}
            episodes.append(template.model_copy(update=fields))
        RunFolder.named(open_taskset(copy), "main").record(episodes)
        times = []
        for _ in range(3):
            began = time.perf_counter()
            subprocess.run([TASKMINE, "report", f"--taskset={copy}"], check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - began)
        print(f"{count:,} episodes: {median(times):.2f} s.")


if __name__ == "__main__":
    main()
