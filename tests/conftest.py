import os
import shutil

import pytest
from hypothesis import settings

from taskmine.core.errors import MachineryError
from taskmine.sandbox.isolation import Sandbox
from tests.support.repos import Repo
from tests.support.requirements import unavailable

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """One cache for all workers, apart from the user's. Tests that name no sandbox get the quicker one."""
    base = tmp_path_factory.getbasetemp()
    os.environ["TASKMINE_CACHE"] = str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
    os.environ.pop("TASKMINE_TASKSET", None)
    try:
        Sandbox.choose("bubblewrap")
        os.environ["TASKMINE_SANDBOX"] = "bubblewrap"
    except MachineryError:
        os.environ["TASKMINE_SANDBOX"] = "docker"


def pytest_sessionfinish(session):
    """Docker's volumes would outlive the temporary cache folder that they belong to."""
    if hasattr(session.config, "workerinput"):
        return
    import taskmine

    os.environ["TASKMINE_CACHE"] = str(session.config._tmp_path_factory.getbasetemp() / "cache")
    taskmine.clean()


def _sandbox(name):
    try:
        return Sandbox.choose(name, os.environ.get("TASKMINE_IMAGE"))
    except MachineryError as error:
        unavailable(str(error))


@pytest.fixture(scope="session", params=["bubblewrap", "docker"])
def sandbox(request, own_cache):
    return _sandbox(request.param)


@pytest.fixture(scope="session")
def docker_sandbox(own_cache):
    return _sandbox("docker")


@pytest.fixture(scope="session")
def bubblewrap(own_cache):
    return _sandbox("bubblewrap")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path)


@pytest.fixture(scope="session")
def mined_calc(tmp_path_factory, own_cache):
    repo = Repo(tmp_path_factory.mktemp("mined")).with_calc()
    repo.fix()
    # An interpreter that a Docker image of Debian 12 has too.
    repo.settings("python: 3.11" * ("3.11" in _sandbox(os.environ["TASKMINE_SANDBOX"]).backend.pythons()))
    repo.task()
    return repo.taskset


@pytest.fixture
def calc_set(mined_calc, tmp_path):
    """A task set with one ready task."""
    return shutil.copytree(mined_calc, tmp_path / "set")


@pytest.fixture
def calc(repo):
    """A repository whose `add` is wrong, with one passing test."""
    return repo.with_calc()


@pytest.fixture
def six_tasks(calc_set):
    """The fewest that can show a difference."""
    (task,) = (calc_set / "tasks").iterdir()
    for number in range(5):
        record = shutil.copytree(task, task.with_name(f"copy-{number}")) / "task.yaml"
        record.write_text(record.read_text().replace(f"id: {task.name}", f"id: copy-{number}"))
    return calc_set
