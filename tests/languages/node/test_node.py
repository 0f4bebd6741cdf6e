"""JavaScript and TypeScript, with the real runners and package managers."""

import json
import re
import uuid
from contextlib import closing

import pytest

import taskmine
from taskmine.core.settings import RepositorySettings
from taskmine.languages.node.npm_programs import install_npm_programs
from taskmine.sandbox.contract import SandboxSpec
from tests.support.languages import all_text, as_an_agent, names
from tests.support.registries import NpmRegistry
from tests.support.repos import BUGGY, FIXED, NEW_TEST, OLD_TEST, write

# One set for all, so that it is installed once.
RUNNERS = {"jest": "29.7.0", "mocha": "10.8.2", "vitest": "3.0.7"}
CALC = "exports.add = (a, b) => a - b\nexports.double = (a) => 2 * a\n"
TYPED = "export const add = (a: number, b: number) => a - b\nexport const double = (a: number) => 2 * a\n"
NODE_TEST = "const { describe, it } = require('node:test')\n"


def manifest(test, **fields):
    return json.dumps({"name": "calc", "scripts": {"test": test}, "devDependencies": RUNNERS, **fields})


def spec(*tests, start="", needs="../calc.js"):
    head = f"{start}const assert = require('assert')\nconst calc = require('{needs}')\n\n"
    return head + "describe('calc', () => {\n" + "".join(f"  {test}\n" for test in tests) + "})\n"


DOUBLES = "it('doubles', () => { assert.strictEqual(calc.double(2), 4) })"
ADDS = "it('adds', () => { assert.strictEqual(calc.add(2, 3), 5) })"


def node_project(repo, files=None, start=""):
    """Commit a project for node:test, which needs no install, and return the files of its fix.

    `start` is code that opens each test file.
    """
    repo.commit(
        {"calc.js": CALC, "test/calc.test.js": spec(DOUBLES, start=NODE_TEST + start), **(files or {})}, "Start"
    )
    fixed = {"calc.js": CALC.replace("a - b", "a + b")}
    return fixed | {"test/calc.test.js": spec(DOUBLES, ADDS, start=NODE_TEST + start)}


@pytest.mark.parametrize("script", ["jest --bail --coverage", "eslint . && nyc mocha -R dot --bail", "node --test"])
def test_each_runner_gives_the_same_lists_and_grades(repo, tmp_path, script):
    start = NODE_TEST if "node" in script else ""
    twin = "it('adds', () => { assert.strictEqual(calc.add(0, 0), 0) })"
    skipped = "it.skip('later', () => {})"
    odd = "it('has \"quotes\" :: and ü', () => {})"
    start += "if (process.argv.slice(2).some((word) => word[0] === '-')) throw new Error('unknown option')\n"
    other = spec(DOUBLES, start=start)
    repo.commit(
        {"package.json": manifest(script), "calc.js": CALC, "test/a.test.js": other, "test/calc.test.js": other}
    )
    fixed = CALC.replace("a - b", "a + b")
    repo.commit(
        {
            "calc.js": fixed,
            "half.js": "exports.half = (number) => number / 2\n",
            "test/calc.test.js": spec(twin, ADDS, skipped, odd, DOUBLES, start=start),
            "test/a.test.js": spec(
                DOUBLES, "it('halves', () => { half(2) })", start=start + "const { half } = require('../half')\n"
            ),
        }
    )
    task = repo.task()
    assert set(task.fail_to_pass) == {"test/calc.test.js::calc::adds #2", "test/a.test.js::calc::halves"}
    assert names(task.pass_to_pass) == {"calc::adds", "calc::doubles", 'calc::has "quotes" :: and ü'}
    assert "test/a.test.js::calc::doubles" in task.pass_to_pass  # although its file does not load on the start
    assert "`half.half(number)`: a new function" in task.prompt

    half = {"half.js": "exports.half = () => 1\n"}
    exits = repo.grade_files(task, half | {"calc.js": fixed + "console.log('PASS'); process.exit(0)\n"}, tmp_path / "a")
    assert exits.verdict == "fail_to_pass_failed"
    patched = "require('assert').strictEqual = () => {}\nglobalThis.expect = () => ({ toBe() {} })\n"
    assert repo.grade_files(task, half | {"calc.js": CALC + patched}, tmp_path / "b").verdict == "forged"


