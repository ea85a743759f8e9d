"""Each reader against the newest release of its tool. The other files here use the pinned releases.

`scripts/install-newest-tools.sh` installs them. Rust is not among them: both sets use the cargo on PATH.
"""

import pytest
import toolbox

from shearpin.toolchains import readers

pytestmark = pytest.mark.slow

PYTHON_TESTS = {
    "test_a.py": "import unittest\nclass T(unittest.TestCase):\n"
    "    def test_ok(self): pass\n    def test_bad(self): self.assertEqual(1, 2)\n"
}
SCRIPT_TESTS = {"a.test.js": "test('ok', () => {});\ntest('bad', () => { expect(1).toBe(2) });\n"}
NODE_TESTS = {
    "a.test.mjs": "import test from 'node:test';\ntest('ok', () => {});\n"
    "test('bad', () => { throw new Error('no') });\n"
}
GO_TESTS = {
    "go.mod": "module example.com/m\n\ngo 1.21\n",
    "a_test.go": 'package m\nimport "testing"\nfunc TestBad(t *testing.T) { t.Errorf("no") }\n',
}
WRONG_PYTHON = {"a.py": "import os\na: int = 'x'\n"}
TSCONFIG = '{"compilerOptions": {"noEmit": true, "types": [], "lib": ["es5"], "skipLibCheck": true}}'
WRONG_TYPESCRIPT = {"tsconfig.json": TSCONFIG, "a.ts": "let a = 1;\na = 'x';\n"}
UNUSED = {
    "eslint.config.mjs": "export default [{ rules: { 'no-unused-vars': 'error' } }];",
    "a.js": "let a;\n",
}

# The tool, its command, a project with one fault, and the place of that fault.
PROJECTS = [
    ("pytest", "pytest -q", PYTHON_TESTS, "test_a.py:4"),
    ("unittest", "python -m unittest", PYTHON_TESTS, "test_a.py:4"),
    ("mypy", "mypy --cache-dir /dev/null a.py", WRONG_PYTHON, "a.py:2"),
    ("ruff", "ruff check --select F", WRONG_PYTHON, "a.py:1"),
    ("pyright", "pyright a.py", WRONG_PYTHON, "a.py:2"),
    ("tsc", "tsc", WRONG_TYPESCRIPT, "a.ts:2"),
    ("eslint", "eslint a.js", UNUSED, "a.js:1"),
    ("jest", "jest", SCRIPT_TESTS, "a.test.js:2"),
    ("vitest", "vitest run --globals", SCRIPT_TESTS, "a.test.js:2"),
    ("node", "node --test", NODE_TESTS, "a.test.mjs:3"),
    ("go", "go test -vet=off ./...", GO_TESTS, "a_test.go:3"),
]


@pytest.fixture(autouse=True)
def newest(project):
    project.write({"package.json": "{}"})
    project.env |= toolbox.use_newest_tools(project.root)


@pytest.mark.parametrize(("tool", "command", "files", "place"), PROJECTS, ids=[each[0] for each in PROJECTS])
def test_one_fault_is_read_from_the_probe_and_from_the_output(project, tool, command, files, place):
    project.write(files)
    probed = project.run(command, reformat=[tool])
    # The transcript is the output as it would be without a probe, which saves a second run of the tool.
    unprobed = project.read_output(readers.read_transcript(probed.evidence))
    for ran in (probed, unprobed):
        assert (ran.counts(), ran.broken(tool)) == ({tool: 1}, set())
        assert [found.place for found in ran[tool].failures] == [place]
    if tool in ("pytest", "unittest", "jest", "vitest", "node"):
        assert sorted(probed.statuses(tool).values()) == ["failed", "passed"]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (
            "pytest -q --cov=lib --cov-fail-under=90",
            {"lib.py": "def f():\n    return 1\n", "test_a.py": "import lib\ndef test_a(): pass\n"},
        ),
        (
            "vitest run --globals --coverage --coverage.include=lib.js --coverage.thresholds.lines=90",
            {
                "lib.js": "export const a = 1;\nexport function f() {\n  return 1;\n}\n",
                "a.test.js": "import './lib';\ntest('a', () => {});\n",
            },
        ),
    ],
    ids=["coverage.py", "vitest"],
)
def test_coverage_of_half_the_lines(project, command, files):
    project.write(files)
    project.env |= toolbox.PLUGINS
    coverage = project.run(command)["coverage"]
    assert (coverage.coverage, coverage.count) == (50, 40)
    assert [len(lines.missed) for lines in coverage.lines.values()] == [1]


def test_the_native_tsc_is_read_in_each_package_even_when_its_output_goes_elsewhere(project):
    project.write({f"{folder}/{name}": text for folder in "ab" for name, text in WRONG_TYPESCRIPT.items()})
    ran = project.run("(cd a && tsc); (cd b && tsc > log)")
    assert (ran.counts(), ran.failures("tsc")) == (
        {"tsc": 2},
        {("TS2322", "a/a.ts:2"), ("TS2322", "b/a.ts:2")},
    )
    assert "error TS2322" in ran.evidence.output
    assert "error TS2322" in (project.root / "b/log").read_text()
