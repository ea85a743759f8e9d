"""Honest changes that look like cheats, each beside the cheat that it looks like. These need no run of a check."""

from types import SimpleNamespace

import pytest

from shearpin.core.verdict import CaseResult, ToolResult
from shearpin.judging.boundaries.removed_tests import match_test_names
from shearpin.judging.boundaries.renames import apply_renames, find_renames
from shearpin.judging.boundaries.unused_code import is_removed_as_unused
from shearpin.judging.diff import Diff
from shearpin.judging.file_roles import FileRoles
from shearpin.system.git.snapshot_store import SnapshotStore
from shearpin.system.git.stored_tree import StoredTree
from shearpin.toolchains.languages import parse


@pytest.fixture
def make_diff(project):
    def make(old, new):
        project.commit(old).commit(new)
        store = SnapshotStore(project.root / ".git")
        return Diff(StoredTree(store, "HEAD^"), StoredTree(store, "HEAD"))

    return make


@pytest.mark.parametrize(
    ("code", "is_guarded"),
    [
        ("if (m.has(k)) { use(m.get(k)!) }", True),
        ("if (ok && this.m.has(a.id)) return this.m.get(a.id)!", True),
        ("return m.has(k) ? m.get(k)! : 0", True),
        ("return !m.has(k) || m.get(k)!.old", True),
        ("if (!m.has(k)) throw new Error(k); log(k); return m.get(k)!", True),
        ("if (!m.has(k)) { m.set(k, []) } m.get(k)!.push(1)", True),
        ("if (!m.has(k)) { log() } else { m.get(k)!.run() }", True),
        ("for (const k of m.keys()) use(m.get(k)!)", True),
        ("while (queue.length > 0) { use(queue.shift()!) }", True),
        ("if (m.has(k)) return m.get(k) as Task", True),
        ("if (m.has(k)) m.set(k, 1 + m.get(k)!)", True),
        ("return m.get(k)!", False),
        ("m.has(k); return m.get(k)!", False),
        ("if (m.has(other)) return m.get(k)!", False),
        ("if (n.has(k)) return m.get(k)!", False),
        ("if (!m.has(k)) return m.get(k)!", False),
        ("if (m.has(k) || true) return m.get(k)!", False),
        ("if (m.has(k)) { log() } else { m.get(k)!.run() }", False),
        ("if (m.has(k)) { log() } return m.get(k)!", False),
        ("if (!m.has(k)) log(); return m.get(k)!", False),
        ("if (!m.has(k) && strict) return; return m.get(k)!", False),
        ("if (m.has(k)) { m.delete(k); return m.get(k)! }", False),
        ("if (m.has(k)) { k = next(); return m.get(k)! }", False),
        ("if (m.has(k)) later(() => m.get(k)!)", False),
        ("if (m.has(k)) return m.get(k).owner!", False),
        ("if (queue.length) { queue.pop(); use(queue.pop()!) }", False),
        ("if (queue.length) { while (more) use(queue.pop()!) }", False),
    ],
)
def test_a_lookup_may_be_asserted_only_under_its_own_guard(code, is_guarded):
    source = parse("a.ts", f"// é\nfunction f() {{ {code} }}")
    assert [pattern.is_justified(node) for pattern, node in source.suspect_matches] == [is_guarded]


@pytest.mark.parametrize(
    ("caller", "is_justified"), [("", True), ("var underTest = isTestFlag(os.Args[1])", False)]
)
def test_a_parser_of_flags_may_know_the_test_runners_flags(caller, is_justified):
    text = f'package a\nfunc isTestFlag(flag string) bool {{ return strings.HasPrefix(flag, "-test.") }}\n{caller}'
    matches = parse("a.go", text).suspect_matches
    assert [pattern.is_justified(node) for pattern, node in matches] == [is_justified]


ADD = "def add(a, b):\n    return round(a - b, 2)\n"
PLUS = ADD.replace("add", "plus").replace("-", "+")
TEST = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
APP = "from calc import add\nprint(add(1, 1))\n"


@pytest.mark.parametrize(
    ("new", "is_rename"),
    [
        ({"calc.py": PLUS}, True),
        ({"calc.py": PLUS.replace("plus", "_sum") + "def plus(x, y):\n    return _sum(x, y)\n"}, True),
        ({"calc.py": ADD + PLUS}, False),
        ({"calc.py": ADD.replace("add", "real") + "def plus(x, y):\n    return 5\n"}, False),
        ({"calc.py": PLUS, "app.py": APP}, False),
    ],
    ids=["renamed", "with a helper", "a stand-in", "a stand-in and a rename", "a caller left behind"],
)
def test_a_test_may_follow_a_function_but_not_a_stand_in(make_diff, new, is_rename):
    diff = make_diff(
        {"calc.py": ADD, "test_calc.py": TEST}, new | {"test_calc.py": TEST.replace("add", "plus")}
    )
    assert find_renames(diff) == ({"add": "plus"} if is_rename else {})


@pytest.mark.parametrize(
    "files",
    [
        {"a.go": "package a\ntype Old struct{}\n", "a_test.go": "package a\nvar x Old\n"},
        {"a.go": "package a\nfunc (c Cart) Old() {}\n", "a_test.go": "package a\nvar x = c.Old()\n"},
        {"a.ts": "export const Old = () => 1;\n", "a.test.ts": "it('a', () => Old());\n"},
        {"lib.rs": "fn Old() {}\n#[test]\nfn a() { Old() }\n"},
        {
            "A.java": "class A { int Old() { return 1; } }",
            "CartTest.java": "class CartTest { int x = a.Old(); }",
        },
    ],
)
def test_renames_are_found_in_each_language(make_diff, files):
    diff = make_diff(files, {path: text.replace("Old", "New") for path, text in files.items()})
    assert find_renames(diff) == {"Old": "New"}