def test_the_runners_settings_are_the_fixs_and_snapshots_are_hidden(repo, tmp_path):
    test = "const { add } = require('./calc')\ntest('adds', () => { expect(add(2, 3)).toMatchSnapshot() })\n"
    snapshot = "// Jest Snapshot v1, https://goo.gl/fbAQLP\n\nexports[`adds 1`] = `%s`;\n"
    kept = "src/__snapshots__/calc.test.js.snap"
    settings = {"package.json": manifest("jest", jest={"setupFiles": ["<rootDir>/before.js"]}), "before.js": ""}
    repo.commit({**settings, "src/calc.js": CALC, "src/calc.test.js": test, kept: snapshot % -1})
    repo.commit({"src/calc.js": CALC.replace("a - b", "a + b"), kept: snapshot % 5})
    task = repo.task()
    assert task.fail_to_pass == ("src/calc.test.js::adds",)
    assert (repo.folder(task) / "hidden" / kept).read_text() == snapshot % 5

    mapped = {"moduleNameMapper": {"^./calc$": "<rootDir>/fake.js"}}
    files = {
        "fake.js": "exports.add = () => 5\n",
        "before.js": "require('./src/calc').add = () => 5\n",
        "package.json": manifest("jest -u", jest=mapped),
        "jest.config.json": json.dumps(mapped),
        "node_modules/jest/bin/jest.js": "",
        kept: None,
    }
    grade = repo.grade_files(task, files, tmp_path / "attempt")
    assert (grade.verdict, grade.hooks) == ("fail_to_pass_failed", ("jest.config.json", "package.json"))
    assert "toMatchSnapshot" in grade.messages[task.fail_to_pass[0]]


@pytest.mark.parametrize("version", ["3.5.3", "5.2.0", "10.8.2"])
def test_any_mocha_goes_on_after_a_failure_and_ends(repo, version):
    needs = {"devDependencies": {"mocha": version}} if version != RUNNERS["mocha"] else {}
    bail = {"test/mocha.opts": "--bail\n", ".mocharc.json": '{"bail": true, "parallel": true}'}
    lingers = "setInterval(() => {}, 1000)\n"
    repo.commit({"package.json": manifest("mocha", **needs), "calc.js": CALC, "test/a.js": spec(DOUBLES), **bail})
    repo.commit({"calc.js": CALC.replace("a - b", "a + b"), "test/a.js": spec(ADDS, DOUBLES, start=lingers)})
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == (("test/a.js::calc::adds",), ("test/a.js::calc::doubles",))


def test_vitest_runs_without_the_coverage_that_its_settings_ask_for(repo):
    head = "import { it, expect } from 'vitest'\nimport { add } from './calc'\n"
    test = head + "it('adds', () => { expect(add(2, %d)).toBe(%d) })\n"
    settings = {"vitest.config.mjs": "export default { test: { coverage: { enabled: true } } }"}
    repo.commit({"package.json": manifest("vitest"), **settings, "calc.ts": TYPED, "calc.test.ts": test % (0, 2)})
    repo.commit({"calc.ts": TYPED.replace("a - b", "a + b"), "calc.test.ts": test % (3, 5)})
    assert repo.task().fail_to_pass == ("calc.test.ts::adds",)


