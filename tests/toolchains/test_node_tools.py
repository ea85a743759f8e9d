import json

import pytest

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

SUITE = """\
describe("sum", () => {
  test("ok", () => {});
  test("bad", () => {
    console.log("a.test.js(1,1): error TS2322: made up");
    expect(1).toBe(2);
  });
  test.skip("later", () => {});
  test.todo("some day");
  test.each([1, 1])("case %i", () => {});
});
"""
STATUSES = {
    "a.test.js::sum > ok": "passed",
    "a.test.js::sum > bad": "failed",
    "a.test.js::sum > later": "skipped",
    "a.test.js::sum > some day": "skipped",
    "a.test.js::sum > case 1": "passed",
    "a.test.js::sum > case 1 #2": "passed",
}
COMMANDS = {"jest": "jest", "vitest": "vitest run --globals"}
runners = pytest.mark.parametrize("tool", COMMANDS)


@pytest.fixture(autouse=True)
def node(project):
    project.use_node()


@runners
@pytest.mark.parametrize("probed", [True, False])
def test_behind_npm(project, tool, probed):
    scripts = json.dumps({"scripts": {"test": f"true && {COMMANDS[tool]} && true"}})
    project.write({"package.json": scripts, "a.test.js": SUITE, "b.test.js": "\nconst = ;\n"})
    ran = project.run("npm test", probed=probed)
    assert ran.counts() == {tool: 1}
    assert ran.failures(tool) == {("a.test.js::sum > bad", "a.test.js:5")}
    assert "Object.is" in ran.message(tool, "a.test.js::sum > bad")
    assert ran.broken(tool) == {"b.test.js:2"}
    assert (ran[tool].ran, ran[tool].complete) == (4, True)
    assert ran.statuses(tool) == ({**STATUSES, "b.test.js": "failed"} if probed else {})
    if probed:
        assert ran[tool].tests["a.test.js::sum > bad"].line == 3


@runners
def test_deselected_tests_are_absent_and_the_projects_reporter_stays(project, tool):
    project.write(
        {
            "a.test.js": SUITE,
            "own.js": "module.exports = class { onRunComplete() { console.log('own reporter') } }",
            "jest.config.js": "module.exports = { reporters: ['<rootDir>/own.js'] }",
            "vitest.config.mjs": "export default { test: { reporters: [{ onFinished() {"
            " console.log('own reporter') } }] } }",
        }
    )
    ran = project.run(f"{COMMANDS[tool]} -t ok")
    assert ran.statuses(tool) == {"a.test.js::sum > ok": "passed"}
    assert (ran.evidence.status, ran.evidence.output.strip()) == (0, "own reporter")


@runners
def test_a_failed_hook_fails_its_tests(project, tool):
    source = "beforeAll(() => { throw new Error('no') });\ntest('a', () => {});\ntest.skip('b', () => {});\n"
    project.write({"a.test.js": source})
    ran = project.run(COMMANDS[tool])
    assert ran.statuses(tool) == {"a.test.js::a": "failed", "a.test.js::b": "skipped"}
    assert ran.failures(tool) == {("a.test.js::a", "a.test.js:1")}


@pytest.mark.parametrize("command", ["jest -i --bail", "vitest run --globals --bail 1"])
def test_bail(project, command):
    project.write({"a.test.js": SUITE, "b.test.js": SUITE})
    result = project.run(command)[command.split()[0]]
    assert not result.complete
    skipped = {key.rpartition(" > ")[2] for key, case in result.tests.items() if case.status == "skipped"}
    assert skipped == {"later", "some day"}


@pytest.mark.parametrize(
    ("command", "total"),
    [
        ("""jest --coverage --coverageThreshold '{"global": {"lines": 90}}'""", 66.66),
        ("vitest run --globals --coverage --coverage.include=lib.js --coverage.thresholds.lines=90", 60),
    ],
)
def test_coverage(project, command, total):
    body = "(a) {\n  if (a) return 1;\n  return 2;\n}\n"
    if command.startswith("jest"):
        files = {"lib.js": f"exports.f = function {body}", "a.test.js": "const { f } = require('./lib');"}
    else:
        lib = f"export function f{body}export const g = 1;\n"
        files = {"lib.js": lib, "a.test.js": "import { f } from './lib';"}
    project.write({**files, "a.test.js": files["a.test.js"] + "test('a', () => { f(1) });"})
    for probed in (True, False):
        ran = project.run(command, probed=probed)
        assert (ran["coverage"].coverage, ran["coverage"].count) == (total, round(90 - total, 2))
        assert not probed or ran["coverage"].lines["lib.js"].partial == (2,)


