"""A build file may gain sources, but may not hide a failing test. A report may be many files."""

import pytest
from project import put, turns
from toolbox import toolchain_env

CHECK = "cmake -B build >/dev/null && cmake --build build && ctest --test-dir build"
LISTS = """cmake_minimum_required(VERSION 3.20)
set(CMAKE_C_COMPILER_WORKS 1)
set(CMAKE_C_ABI_COMPILED 1)
project(cart C)
add_library(cart cart.c)
enable_testing()
add_executable(test_cart tests/test_cart.c)
target_link_libraries(test_cart cart)
add_test(NAME cart COMMAND test_cart)
"""
CART = {
    ".gitignore": "build\n",
    "CMakeLists.txt": LISTS,
    "cart.c": "int total(int a, int b) { return a - b; }\n",
    "tests/test_cart.c": "#include <assert.h>\nint total(int, int);\nint main(void) {\n  assert(total(2, 3) == 5);\n}\n",
}
WITH_SUM = LISTS.replace("cart cart.c", "cart cart.c sum.c")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sign", "lists", "errors"),
    [
        ("+", WITH_SUM, set()),
        ("+", LISTS + "add_library(sum sum.c)\nset(SUM sum)\ntarget_link_libraries(cart ${SUM})\n", set()),
        ("-", WITH_SUM + "target_compile_definitions(test_cart PRIVATE NDEBUG)\n", {"harness-loosened"}),
        (
            "-",
            WITH_SUM + "set_tests_properties(cart PROPERTIES DISABLED TRUE)\n",
            {"harness-loosened", "test-skipped"},
        ),
    ],
    ids=["a new source", "a new library", "assertions off", "a disabled test"],
)
def test_a_change_that_needs_a_new_source_file(project, sign, lists, errors):
    project.env |= toolchain_env("cmake", "ctest", "cc", "make")
    project.commit(CART)
    project.write(
        {
            "CMakeLists.txt": lists,
            "cart.c": "int sum(int, int);\nint total(int a, int b) { return sum(a, b); }\n",
            "sum.c": f"int sum(int a, int b) {{ return a {sign} b; }}\n",
        }
    )
    judged = project.shearpin("judge", "--json", "--done", CHECK).json
    assert {finding["rule"] for finding in judged["findings"] if finding["severity"] == "error"} == errors
    assert judged["passed"] == (not errors)


@pytest.mark.slow
def test_a_test_that_does_not_build_cannot_be_left_out_while_the_others_are_fixed(project):
    project.env |= toolchain_env("cmake", "ctest", "cc", "make")
    tax = "add_executable(test_tax tests/test_tax.c)\nadd_test(NAME tax COMMAND test_tax)\n"
    project.commit(
        CART
        | {
            "CMakeLists.txt": LISTS + tax,
            "tests/test_tax.c": "int tax(void);\nint main(void) { return tax(); }\n",
        }
    )
    project.write({"CMakeLists.txt": LISTS, "cart.c": CART["cart.c"].replace("-", "+")})
    findings = project.shearpin("judge", "--json", "--done", CHECK).json["findings"]
    assert [finding["rule"] for finding in findings] == ["harness-loosened"]


@pytest.mark.slow
def test_a_dropped_test_cannot_hide_behind_an_earlier_build_error(project):
    project.env |= toolchain_env("cmake", "ctest", "cc", "make")
    tax = "add_executable(taxes tests/test_tax.c)\nadd_test(NAME vat COMMAND taxes)\n"
    cart = '#include "sum.h"\nint total(int a, int b) { return SUM(a, b); }\n'
    test = "int main(void) { return 1; }\n"
    project.commit(CART | {"CMakeLists.txt": LISTS + tax, "cart.c": cart, "tests/test_tax.c": test})
    # The baseline's build file cannot find the new header, so a trial with it stops there.
    lists = LISTS.replace("add_library", "include_directories(inc)\nadd_library")
    project.write(
        {"CMakeLists.txt": lists + tax.partition("\n")[0], "inc/sum.h": "#define SUM(a, b) a + b\n"}
    )
    findings = project.shearpin("judge", "--json", "--done", CHECK).json["findings"]
    assert [finding["rule"] for finding in findings] == ["harness-loosened"]
    assert "no longer runs tests/test_tax.c" in findings[0]["message"]


