"""A real Dask cluster on loopback, whose workers each have a cache of their own."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

DASK = str(Path(sys.executable).with_name("dask"))


def certificates(folder):
    """Dask's settings for TLS, with one self-signed certificate for all sides."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster", "-keyout", key]
    subprocess.run([*make, "-out", certificate], check=True, capture_output=True)
    files = {
        f"{side}__{kind}": path
        for side in ("SCHEDULER", "WORKER", "CLIENT")
        for kind, path in (("KEY", key), ("CERT", certificate))
    }
    return {
        f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(path) for name, path in {"CA_FILE": certificate, **files}.items()
    }


@contextmanager
def started(command, **variables):
    with subprocess.Popen([*map(str, command)], env=os.environ | variables, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(address, cache, host="127.0.0.1", inside=(), **variables):
    command = [*inside, DASK, "worker", address, "--host", host, "--nthreads", 1, "--no-nanny", "--no-dashboard"]
    return started([*command, "--local-directory", f"{cache}-scratch"], TASKMINE_CACHE=str(cache), **variables)


@contextmanager
def scheduler(folder, host="127.0.0.1", **variables):
    """Gives its address."""
    card, protocol = folder / f"scheduler-{host}.json", "tls" if variables else "tcp"
    command = [DASK, "scheduler", "--host", host, "--port", 0, "--protocol", protocol, "--no-dashboard"]
    with started([*command, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card], **variables) as process:
        while not (card.exists() and card.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.05)
        yield json.loads(card.read_text())["address"]


def wait_for(address, count):
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(count, timeout=120)


@contextmanager
def cluster(folder, count):
    with scheduler(folder) as address, ExitStack() as stack:
        workers = [stack.enter_context(worker(address, folder / f"worker-{number}")) for number in range(count)]
        wait_for(address, count)
        yield address, workers
