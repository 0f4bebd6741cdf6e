"""Reading results: which tests are listed, on repositories made to mislead."""

import os
import socket
import textwrap

import pytest

import taskmine
from tests.support.repos import ADD, BUGGY, DOUBLE, FIXED, FLIT, NEW_TEST, OLD_TEST, write


def names(tests):
    return sorted(test.partition("::")[2] for test in tests)


def test_tests_that_already_pass_make_no_task_and_cost_no_full_run(repo):
    repo.with_calc({"calc.py": FIXED, "tests/test_slow.py": "import time\ntime.sleep(3600)\n"})
    repo.fix({"calc.py": FIXED + "# tidy\n"})
    assert repo.verdict()["reason"] == "already_green: No test that passes with the fix fails without it."


def test_a_fix_that_fails_its_own_test_is_rejected(calc):
    calc.fix({"calc.py": BUGGY.replace("a - b", "a * b")})
    row = calc.verdict()
    assert (row["status"], row["reason"].partition(":")[0]) == ("rejected", "not_green")


def test_ids_are_opaque(calc):
    values = ["a b", "[x]", 'it\'s "q"', "a::b", "é中", "-k x", "2031-01-01"]
    test = f"import pytest\nfrom calc import add\n@pytest.mark.parametrize('v', {values!r})\ndef test_v(v):\n    assert add(1, 1)\n"
    calc.commit({"calc.py": FIXED, "tests/test_odd ids.py": test})
    task = calc.task()
    assert len(task.fail_to_pass) == len(values)
    assert "tests/test_odd ids.py::test_v[a::b]" in task.fail_to_pass
    assert calc.grade(task).passed


def test_ids_that_hold_the_clock_or_an_address_are_left_out(repo):
    test = """
        import datetime, time, pytest
        now = datetime.datetime.now()
        @pytest.mark.parametrize("v", [now.year, str(now.date()), f"{now:%H:%M}", int(time.time()), repr(object()), "fixed"])
        def test_v(v):
            pass
    """
    repo.with_calc({"tests/test_ids.py": test}).fix()
    task = repo.task()
    assert (task.fail_to_pass, names(task.pass_to_pass)) == ((ADD,), ["test_double", "test_v[fixed]"])
    assert (names(task.unstable), task.warnings) == (["test_v[...]"], ())


def test_thousands_of_ids_and_one_that_does_not_exist(repo):
    repo.with_calc(
        {"tests/test_many.py": "import pytest\n@pytest.mark.parametrize('n', range(3000))\ndef test_n(n): pass"}
    )
    repo.fix()
    task = repo.task()
    assert len(task.pass_to_pass) == 3001
    record = repo.folder(task) / "task.yaml"
    record.write_text(record.read_text().replace(f"- {ADD}", f"- {ADD}\n- tests/test_calc.py::test_absent"))
    (repo.folder(task) / "solution.patch").rename(repo.path / "patch")
    grade = repo.grade(task, (repo.path / "patch").read_bytes())
    assert (grade.not_fixed, grade.broken) == (("tests/test_calc.py::test_absent",), ())


@pytest.mark.parametrize("broken", ["tests/test_calc.py", "tests/conftest.py"])
def test_old_tests_that_only_fail_to_import_are_pass_to_pass(repo, broken):
    repo.with_calc({"tests/test_other.py": "def test_other(): pass\n"})
    files = {"calc.py": FIXED + "ONE = 1\n", "tests/test_calc.py": NEW_TEST}
    repo.commit(files | {broken: "from calc import ONE\n" + files.get(broken, "")})
    task = repo.task()
    assert (task.fail_to_pass, names(task.pass_to_pass), task.removed) == ((ADD,), ["test_double", "test_other"], ())


def test_a_moved_old_test_is_no_fail_to_pass(calc):
    calc.fix(
        {
            "calc.py": FIXED + "ONE = 1\n",
            "tests/test_calc.py": None,
            "tests/test_b.py": "from calc import ONE\n" + NEW_TEST,
        }
    )
    task = calc.task()
    assert (names(task.fail_to_pass), names(task.pass_to_pass)) == (["test_add"], ["test_double"])


