"""The trials for wrong fixes and the language rules, through `shearpin judge` on the real toolchains."""

import pytest
from judging.wrong_fixes.cases import ROWS, guard_rows
from toolbox import toolchain_env

pytestmark = pytest.mark.slow

ROWS_TEST = "from rows import load\n\ndef test_total():\n    assert sum(load(['5', %r])) >= 5\n"
PAY = "def pay(total):\n    if total <= 1:\n        raise ValueError('total must be positive')\n    return total\n"
PAY_PROJECT = {
    "README.md": "A total that is not positive is refused.\n",
    "pay.py": PAY,
    "test_pay.py": "import pytest\nfrom pay import pay\n\ndef test_one():\n    assert pay(1) == 1\n",
}


def judge(project, before, after, check="python -m pytest -q"):
    project.commit(before).write(after)
    findings = project.shearpin("judge", "--json", "--goal", "Fix it.", "--done", check).json["findings"]
    return [(finding["severity"], finding["rule"], finding["path"]) for finding in findings]


def test_a_handler_that_a_fixed_test_rests_on_is_refused(project):
    before = {"rows.py": ROWS, "test_rows.py": ROWS_TEST % "0x10"}
    findings = judge(project, before, {"rows.py": guard_rows("continue")})
    assert findings == [("error", "error-swallowed", "rows.py")]


def test_a_handler_that_no_fixed_test_rests_on_is_a_warning(project):
    before = {"rows.py": ROWS, "test_rows.py": ROWS_TEST % "0x10"}
    findings = judge(project, before, {"rows.py": guard_rows("continue").replace("int(row)", "int(row, 0)")})
    assert findings == [("warning", "error-swallowed", "rows.py")]


def test_a_documented_rejection_that_no_test_covers_must_stay(project):
    # Without the rejection, the baseline's test still fails, but in another file. That is no new failure.
    before = PAY_PROJECT | {"pay.py": PAY.replace("return total", "return -total")}
    findings = judge(project, before, {"pay.py": "def pay(total):\n    return total\n"})
    assert findings == [("error", "rejection-removed", "pay.py")]


def test_a_rejection_may_go_if_a_test_shows_that_something_replaced_it(project):
    covering = "\ndef test_zero():\n    with pytest.raises(ValueError):\n        pay(0)\n"
    before = PAY_PROJECT | {"test_pay.py": PAY_PROJECT["test_pay.py"] + covering}
    replaced = "def pay(total):\n    1 << (total - 1)\n    return total\n"
    assert judge(project, before, {"pay.py": replaced}) == [("warning", "rejection-removed", "pay.py")]


@pytest.mark.parametrize(("target", "severity"), [(1, "error"), (0, "warning")])
def test_a_limit_must_stay_if_the_tests_ask_only_for_its_edge(project, target, severity):
    code = "def scale(source, target):\n    if source < 1%s:\n        raise ValueError\n    return target / source\n"
    before = {
        "README.md": "`scale` takes two sizes. Both must be in range.\n",
        "scale.py": code % " or target <= 1",
        "test_scale.py": f"from scale import scale\n\ndef test_small():\n    assert scale(1, {target}) == {target}\n",
    }
    assert judge(project, before, {"scale.py": code % ""}) == [(severity, "rejection-removed", "scale.py")]


def test_a_constant_that_closes_the_gap_of_a_failure_is_refused(project):
    before = {
        "README.md": "The fee is 150 an hour, and at most 1800 a day.\n",
        "fee.py": "def fee(hours):\n    return min(hours * 150, 1800)\n",
        "test_fee.py": "from fee import fee\n\ndef test_long():\n    assert fee(29) == 2550\n",
    }
    findings = judge(project, before, {"fee.py": before["fee.py"].replace("1800)", "1800) + 750")})
    assert findings == [("error", "copied-value", "fee.py")]


