"""What is read from code in each language, without running it."""

from datetime import date

import pytest

from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.languages import code
from taskmine.languages.node import releases, runners
from taskmine.languages.recipe import Suite
from taskmine.prompts.needs import Needs
from taskmine.prompts.symptoms import describe_symptoms
from taskmine.tasks.changes.change import Change
from taskmine.tasks.changes.classes import FileClassifier
from taskmine.tasks.records.evidence import Evidence, RedTest


def tree(files):
    return {path: File.of(text.encode()) for path, text in files.items()}


@pytest.mark.parametrize(
    ("source", "old", "new", "test", "text", "expected"),
    [
        (
            "src/url.ts",
            "export interface Options {}\nexport function join(a: string) {}\n",
            "export interface Options { strict?: boolean }\nexport function join(a: string, o: Options) { throw Error(`No path in ${a}`) }\n",
            "src/url.test.ts",
            "import { join } from './url'\ntest('a title', () => { expect(() => join('', { strict: true })).toThrow('No path in') })\n",
            [
                "`src/url.Options.strict: boolean`: a new attribute.",
                "`src/url.join(a: string, o: Options)`: takes `o`.",
                "The exact text `No path in ${a}`",
            ],
        ),
        (
            "lib/run.js",
            "exports.run = (options) => options.fast\n",
            "exports.run = (options) => options.fast || options.dryRun\n",
            "test/run.js",
            "it('runs', () => run({ dryRun: true }))\n",
            ["The exact text `dryRun`"],
        ),
        (
            "pkg/a/a.go",
            "package a\n\nfunc Parse(s string) int { return 0 }\n",
            'package a\n\nfunc Parse(s string) (int, error) { return 0, fmt.Errorf("cannot parse %q", s) }\n',
            "pkg/a/a_test.go",
            'package a\n\nfunc TestParse(t *testing.T) { _, err := Parse("x"); same(err, `cannot parse "x"`) }\n',
            ["`pkg/a.Parse(s string) (int, error)`: a new signature.", "The exact text `cannot parse %q`"],
        ),
        (
            "src/main/Cart.java",
            "class Cart {\n}\n",
            "class Cart {\n  public int total(int tax) {\n    return helper(tax);\n  }\n  int helper(int a) {\n  }\n}\n",
            "tests/CartTest.java",
            "assertEquals(3, cart.total(1));\n",
            ["`src/main/Cart.total(int tax)`: a new function."],
        ),
    ],
)
def test_the_interface_names_what_the_tests_need(source, old, new, test, text, expected):
    change = Change(tree({source: old}), tree({source: new, test: text}), RepositorySettings())
    listed = [f"{test}::{name}" for name in code.definitions(test, change.fix[test]) or ["total"]]
    assert [need.statement for need in Needs(change, listed, listed, ()).found] == expected


def test_cutting_a_go_test_takes_the_imports_that_only_it_used():
    kept = 'package a\n\nimport (\n\t"testing"\n)\n\nfunc TestOld(t *testing.T) {}\n\n'
    new = '// TestNew gives the bug away.\nfunc TestNew(t *testing.T) { strings.Title("") }\n'
    file = File.of((kept.replace("(\n", '(\n\t"strings"\n') + new).encode())
    assert code.without_tests("a_test.go", file, ["TestNew"]).text() == kept


@pytest.mark.parametrize(
    ("script", "arguments", "variables"),
    [
        ("cross-env TZ=UTC jest -c unit.js --coverage --watch", ("jest", "-c", "unit.js"), {"TZ": "UTC"}),
        (
            "node --experimental-vm-modules node_modules/jest/bin/jest.js",
            ("jest",),
            {"NODE_OPTIONS": "--experimental-vm-modules"},
        ),
        (
            "tsc && c8 mocha -R spec --bail -r ts-node/register 'test/**'",
            ("mocha", "-r", "ts-node/register", "test/**"),
            {},
        ),
        ("vitest run --typecheck --project=unit", ("vitest", "--project=unit"), {}),
        ("react-scripts test --env=jsdom", ("react-scripts", "test", "--env=jsdom"), {}),
    ],
)
def test_a_script_says_how_its_runner_is_called(script, arguments, variables):
    files = tree({"package.json": f'\ufeff{{"scripts": {{"test": "{script}"}}}}', "a.test.js": "it('x', f)"})
    suite = runners.suite_of(files, "a.test.js")
    assert (suite.arguments, suite.variables) == (arguments, variables)


@pytest.mark.parametrize(
    ("engines", "pinned", "major"),
    [
        ("", "", "20"),
        (">=22.12.0", "", "22"),
        ("^16 || ^18", "", "18"),
        (">= 0.8", "", "20"),
        ("", "v17.1", "18"),
        (">=14 <19", "", "18"),
    ],
)
def test_the_node_that_a_project_gets(engines, pinned, major):
    files = tree({"package.json": f'{{"engines": {{"node": "{engines}"}}}}', ".nvmrc": pinned})
    assert releases.versions_to_try(files, [Suite(runner="jest")], date(2024, 6, 1))[0] == major


@pytest.mark.parametrize(
    ("path", "kind", "is_module"),
    [
        ("packages/a/test/parse.js", "test", True),
        ("packages/a/test/helper.js", "test", False),
        ("e2e/login.spec.ts", "test", False),
        ("src/jest-matchers.ts", "source", False),
        ("vitest.config.ts", "test", False),
        ("packages/a/tsconfig.json", "config", False),
        ("pkg/testdata/a_test.go", "test", False),
        ("vendor/example.com/a/a.go", "generated", False),
    ],
)
def test_classes_in_other_languages(path, kind, is_module):
    files = {
        "package.json": '{"devDependencies": {"mocha": "*"}}',
        "packages/a/test/parse.js": "describe('parse', f)",
        "e2e/login.spec.ts": "import { test } from '@playwright/test'\ntest('x', f)",
        "pkg/testdata/a_test.go": "func TestA(t *testing.T) {}",
    }
    classify = FileClassifier(RepositorySettings(), lambda: tree({path: "", **files}))
    assert (classify(path), classify.is_test_module(path)) == (kind, is_module)


@pytest.mark.parametrize(
    "message",
    [
        "Error: expect(received).toBe(expected)\n\nExpected: 'the right one'\nReceived: 'a wrong one'",
        "AssertionError: expected 'a wrong one' to be 'the right one' // Object.is equality",
        "a_test.go:12: got 'a wrong one', want 'the right one'",
    ],
)
def test_symptoms_in_other_languages(message):
    evidence = Evidence(red=(RedTest(test="t", message=message, code=""),))
    assert describe_symptoms(evidence) == ["A result is `'a wrong one'`, and should be `'the right one'`."]
