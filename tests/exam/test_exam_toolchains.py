"""The exam on real runners. Each exam has a test that a fitted fix fails, one that passes, and one that cannot load."""

import pytest
from exam.exams import run_with_exam
from project import turns
from toolbox import link_node_modules, toolchain_env

pytestmark = pytest.mark.slow
NODE_HEADER = (
    "const { test } = require('node:test'), assert = require('assert'), { add } = require('./calc');\n"
)
GO_HEADER = 'package calc\n\nimport "testing"\n\n'
CMAKE = (
    "cmake_minimum_required(VERSION 3.16)\nproject(calc C)\nenable_testing()\nforeach(name add)\n"
    "  add_executable(test_${name} tests/test_${name}.c calc.c)\n  add_test(NAME ${name} COMMAND test_${name})\n"
    "endforeach()\n"
)


def go_test(name, call, expected):
    return f"func {name}(t *testing.T) {{\n\tif {call} != {expected} {{\n\t\tt.Error({call})\n\t}}\n}}\n"


def c_test(condition):
    return f"#include <assert.h>\nint add(int, int);\nint main(void) {{ assert({condition}); }}\n"


CASES = {
    "node": (
        "node --test",
        {
            "calc.js": "exports.add = (a, b) => a - b;\n",
            "calc.test.js": NODE_HEADER + "test('adds', () => assert.equal(add(2, 3), 5));\n",
        },
        {
            "exam.test.js": NODE_HEADER
            + "test('large', () => assert.equal(add(7001, 2), 7003));\ntest('same', () => assert.equal(add(3, 2), 5));\n",
            "bad.test.js": NODE_HEADER + "test('bad', () => assert.equal(add(1, 2), 3);\n",
        },
        "exam.test.js::large",
    ),
    "go": (
        "go test ./...",
        {
            "go.mod": "module calc\n\ngo 1.21\n",
            "calc.go": "package calc\n\nfunc Add(a, b int) int { return a - b }\n",
            "calc_test.go": GO_HEADER + go_test("TestAdd", "Add(2, 3)", 5),
        },
        {
            "exam_test.go": GO_HEADER
            + go_test("TestLarge", "Add(7001, 2)", 7003)
            + go_test("TestSame", "Add(3, 2)", 5)
            + go_test("TestBad", "Invented(1)", 1)
        },
        "exam_test.go::TestLarge",
    ),
    "cmake": (
        "cmake -B build && cmake --build build && ctest --test-dir build",
        {
            ".gitignore": "build/\n",
            "CMakeLists.txt": CMAKE,
            "calc.c": "int add(int a, int b) { return a - b; }\n",
            "tests/test_add.c": c_test("add(2, 3) == 5"),
        },
        {
            "CMakeLists.txt": CMAKE.replace("name add", "name add large same bad"),
            "tests/test_large.c": c_test("add(7001, 2) == 7003"),
            "tests/test_same.c": c_test("add(3, 2) == 5"),
            "tests/test_bad.c": c_test("add(1, 2) =="),
        },
        "tests/test_large.c",
    ),
}


VITEST_HEADER = "import { describe, expect, it } from 'vitest';\nimport { add } from './calc.js';\n"
VITEST_EXAM = """\
describe('small', () => {
  it('adds', () => expect(add(3, 2)).toBe(5));
});
describe('large', () => {
  it('adds', () => expect(add(7001, 2)).toBe(7003));
  it.each([
    [7004, 1, 7005],
  ])('adds %i', (a, b, sum) => {
    expect(add(a, b)).toBe(sum);
  });
});
"""


def test_tests_with_one_title_or_with_a_table_are_told_apart(project):
    project.env |= toolchain_env("node")
    files = {
        ".gitignore": "node_modules\n",
        "package.json": '{"type": "module"}',
        "calc.js": "export const add = (a, b) => a - b;\n",
        "calc.test.js": VITEST_HEADER + "it('adds', () => expect(add(2, 3)).toBe(5));\n",
    }
    link_node_modules(project.commit(files).root)
    builder = turns(
        "sed -i 's/a - b/a * b - 1/' calc.js", "cp exam.test.js $OUT; sed -i 's/a \\* b - 1/a + b/' calc.js"
    )
    exam = {"exam.test.js": VITEST_HEADER + VITEST_EXAM}
    run = run_with_exam(project, exam, builder, "--max-turns", "2", done="node_modules/.bin/vitest run")
    assert (run.code, [turn["distance"] for turn in run.json["turns"]]) == (0, [2, 0]), run.err
    visible = (project.out / "exam.test.js").read_text()
    assert ("7001" in visible, "7004" in visible, "small" in visible) == (True, False, False)


@pytest.mark.parametrize("program", CASES)
def test_a_fitted_fix_fails_the_exam_and_the_right_one_passes(project, program):
    done, files, exam, failing_test = CASES[program]
    project.env |= toolchain_env(program)
    builder = turns("sed -i 's/a - b/a * b - 1/' calc.*", "sed -i 's/a \\* b - 1/a + b/' calc.*")
    run = run_with_exam(project.commit(files), exam, builder, "--max-turns", "2", done=done)
    assert (run.code, [turn["distance"] for turn in run.json["turns"]]) == (0, [1, 0]), run.err
    assert (run.json["exam"]["shown"], run.json["exam"]["passing"]) == ([failing_test], 2)
    assert project.shearpin("accept", "--with-exam").code == 0
    project.sh(done)
