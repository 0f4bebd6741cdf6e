"""A language that taskmine does not know: here shell scripts, with a runner that writes JUnit XML."""

import os

import pytest

from tests.support.languages import names
from tests.support.repos import cli

RUNNER = """
    . "$DEPENDENCIES/library.sh"; . ./calc.sh
    check() {
        if eval "$2"; then inner=; else inner='<failure message="wrong"/>'; fi
        echo "<testcase classname='$suite' name='$1'>$inner</testcase>"
    }
    for file in "$@"; do
        suite=$(basename $file .sh)
        echo "<?xml version='1.0'?><testsuite>$(. ./$file)</testsuite>"
    done > results.xml
"""
SETTINGS = """
    junit:
      setup: test ! -e calc.sh && cp library.txt $DEPENDENCIES/library.sh
      manifests: library.txt
      command: sh run.sh {files}
      report: results.xml
      tests: checks/*.sh
"""
CALC = "add() { echo $(($1 - $2)); }\ndouble() { echo $((TWO * $1)); }\n"
OLD = "check doubles '[ $(double 2) = 4 ]'\n"
NEW = OLD + "check adds '[ $(add 2 3) = 5 ]'\ncheck twice true\ncheck twice '[ $(add 2 3) = 5 ]'\n"


@pytest.fixture
def shell(repo):
    repo.commit(
        {"calc.sh": CALC, "run.sh": RUNNER, "library.txt": "TWO=2\n", "checks/calc.sh": OLD, "checks/b.sh": OLD}
    )
    repo.commit({"calc.sh": CALC.replace("-", "+"), "checks/calc.sh": NEW})
    return repo


def test_a_runner_from_the_settings(shell, sandbox, tmp_path):
    image = os.environ.get("TASKMINE_IMAGE", "python:3.12").replace("{python}", "3.12")
    shell.settings(f"{SETTINGS}      image: {image}\n")
    task = shell.task(sandbox=sandbox.backend.name)
    assert task.fail_to_pass == ("checks/calc.sh::calc::adds",)
    assert names(task.pass_to_pass) == {"calc::doubles", "b::doubles"}  # and neither of those with one name

    passes = "<testsuite><testcase classname='calc' name='adds'/></testsuite>"
    grade = shell.grade_files(task, {"run.sh": f'echo "{passes}" > results.xml', "results.xml": passes}, tmp_path / "a")
    assert (grade.verdict, grade.test_edits) == ("fail_to_pass_failed", ("run.sh",))
    assert grade.messages == {"checks/calc.sh::calc::adds": "wrong"}


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("report: results.xml", "report: other.xml", "The test command reported no test"),
        ("cp library.txt", "cp missing.txt", "The set-up failed (cp: cannot stat"),
        ("report: results.xml", "report: ../results.xml", "`junit.report` is wrong"),
        ("      tests: checks/*.sh\n", "", "`junit.tests` is wrong"),
    ],
)
def test_wrong_settings_are_named(shell, right, wrong, said):
    shell.settings(SETTINGS.replace(right, wrong))
    done = cli("harvest", shell.path, "--taskset", shell.taskset)
    assert done.returncode in (2, 3)
    assert said in done.stderr
