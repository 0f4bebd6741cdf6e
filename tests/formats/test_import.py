"""Importing Harbor jobs, whose files are written here as Harbor writes them, and HumanEval's records."""

import json
import shutil
from pathlib import Path

import pytest

import taskmine
from taskmine.core import documents
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import PLAIN
from taskmine.curation.editor import TaskSetEditor
from taskmine.formats import humaneval
from taskmine.tasks.records import exposures
from taskmine.tasks.records.episodes import RunFolder, read_episodes
from taskmine.tasks.records.task import StoredTask
from tests.support.repos import cli, digest_of, write

PROMPT = 'def half(n):\n    return n // 2\n\n\ndef twice(n):\n    """The inverse of `half`."""\n'
RECORD = {
    "task_id": "HumanEval/7",
    "prompt": PROMPT,
    "entry_point": "twice",
    "canonical_solution": "    return 2 * n\n",
    "test": "\ndef check(candidate):\n    for n in range(5):\n        assert half(candidate(n)) == n\n",
}
SOLVED = {"solution.py": [PLAIN, PROMPT + "    return n + n\n"]}


def parse(*records):
    return humaneval.parse_problems("".join(f"{json.dumps(record)}\n" for record in records).encode(), "data")


def add(taskset, *records):
    with TaskSetEditor.open(taskset) as editor:
        return humaneval.add_problems(editor, parse(*records))


@pytest.fixture
def taskset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add(taskset := TaskSet(tmp_path / "taskset"), RECORD)
    return taskset


def test_a_record_becomes_a_sound_task_that_hides_its_origin(taskset):
    stored = StoredTask.load(taskset, "he-007")
    assert {path: file.read().decode() for path, file in stored.start.items()} == {"solution.py": PROMPT}
    assert "humaneval" not in stored.task.prompt.lower()
    origin = stored.task.origin
    assert (origin["id"], origin["license"], origin["commit"]) == ("HumanEval/7", "MIT", humaneval.COMMIT)
    assert origin["record_sha256"] == parse(RECORD)[0].digest
    assert [(check.sound, check.failures) for check in taskmine.check()] == [(True, ())]


@pytest.mark.parametrize("body", ["    return 0\n", "    exit(0)\n", "    return n\n\n\nhalf = lambda n: n\n"])
def test_wrong_completions_fail(taskset, body):
    assert taskmine.grade("he-007", folder=write("attempt", {"solution.py": (PROMPT + body).encode()})).passed is False


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"task_id": "HumanEval/../7"}, "`task_id` is wrong"),
        ({"task_id": "HumanEval/7"}, "repeats the id"),
        ({"prompt": 7}, "`prompt` is wrong"),
        ({"extra": ""}, "unknown key"),
        ({"entry_point": "twice; import os"}, "defines no function"),
        ({"canonical_solution": "    return (\n"}, "the solution is not valid Python"),
        ({"test": "assert True\n"}, "no function 'check'"),
    ],
)
def test_bad_records(change, message):
    with pytest.raises(taskmine.InputError, match=f"line 2.*{message}"):
        parse(RECORD, {**RECORD, "task_id": "HumanEval/8", **change})


def test_no_record_is_run(taskset, tmp_path):
    add(taskset, {**RECORD, "task_id": "HumanEval/8", "prompt": f"open({str(tmp_path / 'ran')!r}, 'w')\n{PROMPT}"})
    assert taskset.task_ids() == ["he-007", "he-008"] and not (tmp_path / "ran").exists()


def test_importing_records_again_changes_nothing(taskset):
    before = digest_of(taskset.root)
    assert add(taskset, RECORD).new == 0
    with pytest.raises(taskmine.InputError, match="another task he-007"):
        add(taskset, {**RECORD, "task_id": "HumanEval/1"}, {**RECORD, "canonical_solution": "    return n + n\n"})
    assert digest_of(taskset.root) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "--accept-license MIT"), (["--accept-license", "GPL"], "MIT"), (["--accept-license", "MIT"], "SHA-256")],
)
def test_only_the_pinned_file_is_imported(tmp_path, arguments, message):
    write(tmp_path, {"data.jsonl.gz": json.dumps(RECORD)})
    done = cli("import", "humaneval", "data.jsonl.gz", *arguments, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "taskset").exists()


