"""The commands that build a Python project and run its tests. Our sandboxes and exports share them."""

import json
import shlex
from collections.abc import Sequence

from taskmine.core.tree import File, Tree, folder_of, join, under
from taskmine.languages.installs import programs
from taskmine.languages.python import projects
from taskmine.languages.python.testcode import MODULE_NAME
from taskmine.languages.recipe import Recipe, Suite, TaskSetup
from taskmine.languages.runner import share, suites_to_run
from taskmine.languages.running import REPORT, PortableSteps, RunRequest
from taskmine.sandbox.backends import ENVIRONMENT, REPO, TASK
from taskmine.sandbox.session import PATH
from taskmine.sandbox.steps import Step

BUILD_TOOLS = "/opt/build-tools"  # in an image made from an environment's Dockerfile


def variables(recipe: Recipe, suite: Suite) -> dict[str, str]:
    ours = {"PATH": f"{TASK}/site/bin:{PATH}", "VIRTUAL_ENV": ENVIRONMENT, "DJANGO_TEST_PROCESSES": "1"}
    return {**ours, **suite.variables, **recipe.variables}


def import_roots(recipe: Recipe) -> Tree:
    return {"site/~import-roots.pth": File.of("".join(f"{REPO}/{root}\n" for root in recipe.import_roots).encode())}


def _pytest_settings(setup: TaskSetup, tree: Tree, suite: Suite) -> tuple[Tree, list[str], str]:
    """Make pytest read the fix's settings, whatever the tree holds: files to add, arguments, and its root."""
    path = suite.settings_file
    top = folder_of(path) if path else suite.root
    files = {}
    if not path:
        path = join(top, ".taskmine-pytest.ini")
        files[path] = File.of(b"[pytest]\n")
    elif tree.get(path) != (fixed := setup.runner_settings[path]):
        name = path.rpartition("/")[2]
        # A file that is pytest's alone is replaced. A shared one stays, with the fix's copy beside it.
        path = path if "pytest" in name else join(top, f".taskmine-{name}")
        files[path] = fixed
    arguments = ["-c", f"{REPO}/{path}", f"--rootdir={join(REPO, top).removesuffix('/.')}", *suite.arguments]
    return under("repo", files), arguments, top


def test_step(
    setup: TaskSetup, tree: Tree, suite: Suite, own: list[str] | None, request: RunRequest, done: Sequence[str] = ()
) -> Step:
    recipe = setup.recipe
    settings, arguments, top = _pytest_settings(setup, tree, suite)
    modules = (path for path in tree if MODULE_NAME.fullmatch(path.rpartition("/")[2]))
    job = {
        "runner": suite.runner,
        "repo": REPO,
        "site": f"{TASK}/site",
        "report": f"{TASK}/{REPORT}",
        "prefix": join(top if suite.runner == "pytest" else suite.root, ""),
        "arguments": arguments,
        "plugins": recipe.plugins,
        "files": own,
        "also": share(recipe, suite, tree, request.also) if own is None else [],
        "modules": sorted(p for p in modules if recipe.owner(p) is suite) if suite.runner == "unittest" else [],
        "only": None if request.only is None else sorted(request.only),
        "reverse": request.reverse,
        "plant": request.plant,
        "done": done,
    }
    program = "run_pytest.py" if suite.runner == "pytest" else "run_unittest.py"
    files = programs(f"python/inside/{program}", "inside/outcomes.py")
    commands = [f"mkdir {TASK}/{folder_of(REPORT)}", recipe.opening, f"cd ./{shlex.quote(suite.root)}"]
    return Step(
        " && ".join([*commands, f"exec python {TASK}/io/{program} {TASK}/io/job.json"]),
        {**variables(recipe, suite), "PYTHONHASHSEED": str(request.seed)},
        {**settings, **files, **import_roots(recipe), "io/job.json": File.of(json.dumps(job).encode())},
    )


def portable(setup: TaskSetup, tree: Tree, request: RunRequest) -> PortableSteps:
    recipe = setup.recipe
    builds = [
        projects.build_step(tree, folder, recipe.version, BUILD_TOOLS)
        for folder in recipe.projects
        if projects.is_project(tree, folder)
    ]
    # An attempt may edit the settings file, so the fix's copy is always brought along.
    unsettled = {path: file for path, file in tree.items() if path not in setup.runner_settings}
    tests = [test_step(setup, unsettled, suite, own, request) for suite, own in suites_to_run(setup, tree, request)]
    return PortableSteps([*builds, Step(":", {}, import_roots(recipe))], tests, variables(recipe, recipe.suites[0]))