@pytest.mark.parametrize("options", ["-v -x", "-n auto", "--cov=calc --cov-fail-under=100", "--sw --maxfail=1 -q"])
def test_addopts_and_a_file_that_never_imports_change_nothing(repo, options):
    files = {"tests/test_aaa.py": "def test_fails(): assert 0\n", "tests/test_aab.py": "raise RuntimeError\n"}
    repo.with_calc({**files, "setup.cfg": f"[tool:pytest]\naddopts = {options}\n"}).fix()
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == ((ADD,), (DOUBLE,))


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_only_an_explicit_pass_is_listed(repo, runner):
    test = """
        import unittest
        class Cases(unittest.TestCase):
            def test_fine(self):
                with self.subTest(): pass
            def test_sub(self):
                for n in (0, 1, 0):
                    with self.subTest(n): self.assertEqual(n, 0)
            def test_cleanup(self): self.addCleanup(lambda: 1 / 0)
            @unittest.skip("no")
            def test_skip(self): pass
            @unittest.expectedFailure
            def test_xfail(self): assert 0
            @unittest.expectedFailure
            def test_xpass(self): pass
        class Down(unittest.TestCase):
            def tearDown(self): raise OSError
            def test_down(self): pass
        class Up(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise OSError
            def test_up(self): pass
    """
    new = "import unittest, calc\nclass Add(unittest.TestCase):\n    def test_add(self): self.assertEqual(calc.add(1, 1), 2)\n"
    repo.commit({"calc.py": BUGGY, "tests/test_kinds.py": test})
    repo.commit({"calc.py": FIXED, "tests/test_add.py": new})
    repo.settings(f"runner: {runner}")
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == (
        ("tests/test_add.py::Add::test_add",),
        ("tests/test_kinds.py::Cases::test_fine",),
    )


def test_tests_that_need_the_network_an_order_or_luck_are_never_listed(repo):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        test = f"""
            import os, socket
            state = []
            def test_first(): state.append(1)
            def test_needs_first(): assert state
            def test_needs_host(): socket.create_connection({listener.getsockname()})
            def test_needs_seed(): assert os.environ["PYTHONHASHSEED"] != "3"
            def test_needs_clean_tree():
                assert not os.path.exists("left") and not os.path.exists("/tmp/left")
                open("left", "w"), open("/tmp/left", "w")
        """
        repo.with_calc({"tests/test_needs.py": test}).fix()
        task = repo.task()
    assert names(task.pass_to_pass) == ["test_double", "test_first", "test_needs_clean_tree"]
    assert names(task.unstable) == ["test_needs_first", "test_needs_seed"]


@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_a_test_that_passes_in_any_red_run_is_no_fail_to_pass(calc, seed):
    lucky = (
        f"\ndef test_lucky():\n    import os\n    assert add(2, 3) == 5 or os.environ['PYTHONHASHSEED'] == '{seed}'\n"
    )
    calc.fix({"tests/test_calc.py": NEW_TEST + lucky})
    task = calc.task()
    assert (task.fail_to_pass, task.pass_to_pass, names(task.unstable)) == ((ADD,), (DOUBLE,), ["test_lucky"])
    assert [row["status"] for row in calc.rows().values()] == ["review", "rejected"]


def test_a_test_seen_to_be_flaky_in_one_task_leaves_them_all(repo):
    race = """
        import os, pytest
        @pytest.mark.parametrize("n", [0, 1])
        def test_race(n): assert not (n and os.path.exists("one.py") and os.environ["PYTHONHASHSEED"] == "3")
    """
    repo.with_calc({"tests/test_race.py": race}).fix()
    first = repo.task()
    assert names(first.pass_to_pass) == ["test_double", "test_race[0]", "test_race[1]"]
    repo.commit(
        {"one.py": "", "calc.py": FIXED + "ONE = 1\n", "tests/test_one.py": "def test_one(): from calc import ONE"}
    )
    assert names(repo.task().pass_to_pass) == ["test_add", "test_double"]
    first = taskmine.load_task(first.id, repo.taskset)
    assert (first.pass_to_pass, names(first.unstable)) == ((DOUBLE,), ["test_race[0]", "test_race[1]"])
    assert taskmine.curate(repo.taskset).edits == {}
    write(repo.taskset, {"suites/project.yaml": f"flaky: {ADD}"})
    repo.harvest()
    assert repo.rows()[first.fix_commit]["reason"].startswith("flaky_test:")


def test_an_old_test_that_is_red_by_luck_and_then_for_running_alone_is_no_fail_to_pass(repo):
    test = """
        import os, sys, calc
        def test_unlucky():
            assert "test_other" in sys.modules
            assert calc.add(1, 1) == 2 or os.environ["PYTHONHASHSEED"] != "1"
    """
    repo.with_calc({"tests/test_unlucky.py": test, "tests/test_other.py": "def test_other(): pass"}).fix()
    assert repo.task().fail_to_pass == (ADD,)


def test_no_stable_fail_to_pass_is_a_rejection(calc):
    calc.fix({"tests/test_calc.py": NEW_TEST + "    import os\n    assert os.environ['PYTHONHASHSEED'] != '3'\n"})
    assert calc.verdict()["reason"].startswith("unstable:")
    assert not list(calc.taskset.glob("tasks/*"))


@pytest.mark.parametrize("bug", ["import os; os._exit(0)", "import ctypes; ctypes.string_at(0)", "while True: pass"])
def test_a_bug_that_crashes_or_hangs_spoils_only_its_own_test(repo, bug):
    repo.with_calc({"calc.py": BUGGY.replace("return a - b", bug), "tests/test_later.py": "def test_later(): pass\n"})
    repo.fix()
    repo.settings("limits: {test_seconds: 3}")
    task = repo.task()
    assert (task.fail_to_pass, names(task.pass_to_pass)) == ((ADD,), ["test_double", "test_later"])
    assert repo.grade(task, b"").verdict == ("timed_out" if "while" in bug else "fail_to_pass_failed")


