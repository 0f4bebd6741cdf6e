"""The curator's workflow: the table both ways, roles and `describe`."""

import copy
import json
import shutil
import subprocess

import pytest

import taskmine
from taskmine.core.taskset import TaskSet
from taskmine.curation.editor import TaskSetEditor
from tests.curation.two_tasks import edit, mine_two_tasks, row_of
from tests.support.model_server import ModelServer
from tests.support.repos import cli, digest_of, write
from tests.support.requirements import unavailable

GOOD = "Calling `add` with two numbers subtracts them.\n\n    It should return their total, é 中."


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return mine_two_tasks(tmp_path_factory.mktemp("curation"))


@pytest.fixture
def repo(original, tmp_path):
    duplicate = copy.copy(original)
    duplicate.taskset = shutil.copytree(original.taskset, tmp_path / "taskset")
    return duplicate


def chosen(repo, **options):
    with TaskSetEditor.open(TaskSet(repo.taskset)) as editor:
        return set(editor.choose(**options))


def edit_record(repo, task_id, old, new):
    path = repo.taskset / "tasks" / task_id / "task.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_no_edits_change_nothing(repo):
    before = digest_of(repo.taskset)
    assert taskmine.curate(repo.taskset).edits == {}
    assert digest_of(repo.taskset) == before


def test_edits_are_applied_and_outlive_a_harvest_and_the_table(repo):
    edit_record(repo, repo.old, "source:", "# a remark\nsource:")
    edit(
        repo,
        {
            repo.old: {"decision": "Keep ", "prompt": GOOD, "role": "DEV", "note": "=see"},
            repo.new: {"decision": "drop"},
        },
    )
    assert taskmine.curate(repo.taskset).edits == {"decision": 2, "prompt": 1, "role": 1, "note": 1}
    (repo.taskset / "candidates.tsv").unlink()
    repo.harvest()
    task, row = taskmine.load_task(repo.old, repo.taskset), row_of(repo, repo.old)
    assert (task.prompt, task.role, row["decision"], row["note"]) == (GOOD + "\n", "dev", "keep", "'=see")
    assert "# a remark" in (repo.folder(task) / "task.yaml").read_text()
    assert taskmine.curate(repo.taskset).edits == {}
    edit(repo, {repo.new: {"decision": ""}})
    repo.harvest()
    assert taskmine.curate(repo.taskset).edits == {"decision": 1}


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"decision": "maybe"}, "row 2, has the decision 'maybe'"),
        ({"role": "test"}, "row 2, has the role"),
        ({"id": "1.2E+09"}, "row 2, has the unknown id"),
        ({"prompt": "#NAME?"}, "formula"),
    ],
)
def test_one_bad_cell_applies_nothing(repo, bad, words):
    edit(repo, {repo.old: {"prompt": GOOD}, repo.new: bad})
    before = digest_of(repo.taskset)
    done = cli("curate", "--taskset", repo.taskset)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    assert digest_of(repo.taskset) == before


def test_rows_that_were_filtered_away_keep_their_state(repo):
    edit(repo, {repo.new: {"decision": "drop"}})
    taskmine.curate(repo.taskset)
    edit(repo, {repo.old: {"note": "x"}}, keep=lambda row: row["id"] == repo.old)
    taskmine.curate(repo.taskset)
    assert (len(repo.rows()), row_of(repo, repo.new)["decision"]) == (3, "drop")


def test_choosing_applies_pending_edits_and_a_curators_prompt_is_checked(repo):
    assert chosen(repo) == {repo.old, repo.new}
    edit(repo, {repo.old: {"prompt": GOOD + " Write return a + b."}, repo.new: {"decision": "drop"}})
    assert (chosen(repo), chosen(repo, everything=True)) == (set(), {repo.old})
    assert row_of(repo, repo.old)["reason"].startswith("leak:")
    edit(repo, {repo.old: {"decision": "keep"}})
    assert chosen(repo) == {repo.old}


def test_a_prompt_edited_in_the_record_is_kept_and_a_conflict_is_a_message(repo):
    edit_record(repo, repo.old, "Adding two", "Summing two")
    repo.harvest()
    taskmine.curate(repo.taskset)
    assert row_of(repo, repo.old)["prompt"].startswith("Summing two")
    edit_record(repo, repo.old, "Summing two", "Totalling two")
    edit(repo, {repo.old: {"prompt": GOOD}})
    with pytest.raises(taskmine.InputError, match=r"edited differently in .*row 3 and .*task\.yaml"):
        taskmine.curate(repo.taskset)


def test_an_edit_saved_while_a_command_runs_is_kept(repo):
    edit(repo, {repo.old: {"decision": "keep"}})
    with TaskSetEditor.open(TaskSet(repo.taskset)) as editor:
        editor.curate()
        edit(repo, {repo.old: {"decision": "drop"}})
    assert row_of(repo, repo.old)["decision"] == "drop"