@pytest.fixture
def trial(taskset):
    """Export the task set, and return a function that writes a trial of its task."""
    taskmine.export_harbor("out")
    exported = json.loads(Path("out/taskmine-manifest.json").read_text())["tasks"]["he-007"]
    exported = {key: exported[key] for key in ("task", "version", "wall_seconds")}

    def write_trial(name, reward=1, exception=None, job="a", agent="coder", config=(), files=()):
        result = {
            "task_name": "taskmine/he-007",
            "trial_name": name,
            "started_at": "2026-01-01T12:00:00+02:00",
            "config": {"job_id": job, "task": {"path": "out/he-007"}, **dict(config)},
            "agent_info": {"name": agent, "version": "1", "model_info": {"name": "m", "provider": "p"}},
            "agent_result": {"n_input_tokens": 30, "n_output_tokens": 4, "cost_usd": None},
            "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
            "exception_info": exception and {"exception_type": exception, "exception_message": "KEY=secret"},
        }
        grade = {"verdict": "passed" if reward else "fail_to_pass_failed", "tampered": False, "exported": exported}
        verified = {"verifier/grade.json": grade, "artifacts/opt/attempt.json": SOLVED if reward else {}}
        every = {"result.json": result, **(verified if reward is not None else {}), **dict(files)}
        write(f"jobs/{job}/{name}", {p: v if isinstance(v, Path) else json.dumps(v) for p, v in every.items()})

    return write_trial


def episodes(taskset):
    return {episode.id: episode for episode in read_episodes(taskset)}


def test_an_error_is_no_attempt_and_a_limit_is(taskset, trial):
    trial("solved")
    trial("failed", 0)
    trial("slow", 1, "AgentTimeoutError")
    trial("provider", 0, "ApiRateLimitError")
    trial("verifier", None, "RewardFileNotFoundError")
    trial("unverified", None, "AgentTimeoutError")
    trial("oracle", 0, agent="oracle", files={"agent/exit-code.txt": 1})
    write("jobs/a/running", {"config.json": "{}"})
    job = taskmine.import_harbor_job("jobs/a")
    assert (job.trials, job.passed, job.failed, job.errors, job.unfinished) == (7, 2, 1, 4, 1)
    assert {name: (episode.passed, episode.ended) for name, episode in episodes(taskset).items()} == {
        "solved": (True, "finished"),
        "failed": (False, "finished"),
        "slow": (True, "time"),
        **dict.fromkeys(("provider", "verifier", "unverified", "oracle"), (None, "error")),
    }
    solved = episodes(taskset)["solved"]
    assert (solved.setup.model, solved.started) == ("p/m", "2026-01-01T10:00:00+00:00")
    assert (solved.usage.input_tokens, solved.usage.cost, solved.turns) == (30, None, None)
    assert ("model", "p/m") in [(exposure.kind, exposure.to) for exposure in exposures.read(taskset)]


def test_a_job_counts_once_even_if_copied_or_resumed(taskset, trial):
    trial("first")
    taskmine.import_harbor_job("jobs/a")
    trial("second", 0)
    shutil.copytree("jobs/a", "copy")
    assert [taskmine.import_harbor_job(folder).new for folder in ("copy", "jobs/a")] == [1, 0]
    assert len({episode.repeat for episode in read_episodes(taskset)}) == len(read_episodes(taskset)) == 2


def test_two_jobs_are_compared_and_an_error_is_in_no_rate(taskset, trial):
    for number, reward in enumerate((1, 0, 0, None)):
        trial(f"a{number}", reward)
    trial("b", 0, job="b", agent="idle")
    for job in "ab":
        taskmine.import_harbor_job(f"jobs/{job}")
    report = json.loads(cli("report", "--json").stdout)
    coder, idle = sorted(report["harnesses"], key=lambda harness: harness["name"])
    assert (coder["pass_rate"], coder["pass_at_k"]["3"], idle["pass_rate"]) == (pytest.approx(1 / 3), 1, 0)
    assert abs(report["comparisons"][0]["delta"]) == pytest.approx(1 / 3)


