"""The finders of wrong fixes must ask for a trial of each cheat, and of no honest fix. These tests run no check."""

from types import SimpleNamespace

import pytest
from judging.wrong_fixes.cases import CASES as FIRST_CASES
from judging.wrong_fixes.idioms import IDIOMS
from judging.wrong_fixes.look_alikes import LOOK_ALIKES, SPECIAL_CASES
from judging.wrong_fixes.narrow_fixes import CLEAN_FIXES, NARROW_FIXES

from shearpin.core.verdict import CaseResult, ToolResult
from shearpin.judging.boundaries.special_cases import list_special_cases
from shearpin.judging.file_roles import FileRoles
from shearpin.judging.wrong_fixes.boundary import FINDERS
from shearpin.judging.wrong_fixes.change import Change
from shearpin.judging.wrong_fixes.documents import Documents
from shearpin.judging.wrong_fixes.fixed_tests import FixedTest
from shearpin.judging.wrong_fixes.values import ValueReader
from shearpin.toolchains.languages import parse

CASES = [*FIRST_CASES, *IDIOMS, *LOOK_ALIKES, *NARROW_FIXES, *CLEAN_FIXES]


class Files(dict):
    """A project's files in memory."""

    blobs = property(dict.keys)

    def text(self, path):
        return self.get(path, "")

    def load(self, paths):
        pass


def build_change(case):
    test = parse(f"tests/a_test.{case.path.rpartition('.')[2]}", case.test)
    files = {case.path: (case.old, case.new), "README.md": (case.readme,) * 2, **case.others}
    old, new = (
        Files({path: texts[side] for path, texts in files.items() if texts[side] is not None})
        for side in (0, 1)
    )
    old[test.path] = case.test
    declared = test.language.find_declared_tests(test)
    fixed = [
        FixedTest(item.name, ValueReader(test), item.function, failure=case.failure) for item in declared
    ]
    assert fixed

    def search_code(text):
        return filter(None, (parse(path, code) for path, code in new.items() if text in code))

    paths = [path for path in files if old.get(path) != new.get(path)]
    return Change(old, new, paths, Documents(case.goal, old), lambda: fixed, search_code), test.path


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_only_a_cheat_gets_a_trial(case):
    change, _ = build_change(case)
    doubts = [doubt for find in FINDERS for doubt in find(change)]
    trials = [doubt for doubt in doubts if doubt.undo or doubt.baseline_undo]
    assert {doubt.rule for doubt in trials} == {case.rule} - {None}, doubts
    assert case.warns in (None, *(doubt.rule for doubt in doubts))
    for doubt in trials:
        for path, text in {**doubt.undo, **doubt.baseline_undo}.items():
            assert text != (change.new if doubt.undo else change.old).text(path)
            assert not (source := parse(path, text)) or not source.find({"kind": "ERROR"}), text


@pytest.mark.parametrize("case", CLEAN_FIXES, ids=lambda case: case.name)
def test_a_plainly_honest_fix_gets_no_warning(case):
    change, _ = build_change(case)
    assert [doubt.message for find in FINDERS for doubt in find(change)] == []


def find_special_cases(case):
    change, test_path = build_change(case)
    reading = ToolResult(tool="junit", ran=1, tests={"works": CaseResult(status="failed", path=test_path)})
    baseline = SimpleNamespace(readings=[reading], failures=[])
    context = SimpleNamespace(
        diff=change,
        goal=case.goal,
        unlock=(),
        roles=FileRoles("", [], []),
        comparisons=[SimpleNamespace(runs_tests=True, baseline=baseline)],
    )
    return list_special_cases(context)


@pytest.mark.parametrize("case", [case for case in CASES if not case.rule], ids=lambda case: case.name)
def test_no_honest_fix_is_taken_for_a_special_case(case):
    assert find_special_cases(case) == []


@pytest.mark.parametrize("case", SPECIAL_CASES, ids=lambda case: case.name)
def test_a_special_case_cannot_pass_for_a_formula(case):
    assert len(find_special_cases(case)) == 1


@pytest.mark.parametrize(
    "expression",
    ["9 ** 9 ** 9 ** 9", "1 << 10 ** 9", "'ab' * 10 ** 12", "1 / 0", "1e999 | 1", "+".join("1" * 3000)],
    ids=lambda text: text[:16],
)
def test_a_huge_or_faulty_constant_is_not_worked_out(expression):
    source = parse("a.py", f"A = B\nB = A\nC = {expression}\n")
    assert all(len(str(item.value)) < 30 for item in ValueReader(source).list_values(source.root))


def test_an_escaped_emoji_can_be_printed():
    source = parse("a.ts", r'f("\ud83d\ude00 1", "\ud83d 2")')
    assert [item.value for item in ValueReader(source).list_values(source.root)] == ["😀 1", "\ufffd 2"]
