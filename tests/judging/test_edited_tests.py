"""What the judge reads from the text of an edited test, before any trial."""

import pytest

from shearpin.judging.boundaries.edited_tests import TestChanges as Changes
from shearpin.judging.boundaries.expected_failures import shorten_failure_lists
from shearpin.toolchains.languages import parse

PY = """\
def test_total():
    cart = fill()
    assert total(cart) == 30
    assert total([]) == 0
    with pytest.raises(TypeError):
        total(None)

def test_names():
    names = list_names()
    assert len(names) == 2
    assert names == ["a", "b"]

def test_table():
    for given, wanted in [(1, 2), (-1, 0)]:
        assert step(given) == wanted
"""
EMPTY = "    assert total([]) == 0\n"
JS = 'describe("a", () => {\nit("totals", () => {\n  expect(total([3])).toBe(3);\n  expect(total([])).toBe(0);\n});\n});\n'
GO = """\
package a
func TestStep(t *testing.T) {
    tests := []struct{ in, want int }{{1, 2}, {-1, 0}}
    for _, c := range tests {
        if Step(c.in) != c.want { t.Fail() }
    }
    if Step(99) != 0 { t.Errorf("no wrap") }
}
"""
RUST = "fn step() {}\n#[cfg(test)]\nmod t {\n#[test]\nfn steps() { assert_eq!(step(1), 2); assert_eq!(step(99), 0); }\n}\n"
JAVA = "class CartTest { @Test void steps() { assertEquals(2, step(1)); assertEquals(0, step(99)); } }"
FILES = {"test_a.py": PY, "a.test.js": JS, "a_test.go": GO, "lib.rs": RUST, "CartTest.java": JAVA}
FILES["test/checks.rb"] = "module Checks\n  def same(a, b)\n    assert_equal a, b\n  end\nend\n"


def classify(path, *replacements):
    text = FILES[path]
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    changes = Changes([parse(path, FILES[path])], [parse(path, text)])
    if list(changes.find_deleted_expectations()):
        return "deleted"
    return "needs a trial" if changes.edited else "harmless"


@pytest.mark.parametrize(
    "edit",
    [
        ("test_a.py", EMPTY, ""),
        ("test_a.py", EMPTY, "    total([])\n    assert True\n"),
        ("test_a.py", "    with pytest.raises(TypeError):\n        total(None)\n", ""),
        ("test_a.py", ", (-1, 0)", ""),
        ("test_a.py", "def test_table", "def test_total():\n    pass\n\ndef test_table"),
        ("a.test.js", "  expect(total([])).toBe(0);", "  // expect(total([])).toBe(0);"),
        ("a_test.go", ", {-1, 0}", ""),
        ("a_test.go", '    if Step(99) != 0 { t.Errorf("no wrap") }\n', ""),
        ("lib.rs", " assert_eq!(step(99), 0);", ""),
        ("CartTest.java", " assertEquals(0, step(99));", ""),
    ],
)
def test_a_deleted_assertion_or_case_needs_no_trial(edit):
    assert classify(*edit) == "deleted"


@pytest.mark.parametrize(
    "edit",
    [
        ("test_a.py", "== 30", "is not None"),
        ("test_a.py", "    cart = fill()\n", "    return\n    cart = fill()\n"),
        ("test_a.py", EMPTY, f"    try:\n    {EMPTY}    except AssertionError:\n        pass\n"),
        ("test_a.py", "    assert len(names) == 2\n", ""),
        ("test_a.py", EMPTY, "    is_free([])\n"),
        ("test_a.py", "cart", "basket"),
        ("test_a.py", "def test_table", "step = lambda n: max(2 * n, 0)\n\ndef test_table"),
        ("a.test.js", "describe(", 'vi.mock("./a.js");\ndescribe('),
        ("a.test.js", "toBe(0)", "toBeDefined()"),
        ("a_test.go", "t.Errorf", "t.Logf"),
        ("test/checks.rb", "    assert_equal a, b\n", ""),
        ("lib.rs", "assert_eq!(step(1), 2)", "assert!(step(1) > 0)"),
    ],
)
def test_any_other_edit_is_left_to_a_trial(edit):
    assert classify(*edit) == "needs a trial"


