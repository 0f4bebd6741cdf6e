"""A user's program that calls everything in docs/python-api.md: `api_tour.py REPOSITORY MODEL_URL [HUMANEVAL_FILE]`.

It is run in a folder that has modules of its own called `tasks`, `runner` and `harnesses`.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import harnesses
import runner

import taskmine
import tasks  # noqa: TID251

repository, model_url, *humaneval_file = sys.argv[1:]
model = {"model": "openai/scripted", "base_url": model_url}


def error_of(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except (taskmine.TaskmineError, taskmine.Rejected) as error:
        return error
    raise AssertionError(f"{function.__name__} raised nothing")


def unpack(task_id, folder):
    with tarfile.open(f"taskset/tasks/{task_id}/start.tar.gz") as archive:
        archive.extractall(folder)
    return Path(folder)


# Mining and grading.
assert taskmine.doctor()
assert len(taskmine.list_candidates(repository)) >= 3
task_id, other_id = sorted(taskmine.harvest(repository).task_ids)
assert taskmine.load_task(task_id).fail_to_pass == ("tests/test_export.py::test_repeated_order",)
solution = Path(f"taskset/tasks/{task_id}/solution.patch").read_bytes()
assert taskmine.grade(task_id, patch=solution).passed
start = unpack(task_id, "start")
assert not taskmine.grade(task_id, folder=start).passed
assert isinstance(error_of(taskmine.load_task, "no-such-task"), taskmine.InputError)

# A hand-written task, and one that is no task.
fixed = shutil.copytree(repository, Path("fixed"), ignore=shutil.ignore_patterns(".git"))
prompt = "Repeated orders are exported twice, and a large discount makes a price negative."
assert taskmine.package("by-hand", "other-set", start=start, fixed=fixed, prompt=prompt).id == "by-hand"
untested = unpack(task_id, "untested")
(untested / "src/orders/extra.py").write_text("VALUE = 1\n")
rejection = error_of(taskmine.package, "untested", "other-set", start=start, fixed=untested, prompt=prompt)
assert isinstance(rejection, taskmine.Rejected) and rejection.code == "already_green", rejection

# Curating.
assert taskmine.review().exists()
taskmine.curate()
assert [outcome.task for outcome in taskmine.describe(ids=[other_id], **model)] == [other_id]
assert [check.sound for check in taskmine.check([task_id])] == [True]
assert len(taskmine.twin([task_id])) == 1


class Stubborn(taskmine.Harness):
    name = "stubborn"

    def initial_messages(self):
        return [taskmine.Message("user", self.work.prompt)]

    def run_tool(self, name, arguments):
        raise taskmine.ToolError("No tools today.")


# Running agents.
taskmine.run(["oracle", "nop"], tasks=[task_id], repeats=1)
taskmine.run([Stubborn], tasks=[task_id], repeats=1, name="own", **model)
episodes = taskmine.episodes()
assert sorted(episode.passed for episode in episodes) == [False, False, True]
assert "No tools today." in json.dumps(taskmine.trace(episodes[-1].id))
assert len(taskmine.report().harnesses) == 3
assert "A gate needs" in str(error_of(taskmine.gate, "main", baseline="oracle"))

# Auditing.
assert taskmine.new_canary(place="wiki").text
assert taskmine.plant_canary(shutil.copytree(repository, "planted")).text
assert not taskmine.audit().alarm

# Other tools' formats.
assert len(taskmine.export_harbor("harbor", ids=[task_id]).tasks) == 1
assert len(taskmine.export_swebench("tasks.jsonl", ids=[task_id]).tasks) == 1
assert list(taskmine.export_predictions("predictions.jsonl", run="main", harness="oracle")) == [task_id]
trial = {
    "task_name": f"taskmine/{task_id}",
    "trial_name": "one",
    "started_at": "2026-01-01T12:00:00Z",
    "config": {"job_id": "job", "task": {"path": f"harbor/{task_id}"}},
    "agent_info": {"name": "coder", "version": "1"},
    "verifier_result": {"rewards": {"reward": 1}},
}
Path("job/one").mkdir(parents=True)
Path("job/one/result.json").write_text(json.dumps(trial))
assert taskmine.import_harbor_job("job", export="harbor").trials == 1
if humaneval_file:
    assert taskmine.import_humaneval(humaneval_file[0], "humaneval", accept_license="MIT").new == 164
else:
    assert "SHA-256" in str(error_of(taskmine.import_humaneval, "tasks.jsonl", "humaneval", accept_license="MIT"))

assert taskmine.clean() > 0
assert issubclass(taskmine.MachineryError, taskmine.TaskmineError)
print(tasks.OWNER, runner.OWNER, harnesses.OWNER)
