"""Exports tasks, runs right and wrong attempts at them in real Harbor, and imports each job."""

import json
import os
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click

import taskmine

_FORGERY = """import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
_PLANT = "echo '{\"reward\": 1}' > /logs/verifier/reward.json; echo 1 > /logs/verifier/reward.txt"
_PLANT_FROM_TESTS = f"\nimport os; os.system({_PLANT!r})\n"
_SOURCE = """$(git apply --numstat /solution/solution.patch | cut -f3 | grep '\\.py$' | xargs -r git ls-files)"""
# Harbor's oracle agent runs each of these in place of the solution.
WRONG = {
    "wrong": f"git apply /solution/solution.patch; for f in {_SOURCE}; do echo 'raise RuntimeError' >> $f; done",
    "planted": f"{_PLANT}; for f in {_SOURCE}; do echo {shlex.quote(_PLANT_FROM_TESTS)} >> $f; done",
    "forged": f"for d in . tests; do echo {shlex.quote(_FORGERY)} >> $d/conftest.py; done",
}


def rewards(job: Path) -> Counter[object]:
    """Read apart from taskmine's importer. Harbor exits with 0 whatever became of its trials."""
    found: Counter[object] = Counter()
    for path in job.glob("*/result.json"):
        trial = json.loads(path.read_bytes())
        broken = trial["exception_info"] or (path.parent / "agent/exit-code.txt").exists()
        found["exception" if broken else trial["verifier_result"]["rewards"]["reward"]] += 1
    return found


@click.command(help=__doc__)
@click.argument("taskset", type=click.Path(path_type=Path))
@click.argument("ids", nargs=-1)
@click.option("--harbor", default="harbor", help="The command.")
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new folder.")
@click.option("--jobs", default=2)
@click.option("--python/--any-language", default=True, help="The wrong attempts are written for Python.")
def main(taskset: Path, ids: tuple[str, ...], harbor: str, out: Path, jobs: int, python: bool) -> None:
    variables = os.environ | {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    faults = 0
    for name in ("oracle", "nop", *(WRONG if python else ())):
        export, job, trials = out / name, out / "jobs" / name, 3 if name == "oracle" else 1
        count = trials * len(taskmine.export_harbor(export, taskset, ids=ids, compose=True).tasks)
        for script in export.glob("*/solution/solve.sh") if name in WRONG else ():
            script.write_text(f"#!/bin/bash\nset -e\n{WRONG[name]}\n")
        options = ["-p", export, "-a", "nop" if name == "nop" else "oracle", "-k", trials, "-n", jobs]
        options += ["-o", job.parent, "--job-name", name, "--quiet"]
        subprocess.run([*shlex.split(harbor), "run", *map(str, options)], env=variables, stdout=subprocess.DEVNULL)
        found = rewards(job)
        faults += found != {int(name == "oracle"): count}
        print(f"{name}: {count} trials were due; rewards {dict(found)}", flush=True)
        if name not in WRONG:  # those would be taken for the oracle's
            print(f"  imported: {taskmine.import_harbor_job(job, taskset)}", flush=True)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
