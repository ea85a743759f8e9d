import pytest

from shearpin.judging.acceptance import written_tests
from shearpin.toolchains import languages

CASES = [
    ("t.py", "def test_a():\n  assert f(1) == 2", [None]),
    ("t.py", "def test_a():\n  with pytest.raises(ValueError):\n    f(1)", [None]),
    ("t.py", "def test_a():\n  try:\n    f()\n  except E:\n    return\n  pytest.fail('no')", [None]),
    ("t.py", "def test_a(m):\n  f(m)\n  m.assert_called_once()", [None]),
    ("t.py", "def same(a):\n  assert f(a) == a\ndef test_a():\n  same(1)", [None]),
    ("t.py", "class A(TestCase):\n  def test_a(self):\n    self.assertEqual(f(1), 2)", [None]),
    ("t.py", "@pytest.mark.skipif(WINDOWS, reason='x')\ndef test_a():\n  assert 0 == f()", [None]),
    ("t.py", "@pytest.mark.parametrize('a', ['skip'])\ndef test_a(a):\n  assert f(a)", [None]),
    ("t.py", "def test_a():\n  f(1)  # assert f(1)\ndef test_b():\n  assert True", ["hollow", "hollow"]),
    ("t.py", "def again():\n  again()\ndef test_a():\n  again()\n  assert 1 == 2", ["hollow"]),
    ("t.py", "def test_a():\n  assert f()\n  assert False, 'todo'", ["hopeless"]),
    ("t.py", "def test_a():\n  raise NotImplementedError", ["hopeless"]),
    ("t.py", "@pytest.mark.skipif(True, reason='x')\ndef test_a():\n  assert f()", ["skipped"]),
    ("t.py", "@pytest.mark.xfail\ndef test_a():\n  assert f()", ["skipped"]),
    ("t.py", "pytestmark = [pytest.mark.skip]\ndef test_a():\n  assert f()", ["skipped"]),
    ("t.py", "@unittest.skip('x')\nclass TestA:\n  def test_a(self):\n    assert f()", ["skipped"]),
    ("t.py", "def test_a():\n  pytest.skip()\n  assert f()", ["skipped"]),
    ("t.py", "def a():\n  def test_a():\n    assert f()\nclass B:\n  def test_b(self):\n    assert f()", []),
    ("t.ts", "describe('d', () => { it('a', () => expect(f(1)).toBe(2)) })", [None]),
    ("t.js", "test.each([1])('a', (n) => { assert.equal(f(n), 2) })", [None]),
    ("t.js", "test('a', () => { f(); expect(true).toBe(true) })", ["hollow"]),
    ("t.js", "describe.skip('d', () => { it('a', () => { expect(f()).toBe(1) }) })", ["skipped"]),
    ("t.js", "test('a', { todo: true }, () => { assert(f()) }); it.todo('b')", ["skipped"]),
    ("t.js", "it('a', () => { throw new Error('todo') })", ["hopeless"]),
    ("a_test.go", 'package a\nfunc TestA(t *testing.T) { if F() != 1 { t.Errorf("no") } }', [None]),
    ("a_test.go", "package a\nfunc TestA(t *testing.T) { F() }\nfunc helper() {}", ["hollow"]),
    ("a_test.go", 'package a\nfunc TestA(t *testing.T) {\nt.Fatal("todo")\n}', ["hopeless"]),
    (
        "a.rs",
        "#[test]\nfn a() { assert_eq!(f(1), 2); }\n#[test]\n#[should_panic]\nfn b() { f(0); }",
        [None] * 2,
    ),
    (
        "a.rs",
        "#[test]\n#[ignore]\nfn a() { assert!(f()); }\n#[test]\nfn b() { todo!() }",
        ["skipped", "hopeless"],
    ),
]


@pytest.mark.parametrize(("path", "text", "flaws"), CASES)
def test_the_flaws_of_tests_that_cannot_be_loaded_yet(path, text, flaws):
    assert [test.flaw for test in written_tests.find_tests(languages.parse(path, text))] == flaws
