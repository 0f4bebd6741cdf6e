"""Searching a task's prompt, starting code and installed packages for things that an agent must not see.

Those things are the fix, the hidden tests, and canaries (random strings planted to detect training on private text).
"""

import shlex
from contextlib import closing

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.languages.recipe import TaskSetup
from taskmine.languages.runner import TestRunner
from taskmine.prompts import prompt_checks
from taskmine.sandbox.isolation import Sandbox
from taskmine.tasks.records.evidence import Evidence
from taskmine.tasks.records.task import StoredTask
from taskmine.tasks.secrets import CANARY_PREFIX, holds_canary


def leaks_in_task(stored: StoredTask, evidence: Evidence) -> list[str]:
    """Return a sentence for each thing in a task's prompt or starting code that an agent must not see.

    Those things are the fix, the hidden tests, and canaries (random strings planted to detect training on the tasks).
    """
    task = stored.task
    leaks = [f"{path} in the snapshot holds the fix or a hidden test." for path in evidence.copies]
    if leaked := prompt_checks.find_leak(task.prompt, evidence, task.fix_commit):
        leaks.append(f"The prompt holds {leaked}.")
    if holds_canary(File.of(task.prompt.encode(errors="replace"))):
        leaks.append("The prompt holds a canary.")
    leaks += [f"{path} holds a canary." for path, file in stored.start.items() if holds_canary(file)]
    return leaks


def leaks_in_environment(
    sandbox: Sandbox, setup: TaskSetup, stored: StoredTask, evidence: Evidence, settings: RepositorySettings
) -> list[str]:
    """Search a task's installed dependencies for things that an agent must not see, and return a sentence per file.

    A file is reported if it seems to be a copy of a fixed source file or of a hidden test, or if it holds a canary (a
    random string planted to detect training). The search runs in a real sandbox, so it sees the packages just as an
    agent would.
    """
    with closing(TestRunner(sandbox, setup, settings, trusted=False)) as runner:
        folders = runner.dependency_folders()
        if not folders:
            return []
        script, pattern_files = _search_script(folders, [[CANARY_PREFIX], *_file_signatures(stored, evidence)])
        paths = set(runner.shell(script, pattern_files).splitlines())
    return [f"{path} in the environment holds the fix, a hidden test or a canary." for path in sorted(paths)]


def _file_signatures(stored: StoredTask, evidence: Evidence) -> list[list[str]]:
    """Return lists of lines by which to recognise copies of a task's hidden test files and changed source files.

    Each list belongs to one file, as that file is after the fix. The list has up to three long lines that the fix
    added. The list also has the file's five longest lines, so that an unrelated file cannot match on a single line. A
    file is skipped if the fix added no distinctive line to it.
    """
    solution = stored.solution or {}
    fixed_files = [solution[path] for path in evidence.source_paths if path in solution]
    signatures = []
    for file in (*fixed_files, *stored.hidden.values()):
        distinct_lines = {line.strip() for line in file.text().splitlines()} - {""}
        lines = sorted(distinct_lines, key=lambda line: (-len(line), line))
        new_lines = [line for line in lines if line in evidence.fix_lines or line in evidence.test_lines]
        if new_lines and len(lines) > 1:
            signatures.append(list(dict.fromkeys(new_lines[:3] + lines[:5])))
    return signatures


def _search_script(folders: list[str], signatures: list[list[str]]) -> tuple[str, dict[str, File]]:
    """Return a shell script that searches `folders`, and the script's pattern files by name.

    Each signature is a list of lines. The script prints the path of every file that contains all the lines of one
    signature. The lines reach grep through the pattern files, so that the shell never interprets a repository's text.
    """
    pattern_files = {"first": File.of("\n".join(lines[0] for lines in signatures).encode())}
    commands = [f"grep -rlZIFf first {shlex.join(folders)} > suspects"]
    for signature_number, lines in enumerate(signatures):
        pipeline = ["cat suspects"]
        for line_number, line in enumerate(lines):
            name = f"{signature_number}.{line_number}"
            pattern_files[name] = File.of(line.encode())
            pipeline.append(f"xargs -r -0 grep -lZFf {name}")
        pipeline.append(r"tr '\0' '\n'")
        commands.append(" | ".join(pipeline))
    return "; ".join(commands), pattern_files
