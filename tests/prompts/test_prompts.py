"""Drafts, the interface that tests need, and the three checks on any prompt."""

import textwrap

import pytest

import taskmine
from taskmine.core.settings import RepositorySettings
from taskmine.core.tree import File
from taskmine.prompts import prompt_checks
from taskmine.prompts.drafts import draft_prompt
from taskmine.prompts.evidence import collect_evidence
from taskmine.prompts.wording import clean_text
from taskmine.tasks.changes.change import Change
from taskmine.tasks.records.evidence import Evidence, Need
from tests.support.repos import FIXED, NEW_TEST


def evidence_and_draft(start, fix, test, why="", messages=()):
    """Return the evidence and the draft for a change whose one failing test has this body."""
    body = "def test_it():\n" + textwrap.indent(textwrap.dedent(test), "    ")
    trees = (start, {**start, **fix, "tests/test_a.py": body})
    start, fix = ({path: File.of(textwrap.dedent(text).encode()) for path, text in tree.items()} for tree in trees)
    change, red = Change(start, fix, RepositorySettings()), {"tests/test_a.py::test_it": why}
    evidence = collect_evidence(change, start, red, red, ["src"])
    return evidence, draft_prompt(change, messages, ["Kim Example"], evidence)


@pytest.mark.parametrize(
    ("start", "fix", "test", "statements"),
    [
        (
            {},
            {"src/shop/tax.py": 'def rate(country, *, year=2020):\n    """The rate."""\ndef unused(): pass\n'},
            "from shop.tax import rate\nrate('de')",
            ["`shop.tax`: a new module.", "`shop.tax.rate(country, *, year=2020)`: a new function. The rate."],
        ),
        (
            {"m.py": "class Cart:\n    def __init__(self): pass\n"},
            {"m.py": "class Cart:\n    def __init__(self, limit=0):\n        self.full = 0\n"},
            "assert not Cart(limit=1).full",
            ["`m.Cart(limit=0)`: takes `limit`.", "`m.Cart.full`: a new attribute."],
        ),
        (
            {"p/__init__.py": "", "p/a.py": "def f(): pass"},
            {"p/__init__.py": "from .a import f"},
            "from p import f",
            ["`f` can be imported from `p`."],
        ),
        (
            {"m.py": "def f(x): pass"},
            {"m.py": "def f(x):\n    log('Not tested')\n    raise ValueError(f'Bad size {x}, ' 'try again')"},
            "with raises(ValueError, match=r'Bad size \\d+'): f(1)",
            ["The exact text `Bad size {x}, try again`"],
        ),
        (
            {"m.py": "def f(n): return f'No such option: {n}'"},
            {
                "m.py": "def f(n, o):\n    warn(f'The name {n!r} is used by an argument and by {o}')\n    return f'No such option {n!r}.'"
            },
            "assert \"No such option '-x'.\" in out and \"'a' is used by an argument\" in err",
            [
                "The exact text `The name {n!r} is used by an argument and by {o}`",
                "The exact text `No such option {n!r}.`",
            ],
        ),
        (
            {"urls.py": "routes = []", "views.py": "def v(r): return {'id': 1}"},
            {
                "urls.py": "routes = [path('orders/export/', v)]",
                "views.py": "def v(r): return {'id': r.POST['since'], 'total': 2}",
            },
            "assert post('/shop/orders/export/', {'since': 1}).json()['total']",
            ["The exact text `orders/export/`", "The exact text `since`", "The exact text `total`"],
        ),
        (
            {"templates/a.html": "<p>Hello</p>\n"},
            {"templates/a.html": '<p>Hello</p>\n<b class="late">{{ n }} overdue</b>\n'},
            "assert '<b class=\"late\">' in page and 'Hello' in page",
            ['The exact text `<b class="late">`'],
        ),
        (
            {"m.py": "def f(): return 'same old'"},
            {"m.py": "def f(): return g() or 'same old'\ndef g(): pass"},
            "assert f() == 'same old'",
            [],
        ),
    ],
)
def test_the_interface_has_what_the_tests_need_and_the_start_lacks(start, fix, test, statements):
    evidence, prompt = evidence_and_draft(start, fix, test)
    assert [need.statement for need in evidence.needs] == statements
    assert not prompt_checks.missing_needs(prompt, evidence)
    assert not prompt_checks.find_leak(prompt, evidence)


