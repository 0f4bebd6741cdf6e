"""A harvest on two Dask workers, each in its own network namespace and folder, beside a local one. Run it as root."""

import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from taskmine.core import cache
from tests.support import clusters, repos

_SCHEDULER = "10.213.1.1"


@contextmanager
def namespace(number: int, hidden: list[Path]) -> Iterator[list[str]]:
    """Gives what a command starts with to run there, with no route beyond this host and blind to some folders."""
    name, net = f"taskmine{number}", f"10.213.{number}"
    steps = (
        f"netns add {name}",
        f"link add {name} type veth peer name inner netns {name}",
        *(f"addr add {net}.1/30 dev {name}", f"link set {name} up"),
        *(f"-n {name} addr add {net}.2/30 dev inner", f"-n {name} link set inner up", f"-n {name} link set lo up"),
        f"-n {name} route add {_SCHEDULER} via {net}.1",
    )
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        cover = "".join(f'mount -t tmpfs none "{folder}" && ' for folder in hidden)
        yield ["ip", "netns", "exec", name, "sh", "-c", f'{cover}exec "$@"', "sh"]
    finally:
        subprocess.run(["ip", "netns", "delete", name], check=False)


def _own_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@click.command(help=__doc__)
@click.argument("repo", type=click.Path(path_type=Path))
@click.argument("commits", nargs=-1, required=True)
def main(repo: Path, commits: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch, sets = Path(name), Path(name, "sets")

        def harvest(taskset: str, *options: str) -> list[str]:
            return list(
                repos.command(
                    "harvest", repo, *(f"--commit={c}" for c in commits), f"--taskset={sets / taskset}", *options
                )
            )

        def cpu_of(command: list[str]) -> float:
            before = _own_seconds()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            return (_own_seconds() - before) / len(commits)

        cpu_of(harvest("warm-up"))
        whole = cpu_of(harvest("local"))
        for number in (1, 2):  # the namespaces reach no package index, so each worker first builds what it will keep
            (folder := scratch / f"{number}").mkdir()
            with clusters.scheduler(folder) as address, clusters.worker(address, folder / "cache"):
                ours = cpu_of(harvest(f"warm-{number}", f"--cluster={address}"))
        print(
            f"CPU for a candidate: {whole:.2f} s in all, and {ours:.2f} s on the coordinator of a cluster.", flush=True
        )
        os.environ.update(keys := clusters.certificates(scratch))
        with ExitStack() as stack:
            insides = [
                stack.enter_context(namespace(n, [repo, sets, cache.root(), scratch / f"{3 - n}"])) for n in (1, 2)
            ]
            address = stack.enter_context(clusters.scheduler(scratch, _SCHEDULER, **keys))
            workers = [
                stack.enter_context(clusters.worker(address, scratch / f"{n}/cache", f"10.213.{n}.2", inside))
                for n, inside in enumerate(insides, 1)
            ]
            clusters.wait_for(address, 2)
            for taskset in ("unbroken", "killed"):
                process, half = (
                    subprocess.Popen(harvest(taskset, f"--cluster={address}"), stdout=subprocess.DEVNULL),
                    len(commits) // 2,
                )
                while taskset == "killed" and process.poll() is None:
                    if (ledger := sets / "killed/candidates.jsonl").exists() and ledger.read_text().count("\n") >= half:
                        workers[0].kill()
                    time.sleep(0.1)
                status, found = process.wait(), repos.digest_of(sets / taskset)
                print(
                    f"{taskset}: status {status}, {len(found)} files, same: {found == repos.digest_of(sets / 'local')}"
                )


if __name__ == "__main__":
    main()
