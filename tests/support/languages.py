"""Short ways to look at a task of any language."""

from contextlib import closing

from taskmine.core.taskset import TaskSet
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.tasks.records.task import StoredTask


def names(tests):
    return {test.partition("::")[2] for test in tests}


def as_an_agent(repo, task, sandbox, script):
    """The output of a script on the staged start."""
    taskset = TaskSet(repo.taskset)
    stored = StoredTask.load(taskset, task.id)
    setup = TaskSetup(stored.environment, task.recipe, stored.runner_settings)
    with closing(TestRunner(sandbox, setup, taskset.settings(), False)) as runner:
        stage = runner.stage(stored.start)
    with sandbox.open(stage.spec) as session:
        session.lay(stage.files)
        return session.run(f"{task.recipe.opening_script}; {script}", stage.variables).output


def all_text(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode(errors="replace")
