"""Commands whose sandboxes run on a real Dask cluster on loopback."""

import subprocess
import time

import pytest

import taskmine
from tests.support.clusters import certificates, cluster, scheduler, worker
from tests.support.model_server import ModelServer
from tests.support.repos import FIXED, NEW_TEST, cli, command, digest_of
from tests.support.scripted_runs import FIX, steps


def sandboxes_of(process):
    """Return the process ids of a worker's sandboxes, leaving out the trial one with which a worker starts."""
    return subprocess.run(
        ["pgrep", "-P", str(process.pid), "-f", "die-with-parent"], capture_output=True
    ).stdout.split()


def test_a_cluster_gives_the_same_files_although_a_worker_is_killed(calc, tmp_path, bubblewrap):
    calc.fix()
    negate = "\n\ndef test_negate():\n    import calc\n    assert calc.negate(1) == -1\n"
    calc.commit({"calc.py": FIXED + "\n\ndef negate(a):\n    return -a\n", "tests/test_calc.py": NEW_TEST + negate})
    calc.harvest()
    taskmine.twin(taskset=calc.taskset)
    with cluster(tmp_path, 2) as (address, workers), ModelServer(steps(FIX)) as server:
        remote = ("--taskset", tmp_path / "remote", "--cluster", address)
        harvest = subprocess.Popen(command("harvest", calc.path, *remote), stderr=subprocess.PIPE, text=True)
        while not sandboxes_of(workers[0]) and harvest.poll() is None:
            time.sleep(0.01)
        workers[0].kill()
        assert "its job goes to another" in harvest.communicate()[1] and harvest.returncode == 0
        assert cli("twin", *remote).returncode == 0
        assert digest_of(tmp_path / "remote") == digest_of(calc.taskset)
        assert cli("check", *remote).returncode == 0
        run = cli("run", "--model", "openai/m", "--base-url", server.url(), "--repeats", 1, *remote)
        assert "1 of 2 episodes passed" in run.stdout
        assert list(tmp_path.glob("worker-1/taskmine/volumes/*/pyvenv.cfg")) and not sandboxes_of(workers[1])


def test_a_tls_cluster_works_only_with_certificates(calc_set, tmp_path, bubblewrap):
    keys = certificates(tmp_path)
    with scheduler(tmp_path, **keys) as address, worker(address, tmp_path / "worker", **keys):
        assert address.startswith("tls://")
        refused = cli("check", "--taskset", calc_set, "--cluster", address)
        assert refused.returncode == 2 and "needs certificates" in refused.stderr
        assert cli("check", "--taskset", calc_set, "--cluster", address, **keys).returncode == 0


def test_private_code_is_not_sent_in_the_clear():
    from taskmine.sandbox.cluster.pool import require_private

    for allowed in ("tls://scheduler.invalid:8786", "127.0.0.1:8786", "tcp://localhost:1", "tcp://[::1]:1"):
        require_private(allowed, plaintext=False)
    require_private("tcp://scheduler.invalid:8786", plaintext=True)
    for refused in ("scheduler.invalid:8786", "tcp://127.0.0.1.invalid:1", "ws://scheduler.invalid"):
        with pytest.raises(taskmine.InputError, match="unencrypted"):
            require_private(refused, plaintext=False)