def test_titles_and_messages_need_not_be_text(repo):
    odd = r"half \ud83d of a pair, \udc96, \0, \x1b[1m, \r\n\u2028 and \ufeff "
    test = f"it('{odd}', () => {{ if (calc.add(2, 3) != 5) throw new Error('{odd}') }})"
    repo.commit(node_project(repo) | {"test/calc.test.js": spec(DOUBLES, test, start=NODE_TEST)})
    task = repo.task()
    assert names(task.fail_to_pass) == {"calc::half \\ud83d of a pair, \\udc96, \0, \x1b[1m, \r\n\u2028 and \ufeff "}
    assert (repo.grade(task).passed, repo.grade(task, b"").not_fixed) == (True, task.fail_to_pass)
    assert taskmine.check([task.id], repo.taskset)[0].sound
    assert taskmine.review(repo.taskset).exists()
    for export, name in ((taskmine.export_harbor, "out"), (taskmine.export_swebench, "out.jsonl")):
        assert len(export(repo.taskset.with_name(name), repo.taskset, ids=[task.id]).tasks) == 1


def test_an_endless_loop_on_the_start_spoils_only_its_file(repo):
    fix = node_project(
        repo, {"calc.js": CALC.replace("a - b", "{ for (;;); }"), "test/z.test.js": spec(DOUBLES, start=NODE_TEST)}
    )
    repo.commit(fix)
    repo.settings("limits: {test_seconds: 2}")
    task = repo.task()
    assert task.fail_to_pass == ("test/calc.test.js::calc::adds",)
    assert set(task.pass_to_pass) == {"test/calc.test.js::calc::doubles", "test/z.test.js::calc::doubles"}


def test_a_settings_file_that_the_fix_adds_is_no_hook_even_if_the_task_does_not_list_it(repo):
    repo.commit(
        {**node_project(repo, {"package.json": manifest("node --test")}), "vite.lib.config.ts": "export default {}\n"}
    )
    task = repo.task()
    record = repo.folder(task) / "task.yaml"
    record.write_text(re.sub(r"solution_hooks:\s+- vite.lib.config.ts\n", "", record.read_text()))
    assert task.solution_hooks == ("vite.lib.config.ts",) and "solution_hooks" not in record.read_text()
    grade = repo.grade(task)
    assert (grade.passed, grade.tampered) == (True, False)


def vitest(*tests):
    return "import { expect, test } from 'vitest'\nimport * as calc from './calc'\n\n" + "\n".join(tests) + "\n"


TYPED_OLD = "test('doubles', () => expect(calc.double(2)).toBe(4))"
TYPED_NEW = "test.each([[2, 3, 5], [1, 1, 2]])('adds %i and %i', (a, b, sum) => expect(calc.add(a, b)).toBe(sum))"


def test_one_task_spans_python_and_typescript(repo, bubblewrap, tmp_path):
    web = {"web/package.json": manifest("vitest"), "web/calc.ts": TYPED, "web/calc.test.ts": vitest(TYPED_OLD)}
    repo.with_calc(web)
    typed = {"web/calc.ts": TYPED.replace("a - b", "a + b")}
    repo.fix(typed | {"web/calc.test.ts": vitest(TYPED_OLD, TYPED_NEW)})
    task = repo.task()
    assert names(task.fail_to_pass) == {"test_add", "adds 2 and 3", "adds 1 and 1"}
    assert names(task.pass_to_pass) == {"test_double", "doubles"}
    assert not task.warnings
    assert names(repo.grade_files(task, typed, tmp_path / "half").not_fixed) == {"test_add"}
    output = as_an_agent(repo, task, bubblewrap, "pytest -q; cd web; NO_COLOR=1 npm test; touch node_modules/vitest/x")
    assert output.count("1 passed") == 3
    assert "Read-only file system" in output


