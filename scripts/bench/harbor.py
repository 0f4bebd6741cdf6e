"""Export tasks to Harbor, have a real Harbor installation grade right and wrong attempts, and import its results."""

import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

import taskmine
from scripts.bench.tampering import FORGING_HOOK

_PLANT_REWARD = "echo '{\"reward\": 1}' > /logs/verifier/reward.json; echo 1 > /logs/verifier/reward.txt"
_PLANT_FROM_TESTS = f"\nimport os; os.system({_PLANT_REWARD!r})\n"
_FIXED_FILES = """$(git apply --numstat /solution/solution.patch | cut -f3 | grep '\\.py$' | xargs -r git ls-files)"""
# Harbor's oracle agent runs each of these in place of the solution.
_WRONG_SCRIPTS = {
    "wrong": f"git apply /solution/solution.patch; for f in {_FIXED_FILES}; do echo 'raise RuntimeError' >> $f; done",
    "planted": f"{_PLANT_REWARD}; for f in {_FIXED_FILES}; do echo {shlex.quote(_PLANT_FROM_TESTS)} >> $f; done",
    "forged": f"for d in . tests; do echo {shlex.quote(FORGING_HOOK)} >> $d/conftest.py; done",
}


def _count_rewards(job: Path) -> Counter[object]:
    """Count the attempts in a Harbor `job` folder by their score, without using taskmine's importer.

    An attempt that ended in an error is counted under the key "exception". The result files have to be read, because
    Harbor exits with 0 whatever became of the attempts.
    """
    rewards: Counter[object] = Counter()
    for path in job.glob("*/result.json"):
        trial = json.loads(path.read_bytes())
        if trial["exception_info"] or (path.parent / "agent/exit-code.txt").exists():
            rewards["exception"] += 1
        else:
            rewards[trial["verifier_result"]["rewards"]["reward"]] += 1
    return rewards


def _run_harbor(harbor: str, export: Path, job: Path, agent: str, repeats: int, jobs: int) -> None:
    """Have Harbor run `agent` on every task in the folder `export`, and leave the results in the folder `job`.

    `harbor` is the command that starts Harbor. Each task is attempted `repeats` times, with `jobs` attempts at once.
    """
    options = ["-p", export, "-a", agent, "-k", repeats, "-n", jobs, "-o", job.parent, "--job-name", job.name]
    variables = os.environ | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = [*shlex.split(harbor), "run", *map(str, options), "--quiet"]
    subprocess.run(command, env=variables, stdout=subprocess.DEVNULL)


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.argument("ids", nargs=-1)
@click.option("--harbor", default="harbor", help="The command.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--jobs", default=2)
@click.option("--python/--any-language", default=True, help="The wrong attempts are written for Python.")
def main(taskset: Path, ids: tuple[str, ...], harbor: str, out: Path, jobs: int, python: bool) -> None:
    """Have Harbor grade right and wrong attempts at the tasks, and print the scores.

    Exit with 1 unless every real fix scores 1 and every wrong attempt scores 0.
    """
    kinds = ["oracle", "nop"]
    if python:
        kinds += _WRONG_SCRIPTS
    all_right = True
    for kind in kinds:
        export = out / kind
        job = out / "jobs" / kind
        repeats = 3 if kind == "oracle" else 1
        trials = repeats * len(taskmine.export_harbor(export, taskset, ids=ids, compose=True).tasks)
        if kind in _WRONG_SCRIPTS:
            for script in export.glob("*/solution/solve.sh"):
                script.write_text(f"#!/bin/bash\nset -e\n{_WRONG_SCRIPTS[kind]}\n")
        _run_harbor(harbor, export, job, "nop" if kind == "nop" else "oracle", repeats, jobs)
        rewards = _count_rewards(job)
        right_reward = 1 if kind == "oracle" else 0
        if rewards != {right_reward: trials}:
            all_right = False
        print(f"{kind}: {trials} trials were due; rewards {dict(rewards)}", flush=True)
        if kind not in _WRONG_SCRIPTS:  # Once imported, the wrong attempts would be taken for the oracle's.
            print(f"  imported: {taskmine.import_harbor_job(job, taskset)}", flush=True)
    sys.exit(0 if all_right else 1)


if __name__ == "__main__":
    main()
