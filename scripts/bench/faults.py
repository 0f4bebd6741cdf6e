"""Check that taskmine's commands recover from being killed, from a full disk and from other faults.

Each command is disrupted and then run again. Its files are compared with those of an undisturbed run.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from taskmine.core import cache
from taskmine.sandbox.backends.docker_engine import cache_label, connect

TASKMINE = str(Path(sys.executable).with_name("taskmine"))
# A fault runs a command and breaks it. It is given the command line, the folder to run in and the usual seconds.
Fault = Callable[[list[str], Path, float], None]

# This script runs a command on a copy of the current folder, on a file system that has only ROOM kilobytes free, and
# then copies the files back.
_RUN_ON_A_SMALL_DISK = """mount -t tmpfs -o size=200m disk "$0" && cp -a . "$0" && cd "$0" &&
    mount -o remount,size=$(($(df -k --output=used . | tail -1) + ROOM))k disk "$0" &&
    { "$@"; find "$OLDPWD" -mindepth 1 -delete; cp -a . "$OLDPWD"; }"""


def comparable_files(folder: Path) -> dict[str, object]:
    """Return `{relative path: content}` for the files below `folder`, for comparing two runs of a command.

    Times, lock files and the order of results are left out, because two correct runs may differ in those.
    """
    contents = {}
    for path in folder.rglob("*"):
        if path.is_file() and path.name != ".lock":
            contents[str(path.relative_to(folder))] = _comparable_content(path)
    return contents


def _comparable_content(path: Path) -> object:
    if path.match("traces/[!.]*"):
        return json.loads(path.read_bytes())["extra"]["verdict"]
    if path.suffix != ".jsonl" or path.name == "candidates.jsonl":
        return path.read_bytes()
    lines = []
    for record in map(json.loads, path.read_text().splitlines()):
        # An episode that ended in an error is run again, and the later record replaces it.
        if record.get("verdict") != "error":
            timeless = {key: value for key, value in record.items() if key not in ("time", "started", "seconds")}
            lines.append(json.dumps(timeless))
    # An exposure is logged before it happens, so a command that is run again may log it twice.
    return set(lines) if path.name == "exposures.jsonl" else sorted(lines)


def _count_sandboxes() -> int:
    count = 0
    for line in subprocess.check_output(["ps", "-eww", "-o", "args"], text=True).splitlines():
        if line.partition(" ")[0].endswith("bwrap") and str(cache.root()) in line:
            count += 1
    if os.environ.get("TASKMINE_SANDBOX") == "docker":
        count += len(connect().api.containers(all=True, filters={"label": f"taskmine={cache_label()}"}))
    return count


def count_surviving_sandboxes() -> int:
    """Wait up to ten seconds for sandboxes to end, and return how many are left.

    Only the bubblewrap processes and Docker containers that belong to the current taskmine cache are counted.
    """
    deadline = time.monotonic() + 10
    while _count_sandboxes() and time.monotonic() < deadline:
        time.sleep(0.2)
    return _count_sandboxes()


@dataclass
class CommandBaseline:
    """The record of one command's undisturbed run. Disrupted runs are compared with this record.

    `before` is a copy of the working folder before the run. `after` is `comparable_files` of the folder after the run.
    """

    name: str
    command: list[str]
    before: Path
    after: dict[str, object]
    seconds: float

    def differences_after(self, fault: Fault, folder: Path) -> list[str]:
        """Disrupt the command with `fault`, run the command again, and return the paths of the files that end up wrong.

        A file is wrong if it differs from the undisturbed run's file. The starting files are first copied into
        `folder`, where both runs take place. If the second run fails, its error output comes first in the list.
        """
        shutil.copytree(self.before, folder, dirs_exist_ok=True)
        fault(self.command, folder, self.seconds)
        rerun = subprocess.run(self.command, cwd=folder, capture_output=True, text=True)
        files = comparable_files(folder)
        wrong = sorted(path for path in files.keys() | self.after.keys() if files.get(path) != self.after.get(path))
        return [rerun.stderr, *wrong] if rerun.returncode else wrong


@contextmanager
def record_baselines(repository: Path) -> Iterator[list[CommandBaseline]]:
    """Run `harvest`, `curate`, `twin`, `run` and `export` undisturbed on one task set, and yield a record of each.

    A record holds the command's running time, and the files before and after the command. The files are deleted when
    the `with` block ends.
    """
    commands = {
        "harvest": ["harvest", str(repository.resolve())],
        "curate": ["curate"],
        "twin": ["twin"],
        "run": ["run", "--harness=oracle", "--harness=nop", "--repeats=1"],
        "export": ["export", "harbor", "harbor", "--twins", "--overwrite"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "unbroken")
        folder.mkdir()
        baselines = []
        for name, arguments in commands.items():
            command = [TASKMINE, *arguments, "--taskset=set"]
            if name == "curate":
                _edit_every_row(folder / "set")
            if name == "export":
                # The first export mints a random canary, which all the runs that are compared must share.
                _run(command, folder)
                shutil.rmtree(folder / "harbor")
            before = shutil.copytree(folder, Path(scratch, name))
            # A run on a copy warms the cache, so that the timed run takes as long as the broken ones would.
            _run(command, shutil.copytree(folder, Path(scratch, f"warm-{name}")))
            began = time.monotonic()
            _run(command, folder)
            seconds = time.monotonic() - began
            baselines.append(CommandBaseline(name, command, before, comparable_files(folder), seconds))
        yield baselines


def _edit_every_row(taskset: Path) -> None:
    """Overwrite candidates.tsv to give every task a decision, a role and a prompt, so that `curate` has work to do."""
    table = "id\tdecision\trole\tprompt\n"
    for task in taskset.glob("tasks/*"):
        table += f"{task.name}\tkeep\tdev\tFind out why the totals of {task.name[:20]} are wrong\n"
    (taskset / "candidates.tsv").write_text(table)


def _run(command: list[str], folder: Path) -> None:
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def _start(command: list[str], folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def kill_at_random(dice: random.Random) -> Fault:
    """Return a function that starts a command and sends it SIGKILL after a random delay.

    The delay is at most the time that the command usually takes.
    """

    def kill(command: list[str], folder: Path, seconds: float) -> None:
        with _start(command, folder) as process:
            time.sleep(seconds * dice.uniform(0.1, 1))
            process.kill()

    return kill


def run_twice_at_once(command: list[str], folder: Path, seconds: float) -> None:
    """Run two copies of `command` at once in `folder`, and assert that at least one succeeds.

    The other may exit with status 2, as it does when the first holds the task set's lock. `seconds` is not used.
    """
    processes = [_start(command, folder), _start(command, folder)]
    statuses = sorted(process.wait() for process in processes)
    assert statuses in ([0, 0], [0, 2]), statuses


def fill_disk(dice: random.Random) -> Fault:
    """Return a function that runs a command on a nearly full disk, and asserts that the command does not crash.

    The free space is chosen at random, from 0 to 60 KB.
    """

    def fill(command: list[str], folder: Path, seconds: float) -> None:
        variables = os.environ | {"ROOM": str(4 * dice.randrange(16))}
        with tempfile.TemporaryDirectory() as disk:
            on_small_disk = ["unshare", "-rm", "sh", "-c", _RUN_ON_A_SMALL_DISK, disk, *command]
            process = subprocess.run(on_small_disk, cwd=folder, env=variables, capture_output=True)
        crashed = b"Traceback" in process.stderr or b"report it" in process.stderr
        assert process.returncode == 0 and not crashed, process.stderr

    return fill


def restart_engine_at_random(dice: random.Random, restart_command: str) -> Fault:
    """Return a function that starts a command and, at a random moment while it runs, restarts the Docker engine.

    `restart_command` is the shell command that restarts the engine.
    """

    def restart(command: list[str], folder: Path, seconds: float) -> None:
        with _start(command, folder):
            time.sleep(seconds * dice.uniform(0.2, 0.7))
            subprocess.run(restart_command, shell=True, check=True)

    return restart


def _report(title: str, fault: Fault, baselines: list[CommandBaseline]) -> None:
    """Disrupt and then rerun each command in `baselines`, and print how many commands recovered from `fault`.

    The printed line starts with `title`, and also says how many sandboxes were left running.
    """
    recovered = 0
    for baseline in baselines:
        with tempfile.TemporaryDirectory() as folder:
            differences = baseline.differences_after(fault, Path(folder))
        if differences:
            print(f"  {baseline.name}: {differences[:4]}")
        else:
            recovered += 1
    left = count_surviving_sandboxes()
    print(f"{title}: {recovered} of {len(baselines)} end with the same files; {left} sandboxes left.", flush=True)


@click.command(help=__doc__)
@click.argument("repository", type=click.Path(path_type=Path))
@click.option("--kills", default=100)
@click.option("--full-disks", default=15)
@click.option(
    "--restart-engine", metavar="COMMAND", help="With TASKMINE_SANDBOX=docker. It must return once the engine answers."
)
def main(repository: Path, kills: int, full_disks: int, restart_engine: str | None) -> None:
    """Disrupt taskmine's commands with faults such as SIGKILL and a full disk, and print how many commands recover."""
    dice = random.Random(1)
    with record_baselines(repository) as baselines:
        _report("SIGKILL", kill_at_random(dice), baselines * (kills // len(baselines)))
        _report("A full disk", fill_disk(dice), baselines * (full_disks // len(baselines)))
        _report("Two at once", run_twice_at_once, baselines)
        if restart_engine:
            with_sandboxes = [baseline for baseline in baselines if baseline.name in ("harvest", "twin", "run")]
            _report("The engine restarted", restart_engine_at_random(dice, restart_engine), with_sandboxes)


if __name__ == "__main__":
    main()