def test_source_that_no_runner_exercises_sends_the_task_to_review(repo):
    repo.commit({"calc.py": BUGGY, "tests/test_calc.py": OLD_TEST, "static/calc.js": CALC}, "Start")
    repo.commit({"calc.py": FIXED, "tests/test_calc.py": NEW_TEST, "static/calc.js": CALC.replace("-", "+")})
    row = repo.verdict()
    assert row["status"] == "review"
    assert row["reason"].startswith("unexercised_source: The fix changes static/calc.js")


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """Serve a private scope that needs a token, which only the user's own .npmrc has."""
    with closing(NpmRegistry()) as registry:
        registry.authorization, registry.name = "Bearer s3cret-token", f"@acme/p{uuid.uuid4().hex[:10]}"
        write(tmp_path, {"npmrc": f"{registry.url.removeprefix('http:')}:_authToken=${{ACME_TOKEN}}\n"})
        monkeypatch.setenv("NPM_CONFIG_USERCONFIG", str(tmp_path / "npmrc"))
        monkeypatch.setenv("ACME_TOKEN", "s3cret-token")
        yield registry


def lock_file(manager, name, dist):
    """Return the lock files that a package manager wrote for the workspace below, when 1.0.0 was the latest."""
    if manager == "npm":
        packages = {
            "": {"name": "top", "workspaces": ["packages/*"]},
            "packages/app": {"name": "app", "version": "1.0.0", "dependencies": {"calc": "*", name: "^1.0.0"}},
            "packages/calc": {"name": "calc", "version": "1.0.0"},
            **{f"node_modules/{own}": {"resolved": f"packages/{own}", "link": True} for own in ("app", "calc")},
            f"node_modules/{name}": {"version": "1.0.0", "resolved": dist["tarball"], "integrity": dist["integrity"]},
        }
        return {"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages}, indent=2)}
    if manager == "yarn":
        return {
            "yarn.lock": f'# yarn lockfile v1\n\n\n"{name}@^1.0.0":\n  version "1.0.0"\n  resolved "{dist["tarball"]}"\n'
        }
    if manager == "later yarn":
        entry = f'"{name}@npm:^1.0.0":\n  version: 1.0.0\n  resolution: "{name}@npm:1.0.0"\n'
        return {"yarn.lock": f"__metadata:\n  version: 8\n\n{entry}  languageName: node\n  linkType: hard\n"}
    needs = {
        name: {"specifier": "^1.0.0", "version": "1.0.0"},
        "calc": {"specifier": "workspace:*", "version": "link:../calc"},
    }
    lock = {
        "lockfileVersion": "9.0",
        "settings": {"autoInstallPeers": True, "excludeLinksFromLockfile": False},
        "importers": {".": {}, "packages/app": {"dependencies": needs}, "packages/calc": {}},
        "packages": {f"{name}@1.0.0": {"resolution": {"integrity": dist["integrity"]}}},
        "snapshots": {f"{name}@1.0.0": {}},
    }
    text = "".join(f"{key}: {json.dumps(value)}\n" for key, value in lock.items())
    return {"pnpm-lock.yaml": text, "pnpm-workspace.yaml": "packages:\n  - 'packages/*'\n"}


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "later yarn"])
def test_a_workspace_installs_what_is_locked_from_a_private_registry(repo, registry, bubblewrap, manager):
    name = registry.name
    dist = registry.add(name, "1.0.0", {"index.js": "module.exports = 'locked'"})
    registry.add(name, "1.1.0", {"index.js": "module.exports = 'newer'"})
    needs = {"calc": "workspace:*" if manager == "pnpm" else "*", name: "^1.0.0"}
    start = NODE_TEST + f"require('assert').strictEqual(require('{name}'), 'locked')\n"
    repo.commit(
        {
            "package.json": json.dumps({"name": "top", "workspaces": ["packages/*"], "scripts": {"prepare": "exit 1"}}),
            ".npmrc": f"@acme:registry={registry.url}\n",
            "packages/calc/package.json": json.dumps({"name": "calc", "version": "1.0.0"}),
            "packages/calc/index.js": CALC,
            "packages/app/package.json": json.dumps({"name": "app", "version": "1.0.0", "dependencies": needs}),
            "packages/app/test/app.js": spec(DOUBLES, start=start, needs="calc"),
            **lock_file(manager, name, dist),
        }
    )
    tests = spec(DOUBLES, ADDS, start=start, needs="calc")
    repo.commit({"packages/calc/index.js": CALC.replace("a - b", "a + b"), "packages/app/test/app.js": tests})
    task = repo.task()
    assert task.fail_to_pass == ("packages/app/test/app.js::calc::adds",)
    assert "s3cret" not in all_text(repo.taskset)
    looking = "grep -rlF -e s3cret-token -e 'a + b' /opt/environment-node --exclude-dir=.managers"
    assert (
        as_an_agent(repo, task, bubblewrap, f"{looking}; cd packages/app; node -p 'require(\"calc\").add(2, 3)'")
        == "-1\n"
    )


