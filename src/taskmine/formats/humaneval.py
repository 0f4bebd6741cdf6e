"""Importing OpenAI's HumanEval problems as tasks. None of their code is run here.

This is also the worked example of adapting another benchmark.
"""

import ast
import gzip
import hashlib
import json
import platform
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from pydantic import ConfigDict, Field

from taskmine.core import documents
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.errors import InputError
from taskmine.core.patches import make_patch
from taskmine.core.settings import Limits, RepositorySettings
from taskmine.core.taskset import TaskSet
from taskmine.core.tree import File
from taskmine.curation.editor import TaskSetEditor
from taskmine.languages.recipe import Environment, Recipe, Suite
from taskmine.tasks.packaging.task_folder import PackagedFiles, new_task_folder, publish
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.task import StoredTask, Task

SOURCE = "humaneval"
LICENSE = "MIT"
# Only the data file with this SHA-256, from this commit of OpenAI's repository, is imported.
COMMIT = "6d43fb980f9fee3c892a914eda09951f772ad10d"
SHA256 = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"
_URL = "https://github.com/openai/human-eval"
_MAX_BYTES = 1 << 20  # The real file has 45 KB.
_SOLUTION_PATH = "solution.py"
_TEST_PATH = "tests/test_solution.py"
_RECIPE = Recipe(
    suites=(Suite(runner="unittest"),), import_roots=(".",), limits=Limits(run_seconds=60, test_seconds=10)
)
# The test file starts with the problem's own code, so that an attempt cannot replace a helper which `check` calls.
_TEST_FILE = """{prompt}

from solution import {entry_point}
{test}

import random
import unittest


class Check(unittest.TestCase):
    def test_check(self):
        random.seed(0)
        check({entry_point})
"""


class HumanEvalProblem(FrozenModel):
    """One problem from HumanEval.jsonl: a function to complete, its solution and a test."""

    model_config = ConfigDict(strict=True)

    task_id: str = Field(pattern=r"^HumanEval/(0|[1-9][0-9]{0,2})$")
    prompt: str  # This is Python code that ends with the signature and docstring of the function to complete.
    entry_point: str  # This is that function's name.
    canonical_solution: str  # This is that function's body.
    test: str  # This is Python code that defines `check(candidate)`.

    @property
    def id(self) -> str:
        """Return the taskmine id for this problem: `HumanEval/7` gives `he-007`."""
        return f"he-{int(self.task_id.partition('/')[2]):03}"

    @property
    def digest(self) -> str:
        """Return a SHA-256 of all the problem's fields, by which a later import recognises the same problem."""
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()


class ImportedTasks(Record):
    """The result of importing HumanEval. `tasks` holds every task's id, and `new` counts the tasks that were added."""

    tasks: tuple[str, ...]
    new: int


