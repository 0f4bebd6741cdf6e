"""The contract that every sandbox back end must keep."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from taskmine.core import cache
from taskmine.core.errors import MachineryError
from taskmine.core.settings import Limits
from taskmine.core.tree import EXECUTABLE, LINK, File
from taskmine.sandbox.contract import SandboxSpec, version_key
from taskmine.sandbox.paths import ENVIRONMENT
from taskmine.sandbox.port_forward import PortForward

LIMITS = Limits(memory_mb=200, disk_mb=50, processes=40, run_seconds=60)


@pytest.fixture
def runtime(sandbox):
    return sandbox.runtime(max((p for p in sandbox.backend.pythons() if version_key(p) <= (3, 13)), key=version_key))


@pytest.fixture
def session(sandbox, runtime):
    with sandbox.open(SandboxSpec(runtime, LIMITS)) as opened:
        opened.lay({})
        yield opened


@pytest.fixture
def python(session, runtime):
    return lambda code, **options: session.run(f"{runtime.executable} -c {shlex.quote(code)}", **options)


def host_processes(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if marker.encode() in path.read_bytes():
                found.append(path)
    return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def test_a_command_gives_its_status_and_both_streams(session):
    done = session.run("echo out; echo err >&2; exit 7")
    assert (done.status, done.stopped, done.output) == (7, None, "out\nerr\n")


def test_loopback_is_the_only_interface_that_is_up(python):
    code = """
import fcntl, socket, struct
for _, name in socket.if_nameindex():
    if struct.unpack("16sH", fcntl.ioctl(socket.socket(), 0x8913, struct.pack("40s", name.encode()))[:18])[1] & 1:
        print(name)"""
    assert python(code).output.split() == ["lo"]


def test_a_listener_on_the_host_is_out_of_reach_but_its_own_is_not(python):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        done = python(f"import socket; socket.create_connection({listener.getsockname()}, 2)")
    assert "ConnectionRefusedError" in done.output
    own = "import socket; s = socket.socket(); s.bind(('localhost', 0)); s.listen(); socket.create_connection(s.getsockname())"
    assert python(own).status == 0


def test_a_forwarded_port_reaches_its_socket_and_the_session_carries_on(session, python):
    client = """