def test_a_round_trip_through_libreoffice(repo, tmp_path):
    if not shutil.which("soffice"):
        unavailable("LibreOffice is not installed")
    edit(repo, {repo.old: {"decision": "keep", "prompt": GOOD}})
    office = ["soffice", f"-env:UserInstallation=file://{tmp_path}/profile", "--headless"]
    shutil.copy(repo.taskset / "candidates.tsv", tmp_path / "sheet.csv")
    subprocess.run(
        [*office, "--infilter=CSV:9,34,76", "--convert-to", "xlsx", "--outdir", tmp_path, tmp_path / "sheet.csv"],
        check=True,
        capture_output=True,
    )
    subprocess.run(
        [
            *office,
            "--convert-to",
            "csv:Text - txt - csv (StarCalc):59,34,76",
            "--outdir",
            tmp_path,
            tmp_path / "sheet.xlsx",
        ],
        check=True,
        capture_output=True,
    )
    assert ";'=1+1 <" in (tmp_path / "sheet.csv").read_text().replace('"', "")
    shutil.copy(tmp_path / "sheet.csv", repo.taskset / "candidates.tsv")
    assert taskmine.curate(repo.taskset).edits == {"decision": 1, "prompt": 1}
    assert taskmine.load_task(repo.old, repo.taskset).prompt == GOOD + "\n"


def test_a_task_that_was_dev_never_becomes_holdout_again(repo):
    edit(repo, {repo.old: {"role": "dev"}})
    taskmine.curate(repo.taskset)
    shutil.rmtree(repo.taskset / "tasks" / repo.old)
    repo.harvest()
    edit_record(repo, repo.old, "role: dev", "role: holdout")
    with pytest.raises(taskmine.InputError, match="cannot be holdout, since it has been dev"):
        taskmine.curate(repo.taskset)


def test_a_fix_in_the_start_of_a_train_task_cannot_be_holdout(repo):
    edit(repo, {repo.new: {"role": "train"}})
    with pytest.raises(taskmine.InputError, match=f"{repo.old} cannot be holdout, since its fix is in the start"):
        taskmine.curate(repo.taskset)
    edit(repo, {repo.new: {"role": "holdout"}, repo.old: {"role": "train"}})
    assert taskmine.curate(repo.taskset).edits == {"role": 1}


def test_an_older_task_mined_after_a_train_task_is_dev(repo, tmp_path):
    repo.taskset = tmp_path / "other"
    repo.harvest(last=1)
    edit(repo, {repo.new: {"role": "train"}})
    taskmine.curate(repo.taskset)
    repo.harvest()
    assert row_of(repo, repo.old)["role"] == "dev"


def test_results_record_the_versions_and_an_edit_changes_them(repo):
    def versions():
        grade = taskmine.grade(repo.old, repo.taskset, patch=b"not a patch")
        return grade.task_digest, grade.taskset_digest

    before = versions()
    edit(repo, {repo.new: {"prompt": GOOD}})
    taskmine.curate(repo.taskset)
    assert (versions()[0] == before[0], versions()[1] == before[1]) == (True, False)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_describe_rewrites_drafts_through_the_same_checks(repo, server, provider):
    edit(repo, {repo.old: {"prompt": GOOD}})
    stale = (repo.taskset / "candidates.tsv").read_bytes()
    issue = "Splitting an odd amount between two people should keep the fraction."
    server.replies += [429, "Just write return a / 2 so that odd amounts keep their fraction.", issue]
    options = (
        "describe",
        "--model",
        f"{provider}/m",
        "--base-url",
        server.url(provider),
        "--taskset",
        repo.taskset,
        "--json",
    )
    done = cli(*options, **{f"{provider.upper()}_API_KEY": "sk-test-0123456789"})
    assert {item["task"]: item["outcome"] for item in json.loads(done.stdout)} == {
        repo.old: "skipped",
        repo.new: "rewritten",
    }
    assert "leak:" in str(server.requests[-1]["messages"][-1]["content"])
    write(repo.taskset, {"candidates.tsv": stale})  # a spreadsheet that was open all the while
    assert [item["outcome"] for item in json.loads(cli(*options).stdout)] == ["skipped", "skipped"]
    assert (
        taskmine.load_task(repo.new, repo.taskset).prompt
        == f"{issue}\n\nThe result must provide:\n- `calc.half(a)`: a new function.\n"
    )
    assert taskmine.load_task(repo.old, repo.taskset).prompt == GOOD + "\n"
    [exposure] = map(json.loads, (repo.taskset / "exposures.jsonl").read_text().splitlines())
    assert (exposure["task"], exposure["kind"], exposure["to"]) == (repo.new, "model", f"{provider}/m")
    assert subprocess.run(["grep", "-rq", "sk-test", repo.taskset]).returncode


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("replies", "status"), [(["Fix it", "Fix it"], 0), ([ModelServer.CUT_OFF], 0), ([400], 3), ([401], 2)]
)
def test_describe_keeps_the_draft_when_the_model_fails(repo, server, provider, replies, status):
    before = taskmine.load_task(repo.old, repo.taskset)
    server.replies += replies
    done = cli(
        "describe", repo.old, "--model", f"{provider}/m", "--base-url", server.url(provider), "--taskset", repo.taskset
    )
    assert (done.returncode, taskmine.load_task(repo.old, repo.taskset), server.replies) == (status, before, [])
