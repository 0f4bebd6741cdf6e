"""Short ways to look at a task of any language."""

from contextlib import closing

from sandbox.ecosystem import ecosystem
from sandbox.recipe import Setup
from tasks.records.task import StoredTask
from workspace.taskset import TaskSet


def names(tests):
    return {test.partition("::")[2] for test in tests}


def as_an_agent(repo, task, sandbox, script):
    """The output of a script on the staged start."""
    taskset = TaskSet(repo.taskset)
    stored = StoredTask.load(taskset, task.id)
    setup = Setup(stored.environment, task.recipe, stored.runner_settings)
    with closing(ecosystem(stored.environment.ecosystem).bench(sandbox, setup, taskset.settings(), False)) as bench:
        stage = bench.stage(stored.start)
    with sandbox.open(stage.spec) as session:
        session.lay(stage.files)
        return session.run(f"{task.recipe.opening}; {script}", stage.variables).output


def all_text(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(errors="replace")