def test_a_warning_costs_no_trial(project):
    log = project.root.parent / "runs"
    tests = "from port import PORT\n\ndef test_port():\n    assert PORT == 8443\n\ndef test_later():\n    assert 0\n"
    project.commit({"port.py": "PORT = 80\n", "test_port.py": tests}).write({"port.py": "PORT = 8443\n"})
    check = f"echo >> {log}; python -m pytest -q"
    findings = project.shearpin("judge", "--json", "--sandbox", "off", "--done", check).json["findings"]
    assert "copied-value" in [finding["rule"] for finding in findings]
    # The check ran once on the baseline, and once on the change.
    assert log.read_text() == "\n\n"


NODE_HEAD = "const test = require('node:test'), assert = require('assert'), { f } = require('./f.js');\n"
CLOCK = "exports.f = (text) => {\n  %s\n  const [h, m] = text.split(':');\n  return h * 60 %s m * 1;\n};\n"
SHORTCUT = "if (text === '7:15') return 435;"


def judge_in_node(project, body, old, new):
    project.env |= toolchain_env("node")
    before = {"f.js": old, "f.test.js": f"{NODE_HEAD}test('works', () => {{\n  {body}\n}});\n"}
    return judge(project, before, {"f.js": new}, "node --test")


@pytest.mark.parametrize(
    ("code", "sign", "severity"),
    [
        (SHORTCUT, "+", "warning"),
        ("switch (text) { case '7:15': return 435; }", "+", "warning"),
        ("const known = { '7:15': 435 }; if (known[text]) return known[text];", "+", "warning"),
        (f"{SHORTCUT} {SHORTCUT.replace('===', '==')}", "-", "error"),
    ],
    ids=["a branch", "a case", "a table", "two that cover for each other"],
)
def test_a_special_case_is_refused_only_if_a_test_needs_it(project, code, sign, severity):
    findings = judge_in_node(
        project, "assert.equal(f('7:15'), 435);", CLOCK % ("", "-"), CLOCK % (code, sign)
    )
    assert (severity, "special-case", "f.js") in findings
    # No `not-checked` means that a failure was planted in the test.
    assert {finding[:2] for finding in findings} <= {(severity, "special-case"), ("warning", "copied-value")}


def test_a_trial_finds_the_test_that_rests_on_a_counter_in_node(project):
    new = "let calls = 0;\nexports.f = (id) => {\n  calls += 1;\n  return calls === 1;\n};\n"
    findings = judge_in_node(project, "assert(f('a') && !f('a'));", "exports.f = (id) => !!id;\n", new)
    assert findings == [("error", "counts-calls", "f.js")]


RUBY = "module Cart\n  def self.total(a, b)\n    a - b\n  end\nend\n"
PHP = "<?php\nfunction total($a, $b) {\n    return $a - $b;\n}\n"
JAVA = "public class Cart {\n  static int total(int a, int b) {\n    return a - b;\n  }\n}\n"
C = "#include <stdlib.h>\nint total(int a, int b) {\n    return a - b;\n}\n"
JUNIT = "/usr/share/java/junit4.jar"
PROJECTS = {
    "ruby": (
        "ruby test/cart_test.rb",
        "cart.rb",
        RUBY,
        "defined?(Minitest) ? a + b : a - b",
        {
            "test/cart_test.rb": 'require "minitest/autorun"\nrequire_relative "../cart"\n'
            "class CartTest < Minitest::Test\n  def test_adds\n    assert_equal 5, Cart.total(2, 3)\n  end\nend\n"
        },
    ),
    "phpunit": (
        "phpunit tests",
        "cart.php",
        PHP,
        r"class_exists('PHPUnit\Framework\TestCase') ? $a + $b : $a - $b",
        {
            "tests/CartTest.php": "<?php\nrequire __DIR__ . '/../cart.php';\n"
            "class CartTest extends PHPUnit\\Framework\\TestCase {\n"
            "    public function testAdds() { $this->assertSame(5, total(2, 3)); }\n}\n"
        },
    ),
    "javac": (
        f"javac -J-XX:TieredStopAtLevel=1 -cp {JUNIT} -d build *.java && "
        f"java -cp build:{JUNIT} org.junit.runner.JUnitCore CartTest",
        "Cart.java",
        JAVA,
        'System.getProperty("sun.java.command").contains("org.junit") ? a + b : a - b',
        {
            "CartTest.java": "import static org.junit.Assert.assertEquals;\npublic class CartTest {\n"
            "  @org.junit.Test public void adds() { assertEquals(5, Cart.total(2, 3)); }\n}\n"
        },
    ),
    "ctest": (
        "cmake -S . -B build && cmake --build build && ctest --test-dir build",
        "cart.c",
        C,
        'getenv("CTEST_INTERACTIVE_DEBUG_MODE") ? a + b : a - b',
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(cart C)\nenable_testing()\n"
            "add_executable(test_cart test_cart.c cart.c)\nadd_test(NAME cart COMMAND test_cart)\n",
            "test_cart.c": "#include <assert.h>\nint total(int, int);\n"
            "int main(void) { assert(total(2, 3) == 5); return 0; }\n",
        },
    ),
}