def read_pinned(path: Path) -> bytes:
    """Return the decompressed content of the HumanEval.jsonl.gz at `path`.

    Only one version of that file is accepted. Raises InputError if the file is missing or its SHA-256 differs.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file; give data/HumanEval.jsonl.gz from {_URL}.")
    with path.open("rb") as stream:
        data = stream.read(_MAX_BYTES)
    if hashlib.sha256(data).hexdigest() != SHA256:
        raise InputError(
            f"{path} does not have the pinned SHA-256 {SHA256}; give data/HumanEval.jsonl.gz, still compressed, from "
            f"{_URL} at commit {COMMIT}."
        )
    return gzip.decompress(data)


def parse_problems(text: bytes, where: object) -> list[HumanEvalProblem]:
    """Return the problems in the content of HumanEval.jsonl. `where` names the file in error messages.

    Raises InputError for a line that is not a problem, that repeats an id, or whose code is unusable.
    """
    problems: dict[str, HumanEvalProblem] = {}
    for number, line in enumerate(text.splitlines(), 1):
        place = f"{where}, line {number}"
        try:
            problem = documents.parse(HumanEvalProblem, json.loads(line), place)
        except ValueError:
            raise InputError(f"{place}, is not valid JSON; get the file again.") from None
        if problem.id in problems:
            raise InputError(f"{place}, repeats the id {problem.task_id}; get the file again.")
        _parse_python(problem.prompt + problem.canonical_solution, f"{place}: the solution")
        _require_function(problem.entry_point, problem.prompt, f"{place}: the prompt")
        _require_function("check", problem.test, f"{place}: the test")
        problems[problem.id] = problem
    return list(problems.values())


def add_problems(editor: TaskSetEditor, problems: Sequence[HumanEvalProblem]) -> ImportedTasks:
    """Add a task to the editor's task set for each problem, and return all their ids and how many are new.

    A task that was imported before is left as it is, with any edits that the user has made. Raises InputError, before
    anything is written, if an unrelated task already has one of the ids.
    """
    taskset = editor.taskset
    new_problems = []
    for problem in problems:
        if taskset.task(problem.id).root.exists():
            _require_same_problem(taskset, problem)
        else:
            new_problems.append(problem)
    settings = editor.settings.for_repository(SOURCE)
    our_python = f"{sys.version_info.major}.{sys.version_info.minor}"
    environment = Environment(interpreter=settings.python or our_python, platform=f"linux/{platform.machine()}")
    for problem in new_problems:
        _write_task(taskset, problem, environment, settings)
    rows = (
        Candidate(id=problem.id, source=SOURCE, status="ready", subject=problem.entry_point, prompt_by="curator")
        for problem in problems
        if problem.id not in editor.ledger.candidates
    )
    editor.ledger.record([editor.assess(row) for row in rows])
    return ImportedTasks(tasks=tuple(problem.id for problem in problems), new=len(new_problems))


def _parse_python(code: str, where: str) -> ast.Module:
    """Return the syntax tree of `code`, printing no warnings.

    Raises InputError if it is not valid Python. `where` names the code in that error's message.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(code)
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{where} is not valid Python ({error}); get the file again.") from None


def _require_function(name: str, code: str, where: str) -> None:
    """Raise InputError unless `code` defines a top-level function `name`. `where` names the code in the error."""
    statements = _parse_python(code, where).body
    if not any(isinstance(node, ast.FunctionDef) and node.name == name for node in statements):
        raise InputError(f"{where} defines no function {name!r}; get the file again.")


def _require_same_problem(taskset: TaskSet, problem: HumanEvalProblem) -> None:
    """Raise InputError unless the existing task with this problem's id was imported from this very problem."""
    origin = StoredTask.load(taskset, problem.id).task.origin
    if not origin or origin.get("record_sha256") != problem.digest:
        raise InputError(f"{taskset.root} already has another task {problem.id}; pass a new --taskset.")


def _write_task(
    taskset: TaskSet, problem: HumanEvalProblem, environment: Environment, settings: RepositorySettings
) -> None:
    start = {_SOLUTION_PATH: File.of(problem.prompt.encode())}
    solved = {_SOLUTION_PATH: File.of((problem.prompt + problem.canonical_solution).encode())}
    hidden = {_TEST_PATH: File.of(_TEST_FILE.format(**problem.model_dump()).encode())}
    task = _task_record(problem, environment, settings)
    # The start already has the function's signature, so there are no new names that the prompt must mention.
    evidence = Evidence(source_paths=(_SOLUTION_PATH,))
    with new_task_folder(taskset, problem.id, PackagedFiles(start, hidden, make_patch(start, solved))) as folder:
        publish(taskset, StoredTask(folder, task, environment), task.prompt, evidence)


def _task_record(problem: HumanEvalProblem, environment: Environment, settings: RepositorySettings) -> Task:
    function = problem.entry_point
    return Task(
        id=problem.id,
        prompt=f"Complete the function `{function}` in {_SOLUTION_PATH} so that it does what its docstring says.\n",
        source=SOURCE,
        base_commit=COMMIT,
        origin={
            "id": problem.task_id,
            "url": _URL,
            "commit": COMMIT,
            "file_sha256": SHA256,
            "record_sha256": problem.digest,
            "license": LICENSE,
            "copyright": "OpenAI",
        },
        role="dev",  # HumanEval is public, so it can never be held out.
        budget=settings.budget,
        environment=environment.id,
        recipe=_RECIPE,
        test_dir=".",
        test_paths=("tests",),
        fail_to_pass=(f"{_TEST_PATH}::Check::test_check",),
    )