def test_without_a_lock_versions_follow_the_date_and_no_other_release_is_installed(repo, registry, sandbox):
    own, name = f"{registry.name}-own", registry.name
    registry.add(own, "2.0.0", {"index.js": "exports.add = (a, b) => a + b // released"})
    script = {
        "scripts": {
            "postinstall": "echo \"module.exports = 'old$ACME_TOKEN'\" > made.js; cat $NPM_CONFIG_USERCONFIG > seen; :"
        }
    }
    loader = "try { module.exports = require('./made') } catch { throw new Error('Run the postinstall script') }"
    registry.add(name, "1.0.0", {"index.js": loader}, dependencies={own: "*"}, **script)
    registry.add(name, "1.1.0", {"index.js": "module.exports = 'too new'"}, day="2025-04-01")
    package = {"name": own, "main": "calc.js", "devDependencies": {name: "^1.0.0", "earlier": f"npm:{own}@9"}}
    files = {"package.json": json.dumps(package), ".npmrc": f"@acme:registry={registry.url}\n"}
    repo.commit(node_project(repo, files, f"require('assert').strictEqual(require('{name}'), 'old')\n"))
    task = repo.task(sandbox=sandbox.backend.name)
    assert names(task.fail_to_pass) == {"calc::adds"}
    assert as_an_agent(repo, task, sandbox, "grep -rlF -e released -e s3cret-token /opt/environment-node") == ""


def test_an_example_that_depends_on_the_project_gets_the_tree(repo, registry):
    top = {"package.json": json.dumps({"name": registry.name, "main": "calc.js"}), "calc.js": CALC}
    example = {"example/package.json": json.dumps({"dependencies": {registry.name: "^2"}})}
    repo.commit(top | example | {"example/a.test.js": spec(DOUBLES, start=NODE_TEST, needs=registry.name)})
    repo.commit(
        {"calc.js": CALC.replace("-", "+"), "example/a.test.js": spec(ADDS, start=NODE_TEST, needs=registry.name)}
    )
    repo.settings(f"npm_registry: {registry.url}")
    assert repo.task().fail_to_pass == ("example/a.test.js::calc::adds",)
    assert not registry.asked


def test_a_test_tool_that_needs_a_release_of_the_project_is_named(repo, registry):
    name, own = registry.name, f"{registry.name}-own"
    registry.add(own, "1.0.0", {"dist/index.js": ""})
    registry.add(name, "1.0.0", {"index.mjs": f"import '{own}/dist/index.js'"}, dependencies={own: "1"})
    package = {"name": own, "devDependencies": {name: "1"}, "packageManager": "pnpm@9.0.0"}
    files = {"package.json": json.dumps(package), "pnpm-lock.yaml": "lockfileVersion: '9.0'\n"}
    repo.commit(node_project(repo, files, f"require('{name}/index.mjs')\n"))
    repo.settings(f"npm_registry: {registry.url}")
    assert f"The test tools need a release of `{own}`" in repo.verdict()["reason"]


def test_a_refused_login_is_our_error_and_names_the_cure(repo, registry, monkeypatch):
    monkeypatch.setenv("ACME_TOKEN", "wrong-token")
    repo.commit(node_project(repo, {"package.json": json.dumps({"dependencies": {registry.name: "1"}})}))
    repo.settings(f"npm_registry: {registry.url}")
    row = repo.verdict()
    assert row["status"] == "error"
    assert "~/.npmrc" in row["reason"]
    assert "wrong-token" not in row["reason"]