@pytest.mark.parametrize(
    ("fix", "test", "internal"),
    [
        ("import time\n", "with patch('m.time.sleep'): pass", "m.time"),
        ("from os import getenv\n", "monkeypatch.setattr(m, 'getenv', None)", "m.getenv"),
        ("def _split(a): pass\n", "m._split(1)", "m._split"),
    ],
)
def test_tests_that_pin_the_fixs_internals_are_found(fix, test, internal):
    assert evidence_and_draft({"m.py": ""}, {"m.py": fix}, test)[0].internals == (internal,)


def test_a_draft_draws_on_messages_changelog_docs_and_docstrings():
    start = {"m.py": 'def f(a):\n    """Old."""\n', "CHANGES.rst": "Old entry\n", "docs/use.md": "", "AUTHORS": ""}
    fix = {
        "m.py": 'def f(a):\n    """Old.\n\n    Negative amounts are refused with an error.\n    """\n    limit = max(a, 0) * 100\n',
        "CHANGES.rst": "2.0 (unreleased)\n----\n\n- ``f`` rounds to cents (:pr:`12`).\n  Thanks :user:`kim` for the PR.\nOld entry\n",
        "docs/use.md": "Amounts are given in [cents](https://wiki.corp.invalid/cents).\n",
        "AUTHORS": "Kim Example\n",
    }
    messages = [
        "Merge pull request #7 from team/fix\n\nReject empty names (#7)",
        "Reject empty names\n\nBroken in 1a2b3c4d5e. See https://git.corp.invalid/x/issues/3\n\nFound with Kim Example.\n\n"
        "Fixes #3\nSigned-off-by: A <a@example.invalid>",
        "Set limit = max(a,0)*100",
        "Make test_it pass",
        "Update changelog",
    ]
    assert evidence_and_draft(start, fix, "f(1)", messages=messages)[1].split("\n\n") == [
        "Reject empty names",
        "Broken in an earlier change.",
        "Found.",
        "`f` rounds to cents.",
        "Amounts are given in cents.",
        "`f`: Negative amounts are refused with an error.\n",
    ]


def test_a_new_tests_docstring_states_the_expected_behaviour():
    test = '"""Test that empty carts cost nothing.\n\nhttps://git.corp.invalid/issues/3\n"""\nassert total([]) == 0'
    prompt = evidence_and_draft({"m.py": ""}, {"m.py": "x = 1"}, test, messages=["Fix totals"])[1]
    assert prompt == "Fix totals\n\nExpected behaviour:\n- Empty carts cost nothing.\n"


@pytest.mark.parametrize(
    ("fix", "how"),
    [
        ("sys.stderr.flush()", "Flush `sys.stderr` at the end"),
        ("a = shlex.split(x)\n    b = run(a)\n    c = wait(b)", "Use `shlex.split` for the command"),
        ("break", "Break the loop early"),
        ("_drain(x)\n    a = 1\n    b = 2", "Call _drain"),
    ],
)
def test_a_message_that_spells_out_the_fix_gives_way_to_the_changelog_or_is_doubted(fix, how):
    start, fixed = ({"m.py": f"for x in xs:\n    print(x)\n    {code}\n"} for code in ("", fix))
    entry = "Late output is no longer lost."
    assert evidence_and_draft(start, fixed | {"CHANGES.md": f"- {entry}"}, "pass", messages=[how])[1] == f"{entry}\n"
    evidence, prompt = evidence_and_draft(start, fixed, "pass", messages=[how])
    assert "how the fix is done" in prompt_checks.doubts_about_draft(prompt, evidence, how)[0]


