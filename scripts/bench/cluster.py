"""Compare a local harvest with one on two Dask workers, each in a network namespace of its own. Run this as root."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import click

from taskmine.core import cache
from tests.support import clusters, repos

_SCHEDULER_HOST = "10.213.1.1"
_WORKER_NUMBERS = (1, 2)


@contextmanager
def network_namespace(number: int, hidden: list[Path]) -> Iterator[list[str]]:
    """Create a network namespace that can reach only this host, and yield the arguments that run a command inside it.

    Put those arguments before the command's own. The command then sees the `hidden` folders as empty. `number` sets the
    namespace's name and subnet. The namespace is deleted when the `with` block ends.
    """
    name = f"taskmine{number}"
    subnet = f"10.213.{number}"
    steps = (
        f"netns add {name}",
        f"link add {name} type veth peer name inner netns {name}",
        f"addr add {subnet}.1/30 dev {name}",
        f"link set {name} up",
        f"-n {name} addr add {subnet}.2/30 dev inner",
        f"-n {name} link set inner up",
        f"-n {name} link set lo up",
        f"-n {name} route add {_SCHEDULER_HOST} via {subnet}.1",
    )
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        cover = "".join(f'mount -t tmpfs none "{folder}" && ' for folder in hidden)
        yield ["ip", "netns", "exec", name, "sh", "-c", f'{cover}exec "$@"', "sh"]
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=False)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class RepeatedHarvest:
    """A harvest of the same commits that is run several times, each time into a new task set below `tasksets`."""

    repo: Path
    commits: tuple[str, ...]
    tasksets: Path

    def command(self, taskset: str, *options: str) -> list[str]:
        """Return the command line that harvests into the named task set."""
        commits = [f"--commit={commit}" for commit in self.commits]
        return list(repos.command("harvest", self.repo, *commits, f"--taskset={self.tasksets / taskset}", *options))

    def cpu_seconds_per_commit(self, taskset: str, *options: str) -> float:
        """Harvest into the named task set, and return the processor time that the command took for each commit."""
        before = _children_cpu_seconds()
        subprocess.run(self.command(taskset, *options), check=True, stdout=subprocess.DEVNULL)
        return (_children_cpu_seconds() - before) / len(self.commits)

    def is_half_done(self, taskset: str) -> bool:
        """Return whether the harvest into `taskset` has finished at least half of the commits."""
        ledger = self.tasksets / taskset / "candidates.jsonl"
        return ledger.exists() and ledger.read_text().count("\n") >= len(self.commits) // 2

    def compare_with_local(self, taskset: str, address: str, victim: subprocess.Popen[bytes] | None = None) -> None:
        """Harvest on the cluster at `address`, and print whether the files match those of a local harvest.

        `taskset` names the new task set. The local harvest must already be in the task set named "local". `victim`, if
        given, is a worker process to kill halfway through.
        """
        process = subprocess.Popen(self.command(taskset, f"--cluster={address}"), stdout=subprocess.DEVNULL)
        while victim and process.poll() is None:
            if self.is_half_done(taskset):
                victim.kill()
            time.sleep(0.1)
        status = process.wait()
        digests = repos.digest_of(self.tasksets / taskset)
        same = digests == repos.digest_of(self.tasksets / "local")
        print(f"{taskset}: status {status}, {len(digests)} files, same: {same}")


def _compare_on_isolated_workers(harvest: RepeatedHarvest, scratch: Path) -> None:
    """Run the harvest on two isolated Dask workers over TLS, and print whether its files equal the local harvest's.

    This is done twice, and the second time one worker is killed halfway through. A worker cannot see the repository,
    the task sets, or any cache but its own.
    """
    tls_variables = clusters.certificates(scratch)
    os.environ.update(tls_variables)
    with ExitStack() as stack:
        prefixes = {}
        for number in _WORKER_NUMBERS:
            other_workers = [scratch / str(other) for other in _WORKER_NUMBERS if other != number]
            hidden = [harvest.repo, harvest.tasksets, cache.root(), *other_workers]
            prefixes[number] = stack.enter_context(network_namespace(number, hidden))
        address = stack.enter_context(clusters.scheduler(scratch, _SCHEDULER_HOST, **tls_variables))
        workers = [
            stack.enter_context(clusters.worker(address, scratch / f"{number}/cache", f"10.213.{number}.2", prefix))
            for number, prefix in prefixes.items()
        ]
        clusters.wait_for_workers(address, len(workers))
        harvest.compare_with_local("unbroken", address)
        harvest.compare_with_local("killed", address, victim=workers[0])


@click.command(help=__doc__)
@click.argument("repo", type=click.Path(path_type=Path))
@click.argument("commits", nargs=-1, required=True)
def main(repo: Path, commits: tuple[str, ...]) -> None:
    """Print the processor time of a local and of a distributed harvest, and whether their files are the same."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        harvest = RepeatedHarvest(repo, commits, scratch / "sets")
        harvest.cpu_seconds_per_commit("warm-up")
        local = harvest.cpu_seconds_per_commit("local")
        # The namespaces reach no package index, so each worker first fills its cache outside them.
        for number in _WORKER_NUMBERS:
            folder = scratch / str(number)
            folder.mkdir()
            with clusters.scheduler(folder) as address, clusters.worker(address, folder / "cache"):
                coordinator = harvest.cpu_seconds_per_commit(f"warm-{number}", f"--cluster={address}")
        print(
            f"CPU for a candidate: {local:.2f} s in all, and {coordinator:.2f} s on the coordinator of a cluster.",
            flush=True,
        )
        _compare_on_isolated_workers(harvest, scratch)


if __name__ == "__main__":
    main()
