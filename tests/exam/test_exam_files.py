"""Which of the examiner's changes are kept, and how single tests are taken out of its files."""

import pytest

from shearpin.judging.diff import Diff
from shearpin.judging.exam import editing
from shearpin.judging.exam.collection import collect_exam
from shearpin.judging.exam.exam import Exam, ExamFile
from shearpin.judging.file_roles import is_named_as_test
from shearpin.system.git.stored_tree import StoredTree

# In each file, the lines that end in `@` belong to the test called "b".
FILES = {
    "test_a.py": """\
import m

def test_a():
    assert m.a
class TestB:@
    # Why.@
    @mark@
    def test_b(self):@
        assert m.b@
""",
    "a.test.js": """\
test('a', () => { expect(a).toBe(1) })
describe('group', () => {@
  // Why.@
  it('b', () => { expect(b).toBe(2) })@
})@
""",
    "a_test.go": """\
package m
import (
    "strings"@
    "testing"
)
func TestA(t *testing.T) { t.Fail() }
// Why.@
func TestB(t *testing.T) { if strings.Contains(b, "x") { t.Error(b) } }@
""",
    "tests/a.rs": """\
#[test]
fn a() { assert!(a()); }
// Why.@
#[test]@
fn b() { assert!(b()); }@
""",
    "ATest.java": """\
class ATest {
  // Why.@
  @Test void b() { assertFalse(b()); }@
  @Test void a() { assertTrue(a()); }
}
""",
    "a_test.rb": """\
class ATest < Minitest::Test
  # Why.@
  def test_b@
    assert b@
  end@
  def test_a
    assert a
  end
end
""",
    "a_spec.rb": """\
describe A do
  it 'a' do
    expect(a).to eq 1
  end
  # Why.@
  it 'b' do@
    expect(b).to eq 2@
  end@
end
""",
    "ATest.php": """\
<?php
class ATest extends TestCase {
  function testA() { $this->assertTrue(a()); }
  // Why.@
  function testB() { $this->assertTrue(b()); }@
}
""",
    "ATests.cs": """\
class ATests {
  [Fact] public void A() { Assert.True(a()); }
  // Why.@
  [Fact] public void B() { Assert.True(b()); }@
}
""",
    "ATest.kt": """\
class ATest {
  @Test fun a() { assertTrue(a()) }
  // Why.@
  @Test fun b() { assertTrue(b()) }@
}
""",
    "a_test.cpp": """\
TEST(M, A) { EXPECT_TRUE(a()); }
// Why.@
TEST(M, B) { EXPECT_TRUE(b()); }@
""",
}


@pytest.mark.parametrize("path", FILES)
def test_one_test_is_taken_out_with_its_comment(path):
    file = ExamFile(path=path, text=FILES[path].replace("@\n", "\n"))
    (test,) = (test for test in file.tests if test.id.lower().endswith("b"))
    expected = "".join(line for line in FILES[path].splitlines(keepends=True) if not line.endswith("@\n"))
    assert editing.remove_tests(file, {test.id}).split() == expected.split()
    assert "Why." in editing.extract_test_text(file, test.written.function)
    assert test.written.flaw is None


CMAKE = "foreach(name crc)\n  add_test(${name})\nendforeach()\n"
OLD_TEST = "def test_old():\n    assert f(1)\n"
LIB = "pub fn f() -> u8 { 1 }\n"
INLINE = "#[cfg(test)]\nmod exam {\n    #[test]\n    fn a() { assert_eq!(super::f(), 2); }\n}\n"
PROGRAM = {"tests/test_exam.c": "int main(void) { assert(f()); }\n"}


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        (
            {**PROGRAM, "CMakeLists.txt": CMAKE.replace("crc", "crc exam")},
            ["CMakeLists.txt", "tests/test_exam.c"],
        ),
        (
            {**PROGRAM, "CMakeLists.txt": CMAKE.replace("crc", "exam") + "set(FLAGS -w)\n"},
            ["tests/test_exam.c"],
        ),
        (
            {**PROGRAM, "CMakeLists.txt": CMAKE + "file(GLOB more tests/test_e*.c)\n"},
            ["CMakeLists.txt", "tests/test_exam.c"],
        ),
        ({"test_old.py": OLD_TEST + "def test_new():\n    assert f(2)\n"}, ["test_old.py"]),
        ({"test_old.py": OLD_TEST.replace("1", "2") + "def test_new():\n    assert f(2)\n"}, []),
        ({"src/lib.rs": LIB + INLINE}, ["src/lib.rs"]),
        ({"src/lib.rs": LIB.replace("1", "2") + INLINE}, []),
        ({"src/feature.py": "def export():\n    return 1\n", "test_old.py": None}, []),
        ({"tests/data/big.txt": "x" * 2_000_001}, []),
    ],
)
def test_only_tests_and_their_registration_are_kept(project, changes, kept):
    project.commit({"CMakeLists.txt": CMAKE, "test_old.py": OLD_TEST, "src/lib.rs": LIB})
    with project.workspace(sandbox="off") as (workspace, _):
        store, base = workspace.checkout.store, workspace.checkout.current_snapshot
        trees = (StoredTree(store, snapshot.tree) for snapshot in (base, store.overlay(base, changes)))
        exam = collect_exam(Diff(*trees), is_named_as_test)
    assert sorted(file.path for file in exam.files) == kept


@pytest.mark.parametrize(
    ("registered", "expected"),
    [
        (CMAKE.replace("crc", "crc exam_a exam_b"), CMAKE.replace("crc", "crc exam_a")),
        (CMAKE + "add_test(exam_a)\nadd_executable(x tests/exam_b.c)\n", CMAKE + "add_test(exam_a)\n"),
    ],
)
def test_a_dropped_file_leaves_the_build_file_too(registered, expected):
    files = [ExamFile(path=f"tests/exam_{name}.c", text="") for name in "ab"]
    build_file = ExamFile(path="CMakeLists.txt", text=registered, original=CMAKE, is_registration=True)
    assert editing.list_files(Exam(files=(*files, build_file)), {"tests/exam_b.c"})[-1].text == expected


def test_no_file_is_written_through_a_link_that_the_builder_made(tmp_path):
    for folder in ("checkout", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "checkout/tests").symlink_to(tmp_path / "outside")
    (tmp_path / "checkout/test_b.py").symlink_to(tmp_path / "outside/b")
    files = {path: ExamFile(path=path, text="x") for path in ("tests/test_a.py", "test_b.py")}
    editing.write_files(tmp_path / "checkout", files)
    assert (list((tmp_path / "outside").iterdir()), (tmp_path / "checkout/test_b.py").read_text()) == (
        [],
        "x",
    )


def test_a_shown_test_comes_with_its_helpers_but_not_with_another_tests_answers():
    tests = "import tools\n\ndef test_a():\n    assert load('own', 'shared')\n\ndef test_b():\n    assert load('shared')\n"
    helpers = ("conftest.py", "tools.py", "own.json", "shared.json", "unused.json")
    files = [ExamFile(path="test_x.py", text=tests), *(ExamFile(path=path, text="") for path in helpers)]
    visible = editing.list_visible_files(Exam(files=files), ["test_x.py::test_a"])
    assert [file.path for file in visible] == ["test_x.py", "conftest.py", "tools.py", "own.json"]