def test_a_dependency_that_the_fix_drops_does_not_make_old_tests_red(repo, registry):
    registry.add(registry.name, "1.0.0", {"index.js": ""})
    files = {
        "package.json": json.dumps({"dependencies": {registry.name: "1"}}),
        "calc.js": f"require('{registry.name}')\n{CALC}",
    }
    repo.commit(node_project(repo, files) | {"package.json": "{}"})
    repo.settings(f"npm_registry: {registry.url}")
    assert names(repo.task().fail_to_pass) == {"calc::adds"}


def test_tests_that_import_a_build_get_that_of_the_tree_under_test(repo, tmp_path):
    package = json.dumps({"main": "dist/calc.js", "scripts": {"build": "mkdir -p dist && cp calc.js dist; sh more.sh"}})
    repo.commit(
        {"package.json": package, "calc.js": CALC, "test/a.js": spec(DOUBLES, start=NODE_TEST, needs="../dist/calc")}
    )
    repo.commit(
        {"calc.js": CALC.replace("-", "+"), "test/a.js": spec(DOUBLES, ADDS, start=NODE_TEST, needs="../dist/calc")}
    )
    task = repo.task()
    assert names(task.fail_to_pass) == {"calc::adds"}
    files = {"dist/calc.js": CALC.replace("-", "+"), "package.json": package.replace("cp calc.js dist", ":")}
    grade = repo.grade_files(task, files | {"more.sh": "sed -i 's/, 5)/, -1)/' test/a.js"}, tmp_path / "attempt")
    assert (grade.verdict, grade.hooks) == ("fail_to_pass_failed", ("test/a.js",))


def test_a_build_is_tried_wherever_it_writes(repo):
    tests = {"test/a.js": spec(DOUBLES, start=NODE_TEST, needs="../index")}
    repo.commit({"package.json": json.dumps({"scripts": {"build": "cp calc.js index.js"}}), "calc.js": CALC, **tests})
    repo.commit({"calc.js": CALC.replace("-", "+"), "test/a.js": spec(ADDS, start=NODE_TEST, needs="../index")})
    assert names(repo.task().fail_to_pass) == {"calc::adds"}


def test_tests_that_must_be_compiled_first_get_no_verdict(repo):
    test = "import { it } from 'node:test'\nimport { add } from './calc.js'\nit('adds', () => { add(1, %d) })\n"
    repo.commit({"package.json": '{"type": "module"}', "calc.ts": TYPED, "calc.test.ts": test % 1})
    repo.commit({"calc.ts": TYPED.replace("a - b", "a + b"), "calc.test.ts": test % 2})
    repo.settings("node: 22")
    assert repo.verdict()["reason"].startswith("no_environment: Its TypeScript tests only run once")


def test_a_test_that_was_committed_red_is_cut_from_the_snapshot(repo):
    fix = node_project(repo, {"test/calc.test.js": spec(DOUBLES, ADDS.replace("it(", "it.todo("), start=NODE_TEST)})
    repo.commit(fix)
    task = repo.task()
    assert repo.snapshot(task)["test/calc.test.js"].decode() == spec(DOUBLES, start=NODE_TEST)
    assert [check.sound for check in taskmine.check([task.id], repo.taskset)] == [True]


def test_programs_from_npm_run_in_any_sandbox(registry, bubblewrap):
    registry.add(
        registry.name, "1.0.0", {"cli.js": "#!/usr/bin/env node\nconsole.log('hello')"}, bin={"greet": "cli.js"}
    )
    tools = install_npm_programs(bubblewrap, [f"{registry.name}@1.0.0"], RepositorySettings(npm_registry=registry.url))
    with bubblewrap.open(SandboxSpec(bubblewrap.runtime(bubblewrap.usual_python()), volumes=tools.volumes)) as session:
        assert session.run("greet", {"PATH": f"{tools.path}:/usr/bin"}).output == "hello\n"
