"""OpenAI's HumanEval as tasks: the worked example of adapting a benchmark. None of its code is run here."""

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
from taskmine.core.archives import write_archive
from taskmine.core.atomic import new_folder
from taskmine.core.documents import FrozenModel, Record
from taskmine.core.errors import InputError
from taskmine.core.patches import make_patch
from taskmine.core.settings import Limits, RepositorySettings
from taskmine.core.taskset import TaskFolder
from taskmine.core.tree import File, write_folder
from taskmine.curation.editor import TaskSetEditor
from taskmine.languages.recipe import Environment, Recipe, Suite
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.ledger import Candidate
from taskmine.tasks.records.task import StoredTask, Task, file_digests, save_environment

SOURCE, LICENSE = "humaneval", "MIT"
COMMIT = "6d43fb980f9fee3c892a914eda09951f772ad10d"
SHA256 = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"
_URL = "https://github.com/openai/human-eval"
_MAX_BYTES = 1 << 20  # the real file has 45 KB
_MODULE, _TESTS = "solution.py", "tests/test_solution.py"
_RECIPE = Recipe(
    suites=(Suite(runner="unittest"),), import_roots=(".",), limits=Limits(run_seconds=60, test_seconds=10)
)
# It starts with the prompt's own code, so that a helper which the check calls cannot be replaced by an attempt.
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
    model_config = ConfigDict(strict=True)

    task_id: str = Field(pattern=r"^HumanEval/(0|[1-9][0-9]{0,2})$")
    prompt: str
    entry_point: str
    canonical_solution: str
    test: str

    @property
    def id(self) -> str:
        return f"he-{int(self.task_id.partition('/')[2]):03}"

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.model_dump(), sort_keys=True).encode()).hexdigest()


class ImportedTasks(Record):
    tasks: tuple[str, ...]
    new: int  # the others were imported before


def read_pinned(path: Path) -> bytes:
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


def _functions(code: str, where: str) -> set[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return {node.name for node in ast.parse(code).body if isinstance(node, ast.FunctionDef)}
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{where} is not valid Python ({error}); get the file again.") from None


def parse(text: bytes, where: object) -> list[HumanEvalProblem]:
    problems: dict[str, HumanEvalProblem] = {}
    for number, line in enumerate(text.splitlines(), 1):
        place = f"{where}, line {number}"
        try:
            problem = documents.parse(HumanEvalProblem, json.loads(line), place)
        except ValueError:
            raise InputError(f"{place}, is not valid JSON; get the file again.") from None
        if problems.setdefault(problem.id, problem) is not problem:
            raise InputError(f"{place}, repeats the id {problem.task_id}; get the file again.")
        _functions(problem.prompt + problem.canonical_solution, f"{place}: the solution")
        for part, code, name in (("prompt", problem.prompt, problem.entry_point), ("test", problem.test, "check")):
            if name not in _functions(code, f"{place}: the {part}"):
                raise InputError(f"{place}: the {part} defines no function {name!r}; get the file again.")
    return list(problems.values())


def _write(
    problem: HumanEvalProblem, folder: TaskFolder, environment: Environment, settings: RepositorySettings
) -> None:
    start = {_MODULE: File.of(problem.prompt.encode())}
    with folder.snapshot.open("wb") as stream:
        write_archive(start, stream)
    write_folder({_TESTS: File.of(_TEST_FILE.format(**problem.model_dump()).encode())}, folder.hidden)
    solved = {_MODULE: File.of((problem.prompt + problem.canonical_solution).encode())}
    folder.solution.write_bytes(make_patch(start, solved))
    # The start holds the whole interface, so there is nothing that the prompt must give.
    documents.save_json(Evidence(source_paths=(_MODULE,)), folder.evidence)
    origin = {"id": problem.task_id, "url": _URL, "commit": COMMIT, "file_sha256": SHA256}
    task = Task(
        id=problem.id,
        prompt=f"Complete the function `{problem.entry_point}` in {_MODULE} so that it does what its docstring says.\n",
        source=SOURCE,
        base_commit=COMMIT,
        origin={**origin, "record_sha256": problem.digest, "license": LICENSE, "copyright": "OpenAI"},
        role="dev",  # it is public, so it can never be held out
        budget=settings.budget,
        environment=environment.id,
        recipe=_RECIPE,
        test_dir=".",
        test_paths=("tests",),
        digests=file_digests(folder),
        fail_to_pass=(f"{_TESTS}::Check::test_check",),
    )
    documents.save(task, folder.record)


def add(editor: TaskSetEditor, problems: Sequence[HumanEvalProblem]) -> ImportedTasks:
    """Tasks that were imported before stay as they are, with the curator's edits."""
    taskset, settings = editor.taskset, editor.settings.for_repository(SOURCE)
    new = [problem for problem in problems if not taskset.task(problem.id).root.exists()]
    for problem in (problem for problem in problems if problem not in new):
        if (StoredTask.load(taskset, problem.id).task.origin or {}).get("record_sha256") != problem.digest:
            raise InputError(f"{taskset.root} already has another task {problem.id}; pass a new --taskset.")
    environment = Environment(
        interpreter=settings.python or "{}.{}".format(*sys.version_info), platform=f"linux/{platform.machine()}"
    )
    for problem in new:
        save_environment(taskset, environment)
        with new_folder(taskset.task(problem.id).root) as partial:
            _write(problem, TaskFolder(partial), environment, settings)
    rows = (
        Candidate(id=problem.id, source=SOURCE, status="ready", subject=problem.entry_point, prompt_by="curator")
        for problem in problems
        if problem.id not in editor.ledger.candidates
    )
    editor.ledger.record([editor.assessed(row) for row in rows])
    return ImportedTasks(tasks=tuple(problem.id for problem in problems), new=len(new))
