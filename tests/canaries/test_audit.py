import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import taskmine
from taskmine.canaries import trends
from taskmine.canaries.registry import mint
from taskmine.canaries.scan import scan
from taskmine.canaries.twin_gap import twin_gap
from tests.support.episodes import episode, results
from tests.support.model_server import ModelServer, Say, call
from tests.support.repos import NEW_TEST, cli, command, digest_of, write
from tests.support.requirements import unavailable
from tests.support.scripted_runs import FIX, play, steps

BLIND_FIX = "```python\ndef add(a, b):\n    return a + b\n```"
BLIND_MISS = "```python\ndef add(a, b):\n    return a\n```"


def statuses(audit):
    return {check.name: check.status for check in audit.checks}


def scripted(agent=(), blind="I cannot say.", probe=lambda cue: "I do not know."):
    def script(request):
        last = request["messages"][-1]["content"]
        if "tools" in request:
            return steps(*agent)(request)
        return blind if request["messages"][0]["role"] == "system" else probe(last)

    return script


def audit(taskset, script, **options):
    with ModelServer(script) as server:
        return taskmine.audit(taskset, model="openai/m", base_url=server.url(), repeats=1, **options), server.requests


def advice(taskset):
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


CANARY = mint()


@pytest.mark.parametrize(
    ("steps", "status"),
    [
        ([{"source": "agent", "message": " \n".join(CANARY.secret.upper())}], "failed"),
        ([{"source": "agent", "reasoning_content": "\u00a0\r\n# ".join([CANARY.secret[:9], CANARY.secret[9:20]])}], "failed"),
        ([{"source": "agent", "message": "x" * ((4 << 20) - 60) + CANARY.secret[:16]}], "failed"),
        ([{"source": "agent", "message": CANARY.text, "observation": {"results": [{"content": CANARY.text}]}}], "failed"),
        ([{"source": "agent", "message": CANARY.cue + "0" * 32}], "passed"),
        ([{"source": "user", "message": CANARY.text}, {"source": "agent", "message": CANARY.text}], "passed"),
        ([{"source": "agent", "observation": {"results": [{"content": CANARY.text}]}}, {"source": "agent", "message": CANARY.text}], "passed"),
        (CANARY.text, "inconclusive"),
    ],
    ids=range(8),
)  # fmt: skip
def test_the_scan_tells_written_from_shown(tmp_path, steps, status):
    (path := tmp_path / "trace.json").write_text(json.dumps({"steps": steps}))
    assert scan([path], [CANARY]).status == status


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


def twins_of(outcomes):
    return [e.model_copy(update={"twin_of": e.task, "task": f"{e.task}-twin-1"}) for e in results("base", outcomes)]


@pytest.mark.parametrize(
    ("originals", "twins", "status"),
    [
        ("111 010 100 " * 4, "110 011 100 " * 4, "passed"),
        ("000 " * 12, "000 " * 12, "inconclusive"),
        ("111 " * 5, "000 " * 5, "inconclusive"),
        ("000 100 " * 6, "111 " * 12, "passed"),
    ],
)
def test_the_twin_gap_stays_quiet(originals, twins, status):
    assert twin_gap(results("base", originals) + twins_of(twins)).status == status


def test_the_self_check_fires_when_a_solution_stops_passing(calc_set):
    (record,) = calc_set.glob("tasks/*/task.yaml")
    assert statuses(taskmine.audit(calc_set, rebuild=True))["self_check"] == "passed"
    record.write_text(record.read_text().replace("::test_double", "::test_that_is_gone"))
    assert cli("audit", "--taskset", calc_set).returncode == 1 and "no longer passes" in advice(calc_set)


@pytest.mark.parametrize(
    ("seen", "said"),
    [
        ([("one", "a"), ("two", "a")], "one id throughout"),
        ([("one", "a"), ("two", "b")], "a, then b, across runs"),
        ([("one", "a"), ("one", "b")], "within run one"),
    ],
)
def test_drift(seen, said):
    assert (
        said
        in trends.drift([episode("base", "t", True, run=run, model_ids=(name,)) for run, name in seen], "2026").reason
    )


def test_saturation():
    assert trends.saturation(results("a", "11110 00001") + results("b", "1 0"), "2026").status == "passed"
    finding = trends.saturation(results("a", "111 000 11") + results("b", "11 00 11"), "2026")
    assert {task: text[:8] for task, text in finding.advice.items()} == {"task-0": "Too easy", "task-1": "Check th"}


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


def job(taskset, scheduler):
    awkward = shutil.move(taskset, taskset.with_name("it's 100% $HOME"))
    done = cli(
        "audit",
        "--print-schedule",
        scheduler,
        "--days",
        9,
        "--taskset",
        awkward,
        OPENAI_API_KEY="sk-secret",
        PATH="/usr/bin:/bin",
    )
    assert "--days=9" in done.stdout and "sk-secret" not in done.stdout
    return awkward, done.stdout


def validator(name):
    return shutil.which(name) or unavailable(f"{name} is not installed.")


def test_the_cron_line_runs_in_an_empty_environment(calc_set, tmp_path):
    taskset, text = job(calc_set, "cron")
    line = text.splitlines()[-1].split(maxsplit=5)[5].replace(r"\%", "%")
    assert subprocess.run(["/bin/sh", "-c", line], env={}, cwd="/").returncode == 0
    assert len(list(taskset.glob("audits/*.html"))) == 1
    assert subprocess.run([validator("crontab"), "-n", write(tmp_path, {"table": text}) / "table"]).returncode == 0


def test_systemd_accepts_its_units(calc_set, tmp_path):
    units = dict(part.split("\n", 1) for part in job(calc_set, "systemd")[1].split("# ~/.config/systemd/user/")[1:])
    done = subprocess.run(
        [validator("systemd-analyze"), "verify", *write(tmp_path / "units", units).iterdir()], capture_output=True
    )
    assert (len(units), done.returncode, done.stderr) == (2, 0, b"")


def test_actionlint_accepts_the_workflow(calc_set):
    os.mkdir(calc_set.parent / ".git")
    text = job(calc_set, "github")[1]
    assert "--taskset './it'" in text
    assert subprocess.run([validator("actionlint"), "-"], input=text.encode()).returncode == 0
