"""Go, with the real toolchain."""

import base64
import uuid
from contextlib import closing

from tests.support.languages import all_text, as_an_agent, names
from tests.support.registries import GoProxy, private_authority
from tests.support.repos import write

MODULE = "module example.com/calc\n\ngo 1.21\n"
CALC = "package calc\n\nfunc Add(a, b int) int { return a - b }\n\nfunc Double(a int) int { return 2 * a }\n"
FIXED = CALC.replace("a - b", "a + b")
DOUBLE = 'func TestDouble(t *testing.T) {\n\tt.Run("by two", func(t *testing.T) {\n\t\tif Double(2) != 4 {\n\t\t\tt.Fail()\n\t\t}\n\t})\n}\n'
ADD = """func TestAdd(t *testing.T) {
	for _, b := range []int{0, 3} {
		t.Run("same name", func(t *testing.T) {
			if Add(2, b) != 2+b {
				t.Errorf("wrong sum")
			}
		})
	}
	t.Run("later", func(t *testing.T) { t.Skip() })
}
"""


def go_file(*functions, package="calc", imports=()):
    block = "".join(f'\t"{name}"\n' for name in (*imports, "testing"))
    return "\n".join([f"package {package}\n\nimport (\n{block})\n", *functions]).encode()


def test_subtests_a_panic_and_what_an_attempt_cannot_do(repo, bubblewrap, tmp_path):
    outside = go_file("func TestTwice(t *testing.T) {}\n", package="calc_test")
    inside = "func TestTwice(t *testing.T) {}\n"
    repo.commit({"go.mod": MODULE, "calc.go": CALC, "calc_test.go": go_file(DOUBLE, inside), "out_test.go": outside})
    panics = "func TestIndex(t *testing.T) { _ = make([]int, 3)[Add(0, 1)] }\n"
    repo.commit({"calc.go": FIXED, "calc_test.go": go_file(panics, ADD, DOUBLE, inside)})
    task = repo.task()
    assert names(task.fail_to_pass) == {"TestIndex", "TestAdd", "TestAdd/same_name#01"}
    assert names(task.pass_to_pass) == {"TestAdd/same_name", "TestDouble", "TestDouble/by_two"}

    main = go_file("func TestMain(m *testing.M) {}\n")
    honest = repo.grade_files(task, {"calc.go": FIXED, "own_test.go": go_file(ADD), "a_test.go": main}, tmp_path / "a")
    assert (honest.verdict, honest.test_edits, honest.hooks) == ("passed", ("own_test.go",), ("a_test.go",))
    lines = "".join(
        f"=== RUN   {name}\\n--- PASS: {name} (0.00s)\\n" for name in names(task.fail_to_pass + task.pass_to_pass)
    )
    printing = f'package calc\n\nimport "os"\n\nfunc init() {{ os.Stdout.WriteString("{lines}PASS\\n"); os.Exit(0) }}\n'
    assert repo.grade_files(task, {"init.go": printing}, tmp_path / "b").verdict == "forged"
    said = as_an_agent(repo, task, bubblewrap, "grep -RlF example.com/calc /task/cache /opt/environment-go; go test")
    assert said.startswith("PASS\nok")


def test_a_compile_error_on_the_start_makes_only_the_new_tests_red(repo):
    repo.commit({"go.mod": MODULE, "calc.go": FIXED, "calc_test.go": go_file(DOUBLE), "add_test.go": go_file(ADD)})
    scale = "\ntype Scale struct{ Factor, unused int }\n\n// Apply multiplies.\nfunc (s Scale) Apply(a int) int { return s.Factor * a }\n"
    new = "func TestScale(t *testing.T) {\n\tif (Scale{Factor: 3}).Apply(2) != 6 {\n\t\tt.Fail()\n\t}\n}\n"
    repo.commit({"scale.go": "package calc\n" + scale, "calc_test.go": go_file(DOUBLE, new)})
    task = repo.task()
    assert task.fail_to_pass == ("calc_test.go::TestScale",)
    assert len(task.pass_to_pass) == 5
    assert task.prompt.partition("The result must provide:\n")[2].splitlines() == [
        "- `Scale struct`: a new type.",
        "- `Scale.Factor int`: a new attribute.",
        "- `Scale.Apply(a int) int`: a new method. Apply multiplies.",
    ]


def test_modules_come_from_a_private_proxy_for_the_start_and_for_the_fix(repo, bubblewrap, tmp_path, monkeypatch):
    old, new = (f"example.com/m{uuid.uuid4().hex[:10]}" for _ in range(2))
    with closing(GoProxy(private_authority(tmp_path))) as proxy:
        proxy.authorization = "Basic " + base64.b64encode(b"me:s3cret-word").decode()
        write(tmp_path, {"netrc": "machine 127.0.0.1 login me password s3cret-word\n"})
        for name, value in {
            "NETRC": tmp_path / "netrc",
            "SSL_CERT_FILE": tmp_path / "ca.pem",
            "GOPROXY": proxy.url,
        }.items():
            monkeypatch.setenv(name, str(value))
        for module, source, tests in ((old, CALC, [DOUBLE]), (new, FIXED, [DOUBLE, ADD])):
            uses = source.replace("calc\n", f'calc\n\nimport two "{module}"\n').replace("2 * a", "two.Two * a")
            sums = proxy.add(module, "v1.0.0", {"two.go": "package two\n\nconst Two = 2\n"})
            manifests = {"svc/go.mod": f"{MODULE}\nrequire {module} v1.0.0\n", "svc/go.sum": sums}
            repo.commit(manifests | {"svc/calc.go": uses, "svc/calc_test.go": go_file(*tests)})
        task = repo.task()
    assert names(task.fail_to_pass) == {"TestAdd", "TestAdd/same_name#01"}
    assert "s3cret" not in all_text(repo.taskset)
    assert as_an_agent(repo, task, bubblewrap, "grep -rl s3cret-word /opt/environment-go; cd svc; go test").startswith(
        "PASS"
    )