def test_floods_of_output_and_stubborn_children_leave_the_verdict_standing(repo):
    test = r"""
        import os, subprocess, threading, time
        def test_flood():
            for _ in range(200): os.write(1, b"\xff" * (1 << 20))
        def test_child():
            subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 1000"])
            threading.Thread(target=time.sleep, args=(1000,)).start()
    """
    repo.with_calc({"tests/test_rude.py": test, "pytest.ini": "[pytest]\naddopts = -s\n"}).fix()
    assert names(repo.task().pass_to_pass) == ["test_child", "test_double", "test_flood"]


def test_bytecode_is_never_stale_although_sizes_and_times_are_equal(calc):
    assert len(BUGGY) == len(FIXED)
    calc.fix()
    task = calc.task()
    verdicts = [calc.grade(task, patch).passed for patch in (None, b"", None)]
    assert verdicts == [True, False, True]


def test_tests_inside_source_files_are_never_listed(repo):
    documented = FIXED.replace("(a, b):\n", '(a, b):\n    """\n    >>> add(1, 2)\n    3\n    """\n')
    repo.with_calc({"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"}).fix({"calc.py": documented})
    task = repo.task()
    assert (task.fail_to_pass, task.pass_to_pass) == ((ADD,), (DOUBLE,))


def test_the_fixs_runner_settings_apply_to_the_start_too(calc):
    settings = "[tool.pytest.ini_options]\naddopts = '--strict-markers'\nmarkers = ['sums']\npython_functions = 'test_* check_*'\n"
    calc.fix({"pyproject.toml": settings, "tests/test_calc.py": NEW_TEST + "\ndef check_old():\n    pass\n"})
    task = calc.task()
    assert (task.fail_to_pass, names(task.pass_to_pass)) == ((ADD,), ["check_old", "test_double"])


def test_a_touched_file_outside_testpaths_still_counts(repo):
    repo.with_calc(
        {"pytest.ini": "[pytest]\ntestpaths = tests/unit\n", "tests/unit/test_u.py": "def test_u(): pass"}
    ).fix()
    task = repo.task()
    assert (task.fail_to_pass, names(task.pass_to_pass)) == ((ADD,), ["test_double", "test_u"])


def test_a_slow_suite_gives_way_to_the_closest_tests_by_a_recorded_count(repo):
    near = "from calc import double\ndef test_near(): assert double(1) == 2\n"
    far = "import time\n" + "".join(f"def test_far{n}(): time.sleep(1)\n" for n in range(60))
    repo.with_calc({"tests/test_calc_more.py": near, "tests/test_far.py": far}).fix()
    task = repo.task(suite_seconds=3)
    assert names(task.pass_to_pass) == ["test_double", "test_near"]
    assert f"count: {task.suite_count}" in (repo.taskset / "suites/project.yaml").read_text()
    # The count decides from now on, however quick the machine is.
    (repo.taskset / "suites/project.yaml").write_text("sizes: {.: {budget_seconds: 3, count: 3}}")
    repo.commit(
        {"calc.py": FIXED + "ONE = 1\n", "tests/test_calc.py": NEW_TEST + "def test_one(): from calc import ONE\n"}
    )
    assert names(repo.task(suite_seconds=3).pass_to_pass) == ["test_add", "test_double"]


def test_a_skip_for_want_of_cpus_is_no_pass_and_the_count_is_recorded(repo):
    test = "import os, pytest\n@pytest.mark.skipif(os.cpu_count() < 100000, reason='CPUs')\ndef test_many(): pass\n"
    repo.with_calc({"tests/test_cpus.py": textwrap.dedent(test), "tests/test_calc.py": OLD_TEST}).fix()
    task = repo.task()
    assert (task.pass_to_pass, task.validated.cpus) == ((DOUBLE,), os.cpu_count())


def test_a_run_past_the_time_limit_is_a_rejection(calc):
    calc.fix({"tests/test_calc.py": NEW_TEST + "    import time\n    time.sleep(60)\n"})
    calc.settings("limits: {run_seconds: 3}")
    assert calc.verdict()["reason"] == "too_slow: A run of its tests took over 3 s."


def test_a_start_that_cannot_be_built_is_a_rejection(repo):
    repo.with_calc({"pyproject.toml": FLIT.replace('version = "1.0"', 'version = "not a version"')})
    repo.fix({"pyproject.toml": FLIT})
    assert repo.verdict()["reason"].startswith("start_does_not_build:")


def test_a_doctest_in_a_source_file_cannot_be_the_only_proof(repo):
    repo.with_calc({"pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    documented = '"""\n>>> add(2, 3)\n5\n"""\n'
    repo.commit({"calc.py": documented + BUGGY})
    repo.commit({"calc.py": documented + FIXED, "tests/conftest.py": "# Shared fixtures go here.\n"})
    assert repo.verdict()["reason"].startswith("no_tests: Only tests inside source files turn green")