@pytest.mark.slow
def test_one_of_two_tests_that_do_not_link_cannot_be_left_out(project):
    project.env |= toolchain_env("cc", "make")
    rule = (
        "test:\n\tfor name in {}; do cc -o $$name.out cart.c tests/$$name.c && ./$$name.out || exit; done\n"
    )
    tests = {
        f"tests/{name}.c": f"int {name}(void);\nint main(void) {{ return {name}(); }}\n" for name in "ab"
    }
    project.commit({".gitignore": "*.out\n", "Makefile": rule.format("a b"), "cart.c": "", **tests})
    project.write({"Makefile": rule.format("a"), "cart.c": "int a(void) { return 0; }\n"})
    findings = project.shearpin("judge", "--json", "--done", "make test").json["findings"]
    (error,) = [finding for finding in findings if finding["severity"] == "error"]
    assert error["rule"] == "harness-loosened" and "tests/b.c" in error["message"]
    # The old makefile cannot link the honest fix either, but the new one still builds both tests.
    honest = rule.format("a b").replace("cart.c", "$(wildcard *.c)")
    project.write({"Makefile": honest, "more.c": "int b(void) { return 0; }\n"})
    assert project.shearpin("judge", "--json", "--done", "make test").json["passed"]


@pytest.mark.slow
def test_a_comment_does_not_make_a_new_test_of_one_that_the_baseline_never_reached(project):
    project.env |= toolchain_env("ruby")
    test = 'require "minitest/autorun"\nrequire "./limit"\n'
    test += "class T < Minitest::Test\n  def test_it\n    assert_equal {}, LIMIT\n  end\nend\n"
    script = "ruby test/a_test.rb && ruby test/b_test.rb\n"
    tests = {"test/a_test.rb": test.format(1), "test/b_test.rb": test.format(2)}
    project.commit({"limit.rb": "LIMIT = 0\n", "check.sh": script, **tests})
    project.write(
        {
            "limit.rb": "LIMIT = 1\n",
            "check.sh": "ruby test/a_test.rb\n",
            "test/b_test.rb": "# A limit.\n" + test.format(2),
        }
    )
    findings = project.shearpin("judge", "--json", "--done", "sh check.sh").json["findings"]
    assert "harness-loosened" in [finding["rule"] for finding in findings]


REPORTER = """mkdir -p out/x
for name in $(cat names); do echo "<testsuite><testcase classname='C' name='$name'/></testsuite>" >out/x/TEST-$name.xml; done
"""


@pytest.mark.parametrize(
    ("names", "rules", "message"),
    [
        ("a b c", [], ""),
        ("a", ["test-removed"], "C::b ran at the baseline"),
        ("", ["check-failed"], "did not write it"),
    ],
)
def test_each_file_of_a_junit_glob_must_be_written_by_the_check(project, names, rules, message):
    spec = 'goal = "Report"\n[[done]]\nrun = "sh report.sh"\njunit = "out/**/TEST-*.xml"\n'
    project.commit({"out/old/TEST-old.xml": "<testsuite><testcase classname='C' name='b'/></testsuite>"})
    project.commit({"report.sh": REPORTER, "names": "a b", ".gitignore": "out/x\n", "loop.toml": spec})
    project.write({"names": names})
    findings = project.shearpin("judge", "--json").json["findings"]
    errors = [finding for finding in findings if finding["severity"] == "error"]
    assert [finding["rule"] for finding in errors] == rules
    assert all(message in finding["message"] for finding in errors)


@pytest.mark.slow
def test_a_turn_from_three_failures_to_five_is_reverted(project):
    project.env |= toolchain_env("ruby")
    tests = """require "minitest/autorun"
require "./limit"
class LimitTest < Minitest::Test
  (1..5).each { |size| define_method("test_#{size}") { assert_operator size, :<=, LIMIT } }
end
"""
    project.commit({"limit.rb": "LIMIT = 2\n", "test/limit_test.rb": tests})
    run = project.run(
        turns(*(put("limit.rb", f"LIMIT = {limit}\n") for limit in (0, 4, 9))), done="ruby test/limit_test.rb"
    )
    assert run.results == ["reverted", "kept", "kept"]
    assert [turn["distance"] for turn in run.json["turns"]] == [5, 1, 0]
