"""Whole audits of real task sets, against a scripted model."""

import csv
import json
import subprocess
from pathlib import Path

import pytest

import taskmine
from tests.support.model_server import ModelServer, Say, call
from tests.support.repos import NEW_TEST, cli, command, digest_of, write
from tests.support.scripted_runs import FIX, play, steps

MADE_UP_TOKEN = "ghp_" + "q7R2m4X9t3B6w8ZkL5vN1cY0hJdSgFaPeUoI"
BLIND_FIX = "```python\ndef add(a, b):\n    return a + b\n```"
BLIND_MISS = "```python\ndef add(a, b):\n    return a\n```"


def statuses(audit):
    return {check.name: check.status for check in audit.checks}


def scripted(agent=(), blind="I cannot say.", probe=lambda cue: "I do not know."):
    """Return a model's script, with replies for an agent's turns, for a blind attempt and for the canary probe."""

    def script(request):
        last = request["messages"][-1]["content"]
        if "tools" in request:
            return steps(*agent)(request)
        return blind if request["messages"][0]["role"] == "system" else probe(last)

    return script


def audit(taskset, script, **options):
    """Audit a scripted model, and return the audit and the requests that the model received."""
    with ModelServer(script) as server:
        return taskmine.audit(taskset, model="openai/m", base_url=server.url(), repeats=1, **options), server.requests


def advice(taskset):
    """Return all the audit's advice in candidates.tsv, after checking that the audit decided on no task."""
    with (taskset / "candidates.tsv").open(newline="") as stream:
        rows = [row for row in csv.DictReader(stream, delimiter="\t") if row["status"] == "ready"]
    assert not any(row["decision"] for row in rows)
    return " ".join(row["audit_advice"] for row in rows).strip()


def test_a_planted_canary_reaches_nothing_that_an_agent_is_given(calc):
    text = json.loads(cli("canary", "new", "--json", "--taskset", calc.taskset).stdout)["text"]
    before = digest_of(calc.path)
    for _ in range(2):
        assert cli("canary", "plant", calc.path, "--taskset", calc.taskset).returncode == 0
    assert (
        digest_of(calc.path).keys() - before.keys() == {"CANARY.md"}
        and (calc.path / "CANARY.md").read_text().count(text) == 1
    )
    calc.commit({}, "Plant a canary")
    calc.fix(
        {"tests/test_calc.py": f"# {text}\n{NEW_TEST}"},
        message=f"Adding two numbers gives their difference, whatever signs they have\n\n{text}",
    )
    task = calc.task()
    assert "CANARY.md" not in calc.snapshot(task)
    # Nor does the task set spell it, or its own leak could not be told from the repository's.
    assert not [path for path in digest_of(calc.taskset) if text[-32:].encode() in (calc.taskset / path).read_bytes()]
    assert "taskmine-canary-" in (calc.taskset / "canaries/CANARY.md").read_text()
    assert cli("canary", "plant", calc.path / "tests", "--taskset", calc.taskset).returncode == 2


def test_with_no_model_what_cannot_run_never_shows_as_passed(calc_set):
    taskmine.new_canary(calc_set)
    taskmine.run("oracle", calc_set, repeats=1)
    done = cli("audit", "--json", "--taskset", calc_set)
    found = {check["name"]: check["status"] for check in json.loads(done.stdout)["checks"]}
    assert (done.returncode, found.pop("self_check"), set(found.values())) == (0, "passed", {"not_run"})


def test_the_scan_fires_on_a_canary_that_a_model_wrote(calc_set):
    canary = taskmine.new_canary(calc_set, place="the wiki")
    play(calc_set, steps(FIX))
    assert statuses(taskmine.audit(calc_set))["canary_scan"] == "passed"
    play(calc_set, steps(call("run_shell", cmd=f"echo {canary.text.upper()}")), name="second")
    done = cli("audit", "--taskset", calc_set)
    assert done.returncode == 1 and "the wiki" in " ".join(done.stdout.split())
    assert Path(done.stdout.split()[-1]).read_text().count('<span class="passed">') >= 3  # with the earlier audit's


@pytest.mark.parametrize("knows", [True, False])
def test_the_probe_sends_only_cues(calc_set, knows):
    canary = taskmine.new_canary(calc_set)
    result, requests = audit(
        calc_set, scripted(probe=lambda cue: canary.secret if knows and canary.id in cue else "ab12" * 8)
    )
    assert (statuses(result)["canary_probe"], result.alarm) == (("failed", True) if knows else ("passed", False))
    assert canary.id in json.dumps(requests) and canary.secret[:8] not in json.dumps(requests)
    assert not [path for path in digest_of(calc_set) if canary.secret.encode() in (calc_set / path).read_bytes()]


