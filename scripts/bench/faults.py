"""Breaks commands in the middle, runs them again, and compares the files with an unbroken run's."""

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

TASKMINE = str(Path(sys.executable).with_name("taskmine"))
Break = Callable[[list[str], Path, float], None]  # takes the command, its folder and its usual seconds


def files(folder: Path) -> dict[str, object]:
    """All that a user would find, less what differs by the clock."""
    found: dict[str, object] = {}
    for path in (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"):
        content: object = path.read_bytes()
        if path.suffix == ".jsonl" and path.name != "candidates.jsonl":
            lines = [json.loads(line) for line in path.read_text().splitlines()]
            lines = [line for line in lines if line.get("verdict") != "error"]  # a later line replaces each
            kept = [
                json.dumps({k: v for k, v in line.items() if k not in ("time", "started", "seconds")}) for line in lines
            ]
            content = set(kept) if path.name == "exposures.jsonl" else sorted(kept)  # an exposure is logged beforehand
        found[str(path.relative_to(folder))] = (
            json.loads(path.read_bytes())["extra"]["verdict"] if path.match("traces/[!.]*") else content
        )
    return found


def sandboxes_left() -> int:
    """Processes and containers of ours that were started with this cache."""
    from taskmine.core import cache

    def count() -> int:
        listing = subprocess.check_output(["ps", "-eww", "-o", "args"], text=True).splitlines()
        found = sum(line.split()[0].endswith("bwrap") and str(cache.root()) in line for line in listing if line)
        if os.environ.get("TASKMINE_SANDBOX") == "docker":
            label = f"label=taskmine={cache.digest(str(cache.root()))[:8]}"
            found += len(subprocess.check_output(["docker", "ps", "-aq", "--filter", label]).split())
        return found

    deadline = time.monotonic() + 10
    while (left := count()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return left


@dataclass
class Stage:
    name: str
    command: list[str]
    before: Path
    after: dict[str, object]
    seconds: float

    def differences(self, breaking: Break, folder: Path) -> list[str]:
        shutil.copytree(self.before, folder, dirs_exist_ok=True)
        breaking(self.command, folder, self.seconds)
        done, found = subprocess.run(self.command, cwd=folder, capture_output=True, text=True), files(folder)
        wrong = sorted(path for path in found.keys() | self.after.keys() if found.get(path) != self.after.get(path))
        return [done.stderr] * bool(done.returncode) + wrong


@contextmanager
def stages(repository: Path) -> Iterator[list[Stage]]:
    """Each command, with the folder as the one before left it."""
    commands = {
        "harvest": ["harvest", str(repository.resolve())],
        "curate": ["curate"],
        "twin": ["twin"],
        "run": ["run", "--harness=oracle", "--harness=nop", "--repeats=1"],
        "export": ["export", "harbor", "harbor", "--twins", "--overwrite"],
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder, found = Path(scratch, "unbroken"), []
        folder.mkdir()
        for name, arguments in commands.items():
            command = [TASKMINE, *arguments, "--taskset=set"]
            if name == "curate":
                ids = (path.name for path in folder.glob("set/tasks/*"))
                rows = "".join(f"{task}\tkeep\tdev\tFind out why the totals of {task[:20]} are wrong\n" for task in ids)
                (folder / "set/candidates.tsv").write_text(f"id\tdecision\trole\tprompt\n{rows}")
            if name == "export":  # its canary is minted at random, once
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
                shutil.rmtree(folder / "harbor")
            before = shutil.copytree(folder, Path(scratch, name))
            subprocess.run(
                command, cwd=shutil.copytree(folder, Path(scratch, f"warm-{name}")), check=True, capture_output=True
            )
            began = time.monotonic()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            found.append(Stage(name, command, before, files(folder), time.monotonic() - began))
        yield found


def _started(command: list[str], folder: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def killing(dice: random.Random) -> Break:
    def kill(command: list[str], folder: Path, seconds: float) -> None:
        with _started(command, folder) as process:
            time.sleep(seconds * dice.uniform(0.1, 1))
            process.kill()

    return kill


def doubling(command: list[str], folder: Path, seconds: float) -> None:
    statuses = [process.wait() for process in [_started(command, folder) for _ in range(2)]]
    assert sorted(statuses) in ([0, 0], [0, 2]), statuses


def filling(dice: random.Random) -> Break:
    def fill(command: list[str], folder: Path, seconds: float) -> None:
        """The command runs on a copy, on a file system with a little room, and its files are then copied back."""
        with tempfile.TemporaryDirectory() as disk:
            script = """mount -t tmpfs -o size=200m disk "$0" && cp -a . "$0" && cd "$0" &&
                mount -o remount,size=$(($(df -k --output=used . | tail -1) + ROOM))k disk "$0" &&
                { "$@"; find "$OLDPWD" -mindepth 1 -delete; cp -a . "$OLDPWD"; }"""
            variables = os.environ | {"ROOM": str(4 * dice.randrange(16))}
            done = subprocess.run(
                ["unshare", "-rm", "sh", "-c", script, disk, *command], cwd=folder, env=variables, capture_output=True
            )
            assert not done.returncode and b"Traceback" not in done.stderr and b"report it" not in done.stderr, (
                done.stderr
            )

    return fill


def restarting(dice: random.Random, restart: str) -> Break:
    def run(command: list[str], folder: Path, seconds: float) -> None:
        with _started(command, folder):
            time.sleep(seconds * dice.uniform(0.2, 0.7))
            subprocess.run(restart, shell=True, check=True)

    return run


@click.command(help=__doc__)
@click.argument("repository", type=click.Path(path_type=Path))
@click.option("--kills", default=100)
@click.option("--full-disks", default=15)
@click.option(
    "--restart-engine", metavar="COMMAND", help="With TASKMINE_SANDBOX=docker. It must return once the engine answers."
)
def main(repository: Path, kills: int, full_disks: int, restart_engine: str | None) -> None:
    dice = random.Random(1)
    with stages(repository) as all_stages:
        plans = {
            "SIGKILL": (killing(dice), all_stages * (kills // 5)),
            "A full disk": (filling(dice), all_stages * (full_disks // 5)),
        }
        plans["Two at once"] = (doubling, all_stages)
        if restart_engine:
            plans["The engine restarted"] = (restarting(dice, restart_engine), [all_stages[at] for at in (0, 2, 3)])
        for fault, (breaking, chosen) in plans.items():
            same = 0
            for stage in chosen:
                with tempfile.TemporaryDirectory() as folder:
                    wrong = stage.differences(breaking, Path(folder))
                same += not wrong
                print(f"  {stage.name}: {wrong[:4]}\n" * bool(wrong), end="")
            print(
                f"{fault}: {same} of {len(chosen)} end with the same files; {sandboxes_left()} sandboxes left.",
                flush=True,
            )


if __name__ == "__main__":
    main()