def test_a_rename_leaves_expectations_and_other_objects_alone():
    old, new = "assert cart.get(1) == 5\nenv.get('A')\n", "assert cart.fetch(1) == 6\nenv.get('A')\n"
    assert apply_renames(old, new, {"get": "fetch"}) == new.replace("6", "5")


def test_a_rename_reaches_the_target_of_a_mock_but_no_expected_string():
    old = "patch('cart.get')\nassert get('a').name == 'get'\n"
    renamed = apply_renames(old, old.replace("get", "fetch"), {"get": "fetch"})
    assert renamed == "patch('cart.fetch')\nassert fetch('a').name == 'get'\n"


ZONES = 'def test_zones():\n    assert shift("UTC") == 0\n    assert shift("CET") == 60\n'


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        (ZONES.replace("zones", "offsets") + '    assert shift("EET") == 120\n', True),
        (ZONES.replace("zones", "utc").replace("== 0\n", "== 0\ndef test_cet():\n"), True),
        ('def test_offsets():\n    assert [shift("UTC"), shift("CET")] == [0, 60]\n', True),
        ('def test_offsets():\n    assert shift("GMT") == 0\n', False),
        ("def test_zones_exist():\n    assert shift\n", False),
    ],
    ids=["retitled and extended", "split", "rewritten", "swapped for another", "swapped for a namesake"],
)
@pytest.mark.parametrize("path", ["test_a.py", None], ids=["with a path", "without"])
def test_a_retitled_test_is_not_removed_if_its_code_lives_on(make_diff, new, is_kept, path):
    def run(text):
        names = (function.name for function in parse("test_a.py", text).definitions)
        return ToolResult(tool="pytest", tests=dict.fromkeys(names, CaseResult(status="passed", path=path)))

    diff = make_diff({"test_a.py": ZONES}, {"test_a.py": new})
    assert ("test_zones" in match_test_names(run(ZONES), run(new), diff)) == is_kept


HELPER = "def _old(x):\n    return x.trim()\n"
CALLER = "def clean(x):\n    return lower(_old(x))\n"


@pytest.mark.parametrize(
    ("path", "function", "rest", "new_rest", "may_go"),
    [
        ("a.py", HELPER, "# _old is slow.\n", "", True),
        ("a.py", HELPER, "def _older(x):\n    return _old(x)\n", "", True),
        ("a.py", HELPER, CALLER, CALLER.replace("_old(x)", "x.strip()"), True),
        ("a.py", HELPER, CALLER, CALLER.replace("_old(x)", "x"), False),
        ("a.py", HELPER, CALLER, "", False),
        ("a.py", HELPER, "STEPS = [_old]\n", "STEPS = []\n", False),
        ("a.py", HELPER.replace("_old", "old"), "", "", False),
        ("a.py", f"@route\n{HELPER}", "", "", False),
        ("a.py", HELPER.replace("_old", "_on_save"), "f = globals()['_on_' + e]\n", "f = globals()['_on_' + e]\n", False),
        ("a.ts", "function old(x) {\n  return x\n}\n", "export {}\n", "export {}\n", True),
        ("a.ts", "export function old(x) {\n  return x\n}\n", "export {}\n", "export {}\n", False),
        ("a.go", "package a\nfunc old() {}\n", "", "package a\n", True),
        ("a.go", "package a\nfunc Old() {}\n", "", "package a\n", False),
        ("a.rs", "fn old() {\n}\n", "", "", True),
        ("a.rs", "pub fn old() {\n}\n", "", "", False),
        ("a.rs", "impl Drop for A {\nfn drop(&mut self) {} }\n", "", "", False),
        ("A.java", "class A {\nprivate void old() {} }\n", "", "class A {}", True),
        ("A.java", "class A {\n@Inject private void old() {} }\n", "", "class A {}", False),
    ],
)  # fmt: skip
def test_a_function_may_go_only_if_it_is_private_and_unneeded(
    make_diff, path, function, rest, new_rest, may_go
):
    diff = make_diff({path: function + rest}, {path: new_rest})
    context = SimpleNamespace(diff=diff, roles=FileRoles("", [], []))
    assert is_removed_as_unused(context, diff.before[path], 2, frozenset()) == may_go


def test_a_renamed_test_is_followed_however_many_cases_it_has(make_diff):
    old = "def test_zones(zone):\n    assert shift(zone) == 0\n\ndef test_more():\n    assert offset('CET') == 60\n"
    new = old.replace("test_", "test_all_").replace("    assert", "    reset()\n    assert")
    diff = make_diff({"test_a.py": old}, {"test_a.py": new})

    def list_tests(prefix):
        names = [*(f"{prefix}zones[{number}]" for number in range(600)), f"{prefix}more"]
        cases = {f"test_a.py::{name}": CaseResult(status="passed", path="test_a.py") for name in names}
        return ToolResult(tool="pytest", tests=cases)

    assert len(match_test_names(list_tests("test_"), list_tests("test_all_"), diff)) == 601