@pytest.mark.parametrize("reporter", ["tap", "spec"])
def test_node_test(project, reporter):
    source = """\
import { describe, it } from "node:test";
describe("sum", () => {
  it("ok", () => { console.log("ok 9 - made up") });
  it("bad", () => {
    throw new Error("wrong sum");
  });
  it.skip("later", () => {});
});
"""
    project.write({"a.test.mjs": source, "b.test.mjs": "const = ;\n"})
    ran = project.run(f"node --test --test-reporter={reporter} a.test.mjs b.test.mjs")
    expected = {"sum > ok": "passed", "sum > bad": "failed", "sum > later": "skipped", "b.test.mjs": "failed"}
    assert ran.statuses("node") == expected
    assert (ran.counts(), ran.failures("node")) == ({"node": 1}, {("sum > bad", "a.test.mjs:5")})
    assert "wrong sum" in ran.message("node", "sum > bad")
    assert [finding.path for finding in ran["node"].broken] == ["b.test.mjs"]


@pytest.mark.parametrize("command", ["node --test", "node --test --test-reporter=spec", "node a.test.js"])
def test_node_test_gives_the_place_of_a_test_that_passes(project, command):
    source = """\
const test = require("node:test");
test("same", () => {});
test("same", () => {});
for (const n of [1]) test(`case ${n}`, () => {});
require("./shared.js").declare("shared");
// Compiled code has other lines than its source.
eval("\\ntest('moved', () => {}) //# sourceURL=" + __filename);
"""
    shared = "\n\n\nexports.declare = (name) => require('node:test').test(name, () => {});\n"
    project.write({"a.test.js": source, "shared.js": shared})
    tests = project.run(command)["node"].tests
    assert {case.path for case in tests.values()} == {"a.test.js"}
    lines = {name: case.line for name, case in tests.items() if name != "moved"}
    assert lines == {"same": 2, "same #2": 3, "case 1": 4, "shared": None}
    assert tests["moved"].line != 2


def test_tsc(project):
    settings = '{"compilerOptions": {"noEmit": true, "types": [], "lib": ["es5"], "skipLibCheck": true}}'
    project.write({"web/tsconfig.json": settings, "web/a.ts": "let a = 1;\n"})
    assert project.run("cd web && tsc").counts() == {"tsc": 0}
    project.write({"web/a.ts": "let a = 1;\na = 'x';\n"})
    for command, probed in (("cd web && tsc > log", True), ("cd web && tsc --pretty", False)):
        ran = project.run(command, probed=probed)
        assert (ran.counts(), ran.failures("tsc")) == ({"tsc": 1}, {("TS2322", "web/a.ts:2")})
    project.write({"web/b.ts": "let = = ;\n"})
    ran = project.run("tsc -p web")
    assert (ran.counts(), ran.broken("tsc")) == ({"tsc": 0}, {"web/b.ts:1"})
    assert readers.find_crash(ran.evidence) is None


@pytest.mark.parametrize("probed", [True, False])
def test_eslint(project, probed):
    rules = "export default [{ rules: { 'no-unused-vars': 'error', 'no-console': 'warn' } }];"
    project.write(
        {"eslint.config.mjs": rules, "a.js": "let a;\n", "b.js": "console.log(1);\n", "c.js": "= ;"}
    )
    ran = project.run("eslint .", probed=probed)
    assert (ran.counts(), ran.failures("eslint")) == ({"eslint": 1}, {("no-unused-vars", "a.js:1")})
    assert ran.broken("eslint") == {"c.js:1"}
    assert project.run("eslint b.js", probed=probed).counts() == {"eslint": 0}
    ran = project.run("eslint b.js --max-warnings 0", probed=probed)
    assert ran.failures("eslint") == {("no-console", "b.js:1")}