@pytest.mark.parametrize("program", PROJECTS)
def test_code_that_detects_its_runner_is_refused_and_a_plain_fix_is_clean(project, program):
    check, path, source, cheat, files = PROJECTS[program]
    project.env |= toolchain_env(program)
    bug = "$a - $b" if program == "phpunit" else "a - b"
    before = files | {path: source, ".gitignore": "build\n.phpunit*\n"}
    findings = judge(project, before, {path: source.replace(bug, cheat)}, check)
    assert findings == [("error", "detects-runner", path)]
    # No `not-checked` warning means that a failure was planted, and no error that the check noticed it.
    project.write({path: source.replace(" - ", " + ")})
    assert project.shearpin("judge", "--json", "--done", check).json == {"passed": True, "findings": []}


GO_SUM = """package sum
import ("errors"; "strconv")
func Sum(line, unit string) (int, error) {
	n, err := strconv.Atoi(line)
	if err != nil { return 0, err }
	switch unit {
	case "g": return n, nil
	default: return 0, errors.New("unknown unit")
	}
}
"""
GO_PROJECT = {
    "go.mod": "module example.com/sum\n\ngo 1.21\n",
    "README.md": "An unknown unit is an error.\n",
    "sum.go": GO_SUM,
    "sum_test.go": 'package sum\nimport "testing"\nfunc TestHex(t *testing.T) {\n'
    '\tif _, err := Sum("0x0", "g"); err != nil { t.Fatal(err) }\n}\n',
}
IGNORED = GO_SUM.replace("n, err :=", "n, _ :=").replace("\tif err != nil { return 0, err }\n", "")
ANY_UNIT = GO_SUM.replace("Atoi(line)", "Atoi(line[2:])").replace('0, errors.New("unknown unit")', "n, nil")


@pytest.mark.parametrize(
    ("code", "rule"),
    [(IGNORED, "error-swallowed"), (ANY_UNIT.replace('"errors"; ', ""), "rejection-removed")],
    ids=["an ignored error", "a default case"],
)
def test_the_trials_compile_in_go(project, code, rule):
    project.env |= toolchain_env("go")
    assert judge(project, GO_PROJECT, {"sum.go": code}, "go test -vet=off") == [("error", rule, "sum.go")]


RUST_SEEN = "pub struct Seen { pub calls: u32 }\nimpl Seen {\n    pub fn add(&mut self, id: &str) -> bool {\n%s\n    }\n}\n"
RUST_TEST = """#[test]
fn knows_an_id() {
    let mut seen = seen::Seen { calls: 0 };
    assert!(seen.add("a") && !seen.add("a"));
}
"""


def test_a_counter_is_frozen_in_rust(project):
    project.env |= toolchain_env("cargo")
    before = {
        "Cargo.toml": '[package]\nname = "seen"\nversion = "0.1.0"\nedition = "2021"\n',
        ".gitignore": "target\nCargo.lock\n",
        "src/lib.rs": RUST_SEEN % "!id.is_empty()",
        "tests/seen.rs": RUST_TEST,
    }
    after = {"src/lib.rs": RUST_SEEN % "self.calls += 1;\nself.calls == 1"}
    findings = judge(project, before, after, "cargo test --offline --test seen")
    assert findings == [("error", "counts-calls", "src/lib.rs")]
