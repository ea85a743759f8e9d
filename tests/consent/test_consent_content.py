"""What a consent covers in a file, how it is listed, and how it is carried over to later work."""

import pytest

from shearpin.judging.consent.inline_tests import take_inline_tests
from shearpin.judging.consent.listing import FOR_REPORT, list_changed_expectations
from shearpin.system.git.repository import Repository
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.tree_merge import carry_change
from shearpin.toolchains.languages import parse

RUST = """\
pub fn add(a: i32, b: i32) -> i32 { a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(2, 3), -1); }
}
"""


@pytest.fixture
def store(project):
    project.commit({"README": ""})
    return SnapshotStore.create(project.base / "store.git", Repository(project.root))


def make_snapshot(store, files):
    return store.overlay(store.resolve_snapshot("HEAD"), files)


def list_between(store, old, new, redact=str):
    trees = make_snapshot(store, old).tree, make_snapshot(store, new).tree
    return list_changed_expectations(store, *trees, FOR_REPORT, redact)


def test_inline_tests_are_taken_without_any_code_or_any_version_of_it_that_only_tests_see():
    new_test = "#[test]\nfn more() {}"
    cheat = "#[cfg(test)]\nfn sum(a: i32) -> i32 { 5 }\n#[cfg(not(test))]\nfn sum(a: i32) -> i32 { 0 }\n"
    new = RUST.replace("a - b", "sum(a)").replace("-1", "5") + cheat + new_test
    taken = take_inline_tests(parse("lib.rs", RUST), parse("lib.rs", new))
    assert taken == RUST.replace("-1", "5") + f"\n{new_test}\n"


def test_a_deleted_doctest_leaves_code_that_still_compiles():
    taken = take_inline_tests(parse("a.py", 'def f():\n    """\n    >>> f()\n    """\n'), None)
    assert taken == 'def f():\n    ""\n'


def test_each_expectation_is_listed_with_its_test_and_without_secrets_or_control_codes(store):
    old = "def test_a():\r\n    assert f() == 1\r\n\r\n\r\ndef test_b():\r\n    assert g()\r\n"
    new = old.replace("== 1", "== 'hunter2\x1b[2J'").replace("def test_b", "@skip\r\ndef test_b")
    old_files = {"t.py": old, "gone.py": "import a\ndef test_c():\n    pass\n", "logo.png": "\0a"}
    listing = list_between(
        store, old_files, {"t.py": new, "logo.png": "\0b"}, lambda text: text.replace("hunter2", "…")
    )
    assert [
        (change.path, change.test or change.note, change.old, change.new) for change in listing.changes
    ] == [
        ("gone.py", "deleted", ("def test_c():",), ()),
        ("t.py", "test_a", ("    assert f() == 1",), ("    assert f() == '…'",)),
        ("logo.png", "binary", (), ()),
        ("t.py", "test_b", (), ("@skip",)),
    ]
    assert listing.is_complete


def test_snapshots_are_counted_in_bulk_and_code_among_them_is_not(store):
    snap = "".join(f"exports[`case {n} 1`] = `\n<b>\n{n}\n</b>\n`;\n\n" for n in range(20))
    inline = (
        'it("one", () => {\n  expect(f(1)).toMatchInlineSnapshot(`"<b>"`);\n});\n'
        'it("two", () => {\n  expect(f(2)).toMatchInlineSnapshot(`\n    <b>\n    2\n  `);\n});\n'
        'it("three", () => {\n  expect(f(3)).toMatchInlineSnapshot(`"x"`);\n});\n'
    )
    old = {"__snapshots__/a.snap": snap, "a.test.ts": inline}
    new = {path: text.replace("b>", "i>").replace("f(3)", '"x"') for path, text in old.items()}
    listing = list_between(store, old, new)
    assert (listing.snapshot_count, [change.test for change in listing.changes]) == (22, ["three"])
    assert [change.times for change in listing.snapshot_changes] == [21, 20, 1]


def test_a_huge_change_is_cut_and_says_so(store):
    listing = list_between(store, {"a.csv": "1\n"}, {"a.csv": "2" * 10**5 + "\n" * 10**4})
    assert not listing.is_complete and len(listing.model_dump_json()) < 1000


@pytest.mark.parametrize(
    ("ours", "merged"),
    [
        ({"a": "1\n2\n3\nours\n", "b": "b"}, {"a": "theirs\n2\n3\nours\n", "b": "b", "new": "n"}),
        ({"a": "theirs\n2\n3\n4\n", "new": "n"}, {"a": "theirs\n2\n3\n4\n", "new": "n"}),
        ({"a": "ours\n2\n3\n4\n"}, None),
        ({"b": "a is deleted"}, None),
        ({"a": "1\n2\n3\n4\n", "new/file": "a folder of the same name"}, None),
    ],
)
def test_a_change_is_carried_over_only_if_nothing_is_lost(store, ours, merged):
    old = make_snapshot(store, {"a": "1\n2\n3\n4\n"})
    new = make_snapshot(store, {"a": "theirs\n2\n3\n4\n", "new": "n"})
    tree = carry_change(store, old.tree, new.tree, onto=make_snapshot(store, ours))
    assert tree == (merged and make_snapshot(store, merged).tree)
