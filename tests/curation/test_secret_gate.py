"""No command lets a task or a twin leave the machine while it holds a secret that has not been accepted."""

import copy
import json
import re
import shutil

import pytest

import taskmine
from tests.curation.two_tasks import edit, row_of
from tests.support.model_server import ModelServer
from tests.support.repos import FIXED, Repo, cli
from tests.tasks.made_up_keys import TOKEN

UNDECIDED = "a secret that is not yet decided on"
NOT_CARRIED_OUT = "a secret that is still to be replaced or excluded"
BLOCKED = pytest.mark.parametrize(
    ("decision", "obstacle"), [(None, UNDECIDED), ("exclude", NOT_CARRIED_OUT), ("replace", NOT_CARRIED_OUT)]
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Return a repository with two kept tasks: `clean`, and `leaky`, which holds a token and has a twin."""
    repo = Repo(tmp_path_factory.mktemp("gate")).with_calc()
    clean = repo.fix(message="Totals of two numbers come out as their difference, whatever signs they have")
    repo.commit({"deploy.txt": f"token = '{TOKEN}'\n"}, "Deploy")
    test = "import calc\ndef test_half():\n    assert calc.half(3) == 1.5\n"
    leaky = repo.commit({"calc.py": FIXED + "def half(a):\n    return a / 2\n", "tests/test_half.py": test})
    repo.harvest()
    repo.clean = repo.rows()[clean]["id"]
    repo.leaky = repo.rows()[leaky]["id"]
    assert repo.leaky < repo.clean  # The test of the limit needs the leaky task to come first.
    repo.fingerprint = re.search(r"key-[0-9a-f]+", row_of(repo, repo.leaky)["reason"])[0]
    edit(repo, {repo.clean: {"decision": "keep"}, repo.leaky: {"decision": "keep"}})
    taskmine.twin([repo.leaky], repo.taskset)
    [twin] = repo.taskset.glob("tasks/*-twin-*")
    repo.twin = twin.name
    return repo


@pytest.fixture
def repo(original, tmp_path):
    duplicate = copy.copy(original)
    duplicate.taskset = shutil.copytree(original.taskset, tmp_path / "taskset")
    return duplicate


def decide(repo, decision):
    if decision:
        repo.settings(f"secrets:\n  {repo.fingerprint}: {decision}\n")


def exposed_tasks(repo):
    path = repo.taskset / "exposures.jsonl"
    return [json.loads(line)["task"] for line in path.read_text().splitlines()] if path.exists() else []


@BLOCKED
@pytest.mark.parametrize(("kind", "target"), [("harbor", "out"), ("swebench", "out.jsonl")])
def test_an_export_leaves_out_the_task_and_its_twin_and_says_so(repo, tmp_path, decision, obstacle, kind, target):
    decide(repo, decision)
    done = cli("export", kind, tmp_path / target, "--twins", "--json", "--taskset", repo.taskset)
    assert json.loads(done.stdout)["tasks"] == exposed_tasks(repo) == [repo.clean]
    assert f"Left out: 2 with {obstacle}, such as {repo.leaky}." in done.stderr


@pytest.mark.parametrize("name", ["leaky", "twin"])
def test_naming_a_task_does_not_export_it(repo, tmp_path, name):
    with pytest.raises(taskmine.InputError, match="holds a secret that is not accepted"):
        taskmine.export_harbor(tmp_path / "out", repo.taskset, ids=[getattr(repo, name)])
    assert not (tmp_path / "out").exists()


def test_a_twin_stays_blocked_when_its_original_is_gone(repo, tmp_path):
    shutil.rmtree(repo.taskset / "tasks" / repo.leaky)
    for name in ("candidates.jsonl", "candidates.tsv"):
        (repo.taskset / name).unlink()
    export = taskmine.export_harbor(tmp_path / "out", repo.taskset, ids=[repo.twin, repo.clean])
    assert export.tasks == (repo.clean,)


def test_the_limit_counts_only_the_tasks_that_are_exported(repo, tmp_path):
    assert taskmine.export_harbor(tmp_path / "out", repo.taskset, limit=1).tasks == (repo.clean,)


def test_an_accepted_secret_blocks_nothing(repo, tmp_path):
    decide(repo, "accept")
    export = taskmine.export_harbor(tmp_path / "out", repo.taskset, twins=True)
    assert set(export.tasks) == {repo.clean, repo.leaky, repo.twin}


def test_a_harness_with_no_model_may_run_the_task_but_its_patch_is_not_exported(repo, tmp_path):
    taskmine.run(["oracle"], repo.taskset, repeats=1)
    assert {episode.task for episode in taskmine.episodes(repo.taskset)} == {repo.clean, repo.leaky}
    assert taskmine.export_predictions(tmp_path / "out.jsonl", repo.taskset) == exposed_tasks(repo) == [repo.clean]
    assert repo.leaky not in (tmp_path / "out.jsonl").read_text()


@BLOCKED
def test_no_model_is_sent_the_task_or_its_twin(repo, decision, obstacle):
    decide(repo, decision)
    with ModelServer() as server:
        options = {"model": "openai/m", "base_url": server.url()}
        [result] = taskmine.describe(ids=[repo.twin], taskset=repo.taskset, **options)
        with pytest.raises(taskmine.InputError, match="nothing to run"):
            taskmine.run(["base"], repo.taskset, tasks=[repo.leaky, repo.twin], **options)
    assert (result.outcome, result.detail) == ("skipped", f"It holds {obstacle}.")
    assert (server.requests, exposed_tasks(repo)) == ([], [])


def test_a_saved_check_lapses_and_the_page_lists_the_secret_when_its_acceptance_is_withdrawn(repo):
    decide(repo, "accept")
    assert taskmine.check([repo.leaky], repo.taskset)[0].sound
    assert repo.fingerprint not in taskmine.review(repo.taskset).read_text()
    decide(repo, "exclude")
    [failure] = taskmine.check([repo.leaky], repo.taskset)[0].failures
    assert failure.endswith("harvest or package it again to exclude it.")
    assert repo.fingerprint in taskmine.review(repo.taskset).read_text()