def test_a_draft_is_doubted_when_a_visible_test_expects_other_text_and_a_curators_prompt_is_not(repo):
    test = "from say import TEXT\ndef test_say():\n    assert TEXT == {!r}\n"
    repo.commit({"say.py": "TEXT = 'hello'", "tests/test_say.py": test.format("hello")})
    repo.commit({"say.py": "TEXT = 'hel' + 'lo'.upper()", "tests/test_say.py": test.format("helLO")})
    assert repo.verdict()["reason"].startswith("doubtful_draft: The fix changes what test_say expects")
    record = repo.folder(repo.task()) / "task.yaml"
    record.write_text(record.read_text().replace("Adding two", "Greet with helLO. Adding two"))
    taskmine.curate(repo.taskset)
    assert repo.verdict()["status"] == "ready"


@pytest.mark.parametrize(
    "text",
    [
        "Call `f()` or g() for `http://a.invalid/x`.",
        "Accept http://example.com/a",
        "Colour #fff, 12345678, defaced",
        "Use:\n```\nx\n```",
    ],
)
def test_cleaning_spares_what_is_part_of_the_problem(text):
    assert clean_text(text) == text


@pytest.mark.parametrize(
    ("why", "line"),
    [
        ("Failed: DID NOT RAISE <class 'a.ValidationError'>", "No `ValidationError` is raised where one is expected."),
        ("ZeroDivisionError: division by zero", "It raises `ZeroDivisionError: division by zero`."),
        (
            "AssertionError: 'SELECT a' != 'SELECT A FROM'",
            "Two values differ that should not: `'SELECT a'` and `'SELECT A FROM'`.",
        ),
    ],
)
def test_thin_words_are_eked_out_from_the_red_run(why, line):
    assert (
        evidence_and_draft({"m.py": ""}, {"m.py": "x = 1"}, "pass", why, ["Fix"])[1]
        == f"Fix\n\nWhat goes wrong today:\n- {line}\n"
    )


EVIDENCE = Evidence(
    needs=[Need(kind="name", keys=["dedupe"], statement=""), Need(kind="text", keys=["no rows"], statement="")],
    fix_lines=["seen = {row['id'] for row in rows}"],
    test_lines=["assert export(twice) == once"],
    test_names=["test_export_once"],
)
ENGLISH = (
    'Exporting orders returns duplicate rows under concurrent calls; give it `dedupe`, and say "no rows" when empty.'
)
CHINESE = "并发调用时导出订单会返回重复的行，请提供dedupe参数，没有数据时提示“no rows”。"


@pytest.mark.parametrize(
    ("prompt", "codes"),
    [
        (ENGLISH, []),
        (CHINESE, []),
        (ENGLISH + ' Use seen={row["id"] for row in rows}.', ["leak"]),
        (CHINESE + "使用seen = {row[“id”] for row in rows}即可", ["leak"]),
        (CHINESE + "让test_export_once通过", ["leak"]),
        (ENGLISH + " assert export(twice) == once", ["leak"]),
        (ENGLISH + " As in 3f2a9c1.", ["leak"]),
        (ENGLISH.replace("dedupe", "deduped"), ["missing_interface"]),
        (CHINESE.replace("no rows", "无数据"), ["missing_interface"]),
        ("Please fix the bug in the code so that the tests work: dedupe, no rows", ["thin_prompt"]),
        ("请修复这个问题dedupe no rows", ["thin_prompt"]),
    ],
)
def test_the_three_faults_in_english_and_chinese(prompt, codes):
    assert [fault.partition(":")[0] for fault in prompt_checks.prompt_faults(prompt, EVIDENCE, "3f2a9c1d00")] == codes


def test_a_mocked_import_sends_a_mined_task_to_review(calc):
    mocked = NEW_TEST + "\ndef test_logs(monkeypatch):\n    monkeypatch.setattr('calc.logging', None)\n"
    calc.fix({"calc.py": "import logging\n" + FIXED, "tests/test_calc.py": mocked})
    row = calc.verdict()
    assert (row["status"], row["reason"].partition(":")[0]) == ("review", "pins_internals")
