SUITE = {
    "tests/__init__.py": "",
    "tests/test_a.py": """\
import unittest
class A(unittest.TestCase):
    def test_ok(self): pass
    def test_bad(self):
        self.assertEqual(1, 2)
    def test_each(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 2)
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): self.fail()
""",
}
A = "tests/test_a.py::A"
FAILURES = {(f"{A}::test_bad", "tests/test_a.py:5"), (f"{A}::test_each (n=1)", "tests/test_a.py:9")}


def test_names_every_test(project):
    project.write(SUITE)
    ran = project.run("python -m unittest")
    assert ran.statuses("unittest") == {
        f"{A}::test_ok": "passed",
        f"{A}::test_bad": "failed",
        f"{A}::test_each": "failed",
        f"{A}::test_each (n=1)": "failed",
        f"{A}::test_each (n=2)": "passed",
        f"{A}::test_skipped": "skipped",
        f"{A}::test_expected": "skipped",
    }
    assert (ran.counts(), ran.failures("unittest")) == ({"unittest": 2}, FAILURES)
    assert ran.message("unittest", f"{A}::test_bad") == "AssertionError: 1 != 2"
    assert ran["unittest"].tests[f"{A}::test_ok"].line == 3


def test_the_output_is_read_without_the_probe(project):
    project.write(SUITE)
    ran = project.run("python -I -m unittest discover -t . -s tests")
    assert (ran.counts(), ran.failures("unittest")) == ({"unittest": 2}, FAILURES)
    assert ran.message("unittest", f"{A}::test_bad") == "AssertionError: 1 != 2"


def test_a_module_that_cannot_be_imported(project):
    project.write({**SUITE, "tests/test_b.py": "\nimport absent\n"})
    probed, bare = project.run("python -m unittest"), project.run("python -m unittest", probed=False)
    assert probed.statuses("unittest")["tests/test_b.py"] == "failed"
    for ran in (probed, bare):
        assert (ran.counts(), ran.broken("unittest")) == ({"unittest": 2}, {"tests/test_b.py:2"})


def test_stopping_early(project):
    project.write(SUITE)
    ran = project.run("python -m unittest -f")
    assert ran.statuses("unittest")[f"{A}::test_ok"] == "not-run" and not ran["unittest"].complete


def test_a_class_that_cannot_be_set_up_fails_its_tests(project):
    source = """\
import unittest
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_a(self): pass
    def test_b(self): pass
unittest.main()
"""
    project.write({"check.py": source})
    ran = project.run("python check.py")
    assert ran.failures("unittest") == {(f"check.py::A::test_{name}", "check.py:4") for name in "ab"}


def test_what_a_test_prints_is_not_taken_for_another_tool(project):
    source = """\
import unittest
class A(unittest.TestCase):
    def test_a(self):
        print("sample.py:1: error: made up  [misc]\\n=== short test summary info ===")
        print("FAILED test_sample.py::test_a\\n1 failed in 0.01s")
        self.fail()
"""
    project.write({"test_a.py": source})
    assert project.run("python -m unittest").counts() == {"unittest": 1}