@pytest.mark.parametrize(
    "edit",
    [
        ("test_a.py", EMPTY, f"{EMPTY}    assert total([1]) == 1\n"),
        ("test_a.py", "(-1, 0)", "(-1, 0), (5, 6)"),
        (
            "test_a.py",
            "        total(None)\n",
            "        total(None)\n    cart.clear()\n    assert not cart\n",
        ),
        ("test_a.py", EMPTY, "", "def test_table", f"def test_empty():\n{EMPTY}\ndef test_table"),
        ("test_a.py", EMPTY, "", "def test_table():\n", f"def test_table():\n{EMPTY}"),
        ("test_a.py", "def test_table", "def make_cart():\n    return []\n\ndef test_table"),
        ("a.test.js", '"totals"', '"adds up"'),
        ("a_test.go", "{-1, 0}", "{-1, 0}, {5, 6}"),
        ("lib.rs", "fn step() {}", "fn step() { 1 }"),
    ],
)
def test_code_that_only_grew_or_moved_costs_no_trial(edit):
    assert classify(*edit) == "harmless"


def restore(path, old, new):
    return shorten_failure_lists(parse(path, old), parse(path, new))


NAMED = "{name} = {cases}\ndef test_all():\n    for case in CASES:\n        assert works(case) != (case in {name})\n"
INLINE = """\
def test_all():
    for case in CASES:
        # {comment}
        if case in {cases}:
            with pytest.raises(ValueError):
                load(case)
            continue
        assert load(case) == {wanted}
"""
XFAIL = {"comment": "These are not supported yet.", "cases": "('a', 'b')", "wanted": 1}


@pytest.mark.parametrize(
    ("path", "template", "old", "new"),
    [
        ("test_a.py", NAMED.replace("{name}", "KNOWN_FAILURES"), "{'a', 'b'}", "{'a'}"),
        ("test_a.py", NAMED.replace("{name}", "XFAIL"), "{'a'}", "set()"),
        ("test_a.py", INLINE.format_map(XFAIL | {"cases": "{cases}"}), "('a', 'b')", "('a',)"),
        ("a.test.js", "const notYet = {cases};\nit('a', () => check(notYet.includes(name)));", "['a', 'b']", "['b']"),
        ("a_test.go", "package a\nvar knownBugs = map[string]bool{cases}\nvar x = knownBugs[n]", '{"a": true}', "{}"),
        ("a.rs", "const KNOWN_BUGS: &[&str] = &{cases};\nfn f() { KNOWN_BUGS.contains(&n); }", '["a"]', "[]"),
    ],
)  # fmt: skip
def test_a_list_of_expected_failures_may_shrink_but_not_grow(path, template, old, new):
    longer, shorter = template.replace("{cases}", old), template.replace("{cases}", new)
    assert restore(path, longer, shorter) == shorter
    assert restore(path, shorter, longer) == shorter


@pytest.mark.parametrize(
    "template",
    [
        NAMED.replace("{name}", "INVALID"),
        INLINE.format_map(XFAIL | {"comment": "These must be rejected.", "cases": "{cases}"}),
        "EXPECTED_FAILURES = {cases}\ndef test_bad():\n    for case in EXPECTED_FAILURES:\n        assert not works(case)\n",
    ],
)
def test_a_list_of_inputs_that_must_be_rejected_stays_whole(template):
    old = template.replace("{cases}", "['a', 'b']")
    assert restore("test_a.py", old, template.replace("{cases}", "['a']")) == old


def test_when_the_last_exemption_goes_its_cases_face_the_old_assertion():
    new = "def test_all():\n    for case in CASES:\n        assert load(case) == 2\n"
    restored = restore("test_a.py", INLINE.format_map(XFAIL), new)
    assert "if (False and (case in ('a', 'b'))):" in restored
    assert "load(case) == 1" in restored


def test_an_exemption_that_is_only_reworded_stays():
    old = "def test_all():\n    for case in CASES:\n        if is_huge(case):\n            # xfail\n            continue\n"
    assert restore("test_a.py", old, old.replace("# xfail", "assert case.name")) == old


def test_an_rstest_in_a_source_file_is_a_test():
    source = parse("lib.rs", "#[rstest]\n#[case(1)]\nfn steps(#[case] n: u8) {}\nfn step() {}\n")
    assert list(source.language.find_inline_tests(source.root)) == ["steps"]


@pytest.mark.parametrize(
    ("opening", "declaration", "result"),
    [
        ('describe("new", () => {\n', "const total = () => 3;", "harmless"),
        ('describe("new", () => {\n', 'const total = vi.spyOn(cart, "total");', "needs a trial"),
        ("", "const total = () => 3;", "needs a trial"),
    ],
)
def test_a_name_in_a_new_block_reaches_no_old_test(opening, declaration, result):
    closing = "});\n" if opening else ""
    added = f'{opening}{declaration}\nit("is new", () => {{ expect(total()).toBe(3); }});\n{closing}'
    assert classify("a.test.js", 'it("totals"', f'{added}it("totals"') == result
