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
    """Make one self-signed certificate, and return the environment variables that make all sides use it for TLS."""
    key = folder / "key.pem"
    certificate = folder / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=cluster", "-keyout", key]
    subprocess.run([*make, "-out", certificate], check=True, capture_output=True)
    prefix = "DASK_DISTRIBUTED__COMM__TLS"
    variables = {f"{prefix}__CA_FILE": str(certificate)}
    for side in ("SCHEDULER", "WORKER", "CLIENT"):
        variables[f"{prefix}__{side}__KEY"] = str(key)
        variables[f"{prefix}__{side}__CERT"] = str(certificate)
    return variables


@contextmanager
def background_process(command, **variables):
    """Start a command with further environment variables, yield its process, and kill it afterwards."""
    with subprocess.Popen([*map(str, command)], env=os.environ | variables, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(address, cache, host="127.0.0.1", prefix=(), **variables):
    """Return a context manager that runs a worker of one thread. `prefix` goes before its command line."""
    command = [*prefix, DASK, "worker", address, "--host", host, "--nthreads", 1, "--no-nanny", "--no-dashboard"]
    command += ["--local-directory", f"{cache}-scratch"]
    return background_process(command, TASKMINE_CACHE=str(cache), **variables)


@contextmanager
def scheduler(folder, host="127.0.0.1", **tls_variables):
    """Run a scheduler and yield its address. It uses TLS if it is given the variables from `certificates`."""
    address_file = folder / f"scheduler-{host}.json"
    protocol = "tls" if tls_variables else "tcp"
    command = [DASK, "scheduler", "--host", host, "--port", 0, "--protocol", protocol, "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", address_file]
    with background_process(command, **tls_variables) as process:
        while not (address_file.exists() and address_file.read_text().endswith("}")):
            assert process.poll() is None
            time.sleep(0.05)
        yield json.loads(address_file.read_text())["address"]


def wait_for_workers(address, count):
    """Wait until this many workers have joined the scheduler at an address."""
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(count, timeout=120)


@contextmanager
def cluster(folder, count):
    """Run a scheduler with this many workers, and yield its address and the workers' processes."""
    with scheduler(folder) as address, ExitStack() as stack:
        workers = [stack.enter_context(worker(address, folder / f"worker-{number}")) for number in range(count)]
        wait_for_workers(address, count)
        yield address, workers
