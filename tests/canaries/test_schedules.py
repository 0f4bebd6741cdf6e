"""The monthly jobs that `taskmine audit --print-schedule` prints."""

import os
import shutil
import subprocess

from tests.support.repos import cli, write
from tests.support.requirements import unavailable


def printed_job(taskset, scheduler):
    """Move a task set to a path that needs quoting, and return that path and the job that audits it."""
    awkward = shutil.move(taskset, taskset.with_name("it's 100% $HOME"))
    done = cli(
        "audit",
        "--print-schedule",
        scheduler,
        "--days",
        9,
        "--taskset",
        awkward,
        OPENAI_API_KEY="sk-secret",
        PATH="/usr/bin:/bin",
    )
    assert "--days=9" in done.stdout and "sk-secret" not in done.stdout
    return awkward, done.stdout


def validator(name):
    """Return the path of a scheduler's own checking program, which the test cannot do without."""
    return shutil.which(name) or unavailable(f"{name} is not installed.")


def test_the_cron_line_runs_in_an_empty_environment(calc_set, tmp_path):
    taskset, text = printed_job(calc_set, "cron")
    line = text.splitlines()[-1].split(maxsplit=5)[5].replace(r"\%", "%")
    assert subprocess.run(["/bin/sh", "-c", line], env={}, cwd="/").returncode == 0
    assert len(list(taskset.glob("audits/*.html"))) == 1
    assert subprocess.run([validator("crontab"), "-n", write(tmp_path, {"table": text}) / "table"]).returncode == 0


def test_systemd_accepts_its_units(calc_set, tmp_path):
    units = dict(
        part.split("\n", 1) for part in printed_job(calc_set, "systemd")[1].split("# ~/.config/systemd/user/")[1:]
    )
    done = subprocess.run(
        [validator("systemd-analyze"), "verify", *write(tmp_path / "units", units).iterdir()], capture_output=True
    )
    assert (len(units), done.returncode, done.stderr) == (2, 0, b"")


def test_actionlint_accepts_the_workflow(calc_set):
    os.mkdir(calc_set.parent / ".git")
    text = printed_job(calc_set, "github")[1]
    assert "--taskset './it'" in text
    assert subprocess.run([validator("actionlint"), "-"], input=text.encode()).returncode == 0
