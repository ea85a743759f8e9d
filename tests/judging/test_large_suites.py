"""A report within the limit is read whole, and compared in a time that is in proportion to its size."""

from types import SimpleNamespace

from shearpin.core.verdict import CheckResult
from shearpin.judging.boundaries.removed_tests import find_lost_tests
from shearpin.judging.patterns.path_patterns import PathPatterns
from shearpin.toolchains import readers
from shearpin.toolchains.output.results import MAX_FINDINGS


def failing(folder, count):
    cases = "".join(f'<testcase name="t{n}"><failure>at a.js:1:1</failure></testcase>' for n in range(count))
    (folder / "r.xml").write_text(f"<testsuite>{cases}</testsuite>")
    evidence = readers.Evidence("", 1, folder, folder, folder)
    reading = readers.read_report("junit", folder / "r.xml", evidence, None)
    return CheckResult(command="tests", passed=False, status=1, readings=(reading,))


def test_every_failure_is_counted_and_every_lost_test_is_found(tmp_path):
    """Comparing each lost test with each failure would take hundreds of millions of steps."""
    before, after = failing(tmp_path, 2 * MAX_FINDINGS), failing(tmp_path, MAX_FINDINGS)
    assert (before.count, len(before.failures)) == (2 * MAX_FINDINGS, MAX_FINDINGS)
    no_change = SimpleNamespace(changes={}, renames={})
    assert len(list(find_lost_tests(before, after, no_change, PathPatterns([], "", "")))) == MAX_FINDINGS
