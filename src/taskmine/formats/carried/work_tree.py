"""An agent's work tree: `stage` builds it into the image, and `collect FILE` writes down what the agent changed."""

import os
import pickle
import subprocess
import sys

from taskmine.formats.carried import files
from taskmine.formats.carried.worker import REPO, TASK, Worker

USER = "agent"
HOME = "/opt/taskmine"  # only root can read it
SNAPSHOT = HOME + "/start.tar.gz"
STAGE_JOB = "stage.json"
MAX_GROWTH = 512 << 20
_STAGED = HOME + "/staged.pickle"


def _commit(start: files.Tree, worker: Worker) -> None:
    """A new repository with one commit, which converts no bytes whatever the project's attributes say."""
    script = (
        "git init -q && mkdir -p .git/info && echo '* -text -filter -ident' > .git/info/attributes && "
        "git config user.name agent && git config user.email agent@localhost && "
        "git update-index --add --remove -z --stdin && git commit -q --allow-empty -m Start && "
        "git ls-files --others --exclude-standard | sed 's|^|/|' >> .git/info/exclude"
    )
    variables = {"PATH": os.environ["PATH"], "HOME": "/nonexistent"}
    paths = b"".join(os.fsencode(path) + b"\0" for path in start)
    subprocess.run(script, shell=True, check=True, cwd=REPO, env=variables, input=paths, preexec_fn=worker.become)


def _guard_programs() -> None:
    """Harbor runs commands as root with the same PATH, so the agent must not add to the programs beside the tree."""
    os.chown(TASK, 0, 0)
    os.chmod(TASK, 0o1777)
    for folder in (os.path.join(TASK, name) for name in os.listdir(TASK)):
        if folder != REPO and ":%s/" % folder in ":" + os.environ["PATH"]:
            subprocess.check_call(["chown", "-hR", "0:0", folder])


def stage() -> None:
    job, start = files.load(STAGE_JOB), files.read_snapshot(SNAPSHOT)
    worker = Worker(USER, job)
    failed = worker.build(start, job["builds"])
    if failed:
        sys.exit("The start does not build:\n" + failed.output)
    _commit(start, worker)
    files.remove(job["variables"]["HOME"])
    _guard_programs()
    with open(_STAGED, "wb") as stream:
        pickle.dump(files.read_folder(REPO), stream)


def collect(target: str) -> None:
    """What the build made is no part of the attempt. An attempt that is too large is written as null."""
    with open(_STAGED, "rb") as stream:
        staged = pickle.load(stream)
    too_large = files.size_of(REPO) > os.path.getsize(_STAGED) + MAX_GROWTH
    files.save(None if too_large else files.pack(files.read_folder(REPO), staged), target)


if __name__ == "__main__":
    if sys.argv[1] == "stage":
        stage()
    else:
        collect(sys.argv[2])