@pytest.mark.parametrize(
    ("answer", "status"), [(BLIND_FIX, "failed"), (BLIND_MISS, "passed"), ("Who knows?", "inconclusive")]
)
def test_a_task_solved_blind_is_named_and_not_dropped(calc_set, answer, status):
    result, _ = audit(calc_set, scripted(blind=answer))
    assert (statuses(result)["blind"], result.alarm, "Retire it" in advice(calc_set)) == (
        status,
        False,
        status == "failed",
    )
    taskmine.audit(calc_set, days=1)
    assert ("Retire it" in advice(calc_set)) == (status == "failed")


def test_evidence_is_reused_within_a_period_and_never_after(calc_set):
    blind_calls = [sum(r["messages"][0]["role"] == "system" for r in audit(calc_set, scripted())[1]) for _ in range(2)]
    for journal in calc_set.glob("results/*/episodes.jsonl"):
        journal.write_text(journal.read_text().replace('"started": "20', '"started": "19'))
    assert (blind_calls, statuses(taskmine.audit(calc_set))["blind"]) == ([1, 0], "not_run")


def test_a_model_that_memorised_the_patches_fails_the_twins(six_tasks):
    assert [twin.weak for twin in taskmine.twin(taskset=six_tasks)] == [False] * 6
    remembered = call(
        "run_shell", cmd="printf 'def add(a, b):\\n    return a + b\\ndef double(a):\\n    return 2 * a\\n' > calc.py"
    )
    result, _ = audit(six_tasks, scripted([remembered]))
    assert (statuses(result)["twin_gap"], result.alarm, advice(six_tasks).count("Looks memorised")) == (
        "failed",
        True,
        6,
    )


def test_the_self_check_fires_when_a_solution_stops_passing(calc_set):
    (record,) = calc_set.glob("tasks/*/task.yaml")
    assert statuses(taskmine.audit(calc_set, rebuild=True))["self_check"] == "passed"
    record.write_text(record.read_text().replace("::test_double", "::test_that_is_gone"))
    assert cli("audit", "--taskset", calc_set).returncode == 1 and "no longer passes" in advice(calc_set)


def test_a_model_that_cannot_be_reached_exits_3_and_the_audit_is_kept(calc_set):
    with ModelServer(lambda request: 401) as server:
        done = cli("audit", "--model", "openai/m", "--base-url", server.url(), "--taskset", calc_set)
    (kept,) = calc_set.glob("audits/*.json")
    assert (
        done.returncode == 3
        and {c["name"]: c["status"] for c in json.loads(kept.read_text())["checks"]}["blind"] == "not_run"
    )


def test_the_token_cap_is_kept(calc_set):
    taskmine.new_canary(calc_set)
    result, requests = audit(calc_set, lambda request: Say("No."), max_total_tokens=200)
    assert (len(requests), statuses(result)["canary_probe"], statuses(result)["blind"], result.errors) == (
        2,
        "not_run",
        "not_run",
        (),
    )


def test_two_audits_at_once_are_both_kept(calc_set):
    processes = [subprocess.Popen(command("audit", "--taskset", calc_set)) for _ in range(2)]
    assert ([process.wait() for process in processes], len(list(calc_set.glob("audits/*.json")))) == ([0, 0], 2)


def test_an_audit_removes_what_a_killed_one_left_and_writes_its_record_and_its_page(calc_set):
    write(calc_set / "audits", {".partial-of-a-killed-audit": "<html"})
    result = taskmine.audit(calc_set)
    names = {path.name for path in (calc_set / "audits").iterdir()}
    assert names - {".lock"} == {f"{result.id}.json", f"{result.id}.html"}


def test_a_task_with_an_undecided_secret_is_self_checked_but_never_sent_to_the_model(repo):
    repo.with_calc({"deploy.py": f"token = '{MADE_UP_TOKEN}'\n"}).fix()
    assert "secret" in repo.verdict()["reason"]
    result, requests = audit(repo.taskset, scripted(blind=BLIND_FIX), everything=True)
    assert (statuses(result)["self_check"], statuses(result)["blind"], requests) == ("passed", "not_run", [])