import socket
with socket.create_connection(("127.0.0.1", 8123)) as connection:
    connection.sendall(b"a" * 1000000 + b"\\n")
    print(connection.makefile().read())"""

    def answer_with_the_length(listener):
        with listener.accept()[0] as connection, connection.makefile("rb") as stream:
            connection.sendall(b"%d" % len(stream.readline()))

    # The path of a Unix socket must be shorter than those of pytest's folders.
    with tempfile.TemporaryDirectory() as folder:
        with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
            threading.Thread(target=answer_with_the_length, args=(listener,), daemon=True).start()
            assert (
                python(client, port_forward=PortForward(8123, f"{folder}/socket", lambda: False)).output == "1000001\n"
            )
        stopped = session.run("sleep 20", port_forward=PortForward(8123, f"{folder}/socket", lambda: True))
    assert stopped.stopped == "time"
    assert "ConnectionRefusedError" in python(client).output


def test_no_host_variable_arrives(sandbox, runtime, monkeypatch):
    monkeypatch.setenv("OUR_SECRET", "opensesame")
    with sandbox.open(SandboxSpec(runtime)) as session:
        output = session.run("env; cat /proc/[0-9]*/environ", {"GIVEN": "yes"}).output
    assert "GIVEN=yes" in output
    assert "opensesame" not in output


def test_no_host_file_is_in_sight(session, tmp_path):
    (tmp_path / "private").write_text("x")
    places = [tmp_path / "private", Path(__file__), cache.root(), Path("/var/run/docker.sock")]
    at_home = [path for path in Path.home().iterdir() if path.name not in (".pyenv", ".local", ".bashrc", ".profile")]
    # The last place does exist in a sandbox, which shows that the probe works.
    places += [*at_home[:20], Path("/task")]
    probe = "; ".join(f"test -e {shlex.quote(str(path))} && echo {shlex.quote(str(path))}" for path in places)
    assert session.run(probe).output == "/task\n"


def test_the_interpreter_has_no_packages_of_its_own(python):
    code = "import os, site; print([n for p in site.getsitepackages() if os.path.isdir(p) for n in os.listdir(p)])"
    assert python(code).output == "[]\n"


def test_commands_are_not_root_and_have_no_privileges(session):
    output = session.run("id -u; id -un; grep -E 'CapEff|NoNewPrivs' /proc/self/status").output
    assert output.split() == ["65534", "nobody", "CapEff:", "0000000000000000", "NoNewPrivs:", "1"]


def test_only_scratch_folders_can_be_written(session):
    probe = "for d in / /usr /usr/lib /etc /dev /task /tmp $HOME; do touch $d/new 2>/dev/null && echo $d; done"
    assert session.run(probe).output.split() == ["/task", "/tmp", "/tmp/home"]


def test_a_time_out_ends_every_process(session):
    marker = f"1000.{uuid.uuid4().int % 10**9}"
    done = session.run(f"trap '' TERM; setsid sleep {marker} & (sleep {marker} &); sleep {marker}", seconds=0.5)
    assert (done.status, done.stopped) == (None, "time")
    assert not host_processes(marker)
    assert len(session.run("echo /proc/[0-9]*").output.split()) == 2


def test_a_process_left_in_the_background_is_ended(session):
    assert session.run("sleep 1000 & echo started").output == "started\n"
    assert len(session.run("echo /proc/[0-9]*").output.split()) == 2


def test_a_heartbeat_that_stops_is_a_stall(session):
    assert session.run("echo > /tmp/beat; sleep 1000", heartbeat=("/tmp/beat", 0.3)).stopped == "stall"


def test_memory_is_limited(python):
    assert python("import time; data = b'x' * (230 << 20); time.sleep(30)").stopped == "memory"
    assert python("data = b'x' * (50 << 20)").status == 0


def test_processes_are_limited(session):
    assert session.run("for i in $(seq 100); do sleep 30 & done; wait").stopped == "processes"


def test_disk_is_limited(session):
    assert "No space left" in session.run("head -c 100000000 /dev/zero > /tmp/big").output


def test_output_is_capped_and_may_be_any_bytes(session):
    done = session.run(r"printf 'first\377'; head -c 300000000 /dev/zero; echo last")
    assert done.status == 0
    assert done.output.startswith("first\ufffd")
    assert done.output.endswith("last\n")
    assert len(done.output) < 200_000


def test_a_command_cannot_end_the_supervisor(session):
    session.run("kill -INT 1; kill -TERM 1; kill -KILL 1; echo junk > /proc/1/fd/1")
    assert session.run("echo alive").output == "alive\n"


def test_files_arrive_exactly(session):
    name = os.fsdecode(b"repo/caf\xe9 1.bin")
    tree = {
        name: File.of(bytes(range(256))),
        "repo/run": File.of(b"echo ran", EXECUTABLE),
        "repo/l": File.of(b"run", LINK),
    }
    session.lay(tree)
    assert session.run("repo/l && cp -a repo copy").output == "ran\n"
    assert session.collect("copy").written == {path.replace("repo", "copy"): file for path, file in tree.items()}


def test_laying_a_tree_undoes_all_that_a_command_did(session):
    tree = {"repo/a": File.of(b"one"), "repo/d/b": File.of(b"two"), "repo/gone": File.of(b"")}
    session.lay(tree)
    session.run(
        "cp -p repo/a /tmp/a; printf eno > repo/a; touch -r /tmp/a repo/a; rm -r repo/d; ln -s /tmp repo/d; "
        "mkdir -p repo/x/y; touch repo/x/y/z /dev/shm/s /var/tmp/v; chmod 0 repo/x"
    )
    del tree["repo/gone"]
    session.lay(tree)
    output = session.run("find /task /tmp /var/tmp /dev/shm -xdev ! -type d | sort; cat repo/a repo/d/b").output
    assert output == "/task/repo/a\n/task/repo/d/b\nonetwo"


def test_only_an_installer_writes_to_a_volume(sandbox, runtime):
    volumes = {ENVIRONMENT: uuid.uuid4().hex}
    with sandbox.open(SandboxSpec(runtime, volumes=volumes, installer=True)) as session:
        assert session.run(f"echo kept > {ENVIRONMENT}/file").status == 0
    with sandbox.open(SandboxSpec(runtime, volumes=volumes)) as session:
        done = session.run(f"cat {ENVIRONMENT}/file; touch {ENVIRONMENT}/other 2>/dev/null")
    assert (done.output, done.status) == ("kept\n", 1)
    sandbox.backend.remove_volume(volumes[ENVIRONMENT])
    assert not sandbox.backend.has_volume(volumes[ENVIRONMENT])


def test_a_lost_sandbox_is_our_failure_and_no_result(session):
    session.close()
    with pytest.raises(MachineryError, match="ended early"):
        session.run("true")


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox's processes are in a virtual machine")
def test_no_sandbox_outlives_a_killed_host(sandbox, runtime):
    marker = f"1000.{uuid.uuid4().int % 10**9}"
    code = f"""
import os
from taskmine.sandbox.contract import SandboxSpec
from taskmine.sandbox.isolation import Sandbox
box = Sandbox.choose({sandbox.backend.name!r}, os.environ.get("TASKMINE_IMAGE"))
box.open(SandboxSpec(box.runtime({runtime.python!r}))).run("sleep " + os.environ["MARKER"])"""
    with subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"MARKER": marker}) as host:
        started = eventually(lambda: host_processes(marker))
        host.kill()
    assert started
    assert eventually(lambda: not host_processes(marker))


def test_each_limit_is_declared(sandbox):
    assert set(sandbox.backend.enforces) == {"time", "memory", "processes", "disk", "output"}
