import pytest

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

MODULE = {
    "go.mod": "module example.com/m\n\ngo 1.21\n",
    "a/a_test.go": """\
package a

import "testing"

func TestSum(t *testing.T) {
	t.Run("bad one", func(t *testing.T) { t.Errorf("wrong sum") })
	t.Run("ok", func(t *testing.T) {})
}
func TestLater(t *testing.T) { t.Skip() }
""",
    "b/b_test.go": 'package b\n\nimport "testing"\n\nfunc TestOk(t *testing.T) {}\n',
}
BAD = "example.com/m/a::TestSum/bad_one"
STATUSES = {
    "example.com/m/a::TestSum": "failed",
    BAD: "failed",
    "example.com/m/a::TestSum/ok": "passed",
    "example.com/m/a::TestLater": "skipped",
    "example.com/m/b::TestOk": "passed",
}


@pytest.fixture(autouse=True)
def go(project):
    project.use("go", "make")
    project.write(MODULE)


@pytest.mark.parametrize(
    ("command", "reformat"),
    [("make", {"go"}), ("go test -json ./...", {"go"}), ("go test -v ./...", ()), ("go test ./...", ())],
)
def test_names_the_tests(project, command, reformat):
    project.write({"Makefile": "test:\n\tgo test $$(go list ./...)\n"})
    ran = project.run(command, reformat=reformat)
    assert (ran.counts(), ran.failures("go")) == ({"go": 1}, {(BAD, "a/a_test.go:6")})
    assert ran.message("go", BAD) == "a_test.go:6: wrong sum"
    assert ran.statuses("go") == ({} if command == "go test ./..." else STATUSES)
    assert ran["go"].complete and ran.evidence.status
    assert "wrong sum" in readers.read_transcript(ran.evidence)
    if ran["go"].tests:
        assert (ran["go"].tests[BAD].path, ran["go"].tests[BAD].line) == ("a/a_test.go", 5)


def test_clean(project):
    ran = project.run("cd b && go test", reformat={"go"})
    assert (ran.counts(), ran["go"].ran, ran.evidence.status) == ({"go": 0}, 1, 0)
    assert readers.read_transcript(ran.evidence).startswith("ok  \texample.com/m/b")


@pytest.mark.parametrize("reformat", [{"go"}, ()])
def test_a_package_that_does_not_build(project, reformat):
    project.write({"b/b.go": "package b\n\nfunc F() { absent() }\n"})
    ran = project.run("go test ./...", reformat=reformat)
    assert (ran.counts(), ran.broken("go")) == ({"go": 1}, {"b/b.go:3"})


@pytest.mark.parametrize("reformat", [{"go"}, ()])
def test_a_panic_hides_the_tests_after_it(project, reformat):
    project.write(
        {"b/a_test.go": 'package b\n\nimport "testing"\n\nfunc TestP(t *testing.T) { panic("no") }\n'}
    )
    ran = project.run("go test ./b", reformat=reformat)
    assert ran.failures("go") == {("example.com/m/b::TestP", "b/a_test.go:5")}
    assert not ran["go"].complete


def test_go_build_is_a_crash(project):
    project.write({"b/b.go": "package b\n\nfunc F() { absent() }\n"})
    assert readers.find_crash(project.run("go build ./...", reformat={"go"}).evidence).place == "b/b.go:3"