def test_budgets_are_what_harbor_really_allowed_and_options_stay_out(taskset, trial):
    trial("plain")
    trial("doubled", config={"timeout_multiplier": 2, "agent": {"max_timeout_sec": 100, "kwargs": {"max_turns": 5}}})
    trial("keyed", None, "ApiError", config={"agent": {"kwargs": {"api_key": "secret"}}})
    taskmine.import_harbor_job("jobs/a")
    found = episodes(taskset)
    assert (found["doubled"].budget.max_turns, found["doubled"].budget.wall_seconds) == (5, 200)
    assert found["keyed"].budget == found["plain"].budget != taskmine.load_task("he-007").budget
    assert found["keyed"].setup != found["plain"].setup
    assert b"secret" not in next(taskset.results.glob("*/episodes.jsonl")).read_bytes()


def test_a_trial_keeps_the_version_that_it_ran(taskset, trial):
    version = StoredTask.load(taskset, "he-007").version
    trial("solved")
    trial("broken", None, "RuntimeError")
    documents.amend(taskset.task("he-007").record, {"prompt": "Write `twice`."})
    taskmine.export_harbor("out", overwrite=True, everything=True)
    taskmine.import_harbor_job("jobs/a")
    assert {episode.task_version for episode in read_episodes(taskset)} == {version}


def test_trajectories_are_joined_and_links_are_not_followed(taskset, trial, tmp_path):
    first = {"steps": [{"step_id": 1, "source": "user", "message": "a"}], "continued_trajectory_ref": "more.json"}
    more = {"steps": [{"step_id": 1, "source": "agent", "message": "b"}]}
    write(tmp_path, {"private.json": json.dumps(more)})
    trial("long", files={"agent/trajectory.json": first, "agent/more.json": more})
    trial("linked", files={"agent/trajectory.json": tmp_path / "private.json"})
    trial("damaged", files={"agent/trajectory.json": [1]})
    run = RunFolder.named(taskset, taskmine.import_harbor_job("jobs/a").run)
    assert [path.name for path in run.root.glob("traces/*")] == ["long.json"]
    steps = json.loads(run.trace("long").read_text())["steps"]
    assert [(step["step_id"], step["message"]) for step in steps] == [(1, "a"), (2, "b")]
    assert episodes(taskset)["long"].turns == 1


def test_a_job_that_cannot_be_read_whole_imports_nothing(taskset, trial):
    trial("broken", None, "RuntimeError")
    write("jobs/a", {"job.log": ""})
    Path("out").rename("moved")
    for folder, message in (("jobs", "whole jobs"), ("moved", "no finished trial"), ("jobs/a", "pass --export")):
        with pytest.raises(taskmine.InputError, match=message):
            taskmine.import_harbor_job(folder)
    write("jobs/a/cut", {"result.json": '{"task_name": '})
    with pytest.raises(taskmine.InputError, match="not valid JSON"):
        taskmine.import_harbor_job("jobs/a", export="moved")
    assert not taskset.results.exists()
    shutil.rmtree("jobs/a/cut")
    assert taskmine.import_harbor_job("jobs/a", export="moved").errors == 1


def test_predictions_hold_one_attempt_at_each_task(taskset, trial):
    trial("a")
    trial("b", 0)
    trial("c", 0, agent="idle")
    taskmine.import_harbor_job("jobs/a")
    for options, message in (({}, "--harness with one of coder, idle"), ({"harness": "coder"}, "--repeat with one of")):
        with pytest.raises(taskmine.InputError, match=message):
            taskmine.export_predictions("p.jsonl", **options)
    assert not Path("p.jsonl").exists()
    assert cli("export", "predictions", "p.jsonl", "--harness", "coder", "--repeat", 1).returncode == 0
    (row,) = map(json.loads, Path("p.jsonl").read_text().splitlines())
    assert (row["instance_id"], row["model_name_or_path"]) == ("he-007", "coder__p/m")
    assert taskmine.grade("he-007", patch=row["model_patch"].encode()).passed
